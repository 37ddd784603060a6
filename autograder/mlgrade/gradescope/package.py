"""The two zips. The same course and environment always give the same bytes."""

import math
import re
import sys
from pathlib import Path

import msgspec

from mlgrade import scratch
from mlgrade.authoring.editions import keep_unrecorded_release
from mlgrade.authoring.leaks import refuse_leaks
from mlgrade.authoring.public_files import public_files
from mlgrade.authoring.set_up_cell import notebook_for_checks
from mlgrade.authoring.stencil import derive_stencil, without_secrets
from mlgrade.authoring.templates import fill_templates
from mlgrade.authoring.verify import losses
from mlgrade.course.assignment import RELEASES, SUITES, Assignment
from mlgrade.course.data import Data
from mlgrade.course.releases import MANIFEST, Edition, Manifest, Releases, digest
from mlgrade.course.suite import CHECKS, HANDOUT, RECORDING, Suite
from mlgrade.errors import UsageError
from mlgrade.files import checksum, read_tree, write_atomically, write_tree, zip_bytes
from mlgrade.gradescope.installer import installer_files, package_versions
from mlgrade.gradescope.sizes import IMAGE
from mlgrade.intake.sealed import seal
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.update import BACKUPS
from mlgrade.student.workspace import Workspace

_MANIFEST = f"{CHECKS}/{MANIFEST}"


def _under(folder: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {Path(folder, name).as_posix(): content for name, content in files.items()}


def _python() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def _guides(assignment: Assignment, github: bool) -> dict[str, bytes]:
    """The README, and the ways to run the checks other than in a terminal."""
    config, name = assignment.config, assignment.name
    notebook = next((file for file in config.files.editable if file.endswith(".ipynb")), f"{CHECKS}/{name}.ipynb")
    question = next((one.name for one in config.autograded), "")
    files = fill_templates(
        "student",
        name=name,
        title=config.title,
        editable=", ".join(config.files.editable),
        question=re.sub(r"\W+", "-", question).strip("-"),  # punctuation does not count, and this needs no quotes
        notebook=notebook,
        packages="\n".join(f"- {package} {version}" for package, version in package_versions(assignment).items()),
    )
    if notebook not in config.files.editable:
        files[notebook] = notebook_for_checks(name)
    if github:
        minutes = str(min(360, 10 + math.ceil(config.limits.total_seconds / 60)))
        files |= _under(".github/workflows", fill_templates("github", python=_python(), minutes=minutes))
        files[".gitignore"] = f".venv*/\n__pycache__/\n.ipynb_checkpoints/\n/{BACKUPS}/\n".encode()
    return files


def _manifest(assignment: Assignment, files: dict[str, bytes], stencil: dict[str, bytes]) -> bytes:
    releases = Releases(assignment)
    earlier = [
        Edition(one.name, {name: seal(name, content, stencil[name]) for name, content in one.starter.items()})
        for one in releases.history(stencil).earlier
    ]
    manifest = Manifest(
        assignment=assignment.name,
        release=releases.number_for(checksum(files)),
        starter=list(stencil),
        files={name: digest(content) for name, content in sorted(files.items())},
        earlier=earlier,
    )
    return msgspec.json.encode(manifest)


def student_files(assignment: Assignment, suite: Suite, github: bool = False) -> dict[str, bytes]:
    config = assignment.config
    stencil, hidden = derive_stencil(assignment)

    def cleaned(files: dict[str, bytes], folder: Path) -> dict[str, bytes]:
        cut = {name: without_secrets(name, content, str(folder / name)) for name, content in files.items()}
        hidden.extend(region for _, regions in cut.values() for region in regions)
        return {
            name: content if regions or name.endswith(".ipynb") else files[name]
            for name, (content, regions) in cut.items()
        }

    checks = cleaned(public_files(assignment), assignment.suite)
    handout = {HANDOUT: checks.pop(HANDOUT)} if HANDOUT in checks else {}
    # Without the fingerprint, a change to hidden tests alone is no new release.
    checks[RECORDING] = msgspec.structs.replace(suite.recording.public_part(), fingerprint="").to_bytes()
    if assignment.dataset.exists():
        checks |= cleaned({"dataset.py": assignment.dataset.read_bytes()}, assignment.dataset.parent)
    files = {
        **_under(config.files.data_folder, cleaned(read_tree(suite.data_folder), suite.data_folder)),
        **_under(CHECKS, checks | installer_files(assignment)),
        **_guides(assignment, github),
        **handout,
        **stencil,
    }
    refuse_leaks(files, hidden)
    return files | {_MANIFEST: _manifest(assignment, files, stencil)}


def withheld(assignment: Assignment, shipped: dict[str, bytes]) -> list[str]:
    """The suite's files outside hidden/ that students do not get, or get with a part cut out."""
    files = (pair for pair in assignment.suite_files().items() if not pair[0].startswith(("hidden/", HANDOUT)))
    return [name for name, content in files if shipped.get(f"{CHECKS}/{name}") != content]


def try_public_tests(assignment: Assignment, shipped: dict[str, bytes]) -> None:
    """Raises unless the reference passes them with only what students get."""
    with scratch.folder() as folder, Launcher(assignment.config.environment.preload) as launcher:
        write_tree(folder, shipped)
        result = Grader(Workspace.find(folder).suite, launcher).grade(assignment.solution, Options())
    if problems := losses(result):
        names = ", ".join(withheld(assignment, shipped))
        advice = f"Students do not get all of {names}. List what the tests need in files.public, without markers."
        raise UsageError("\n  ".join([f"The public tests fail in the student zip. {advice}", *problems]))


def autograder_files(assignment: Assignment, suite: Suite, data: Data) -> dict[str, bytes]:
    """A course folder with one assignment. setup.sh deletes the solution once it has earned full marks."""
    name, home = assignment.name, data.home.relative_to(assignment.course).as_posix()
    solution = read_tree(assignment.solution)
    data_prefix = f"{assignment.config.files.data_folder}/"
    files = {
        **_under((SUITES / name).as_posix(), assignment.suite_files()),
        **_under((SUITES / name / RELEASES).as_posix(), read_tree(assignment.suite / RELEASES)),
        **_under(
            f"solution/{name}",
            {path: file for path, file in solution.items() if not path.startswith(data_prefix)},
        ),
        **_under(home, data.files() | {RECORDING: suite.recording.to_bytes()}),
        **_under("install", installer_files(assignment)),
    }
    if assignment.dataset.exists():
        files[f"data/{name}/dataset.py"] = assignment.dataset.read_bytes()
    arguments = f"{name} --stand-in" if data.home.name == "stand-in" else name
    return files | fill_templates("gradescope", name=name, arguments=arguments, python=_python(), image=IMAGE)


def zip_path(assignment: Assignment, kind: str) -> Path:
    return assignment.course / "dist" / f"{assignment.name}-{kind}.zip"


def write_zips(assignment: Assignment, suite: Suite, data: Data, github: bool = False) -> list[Path]:
    """Also records a new release, unless students get what they got from the last one."""
    keep_unrecorded_release(assignment, zip_path(assignment, "student"))
    shipped, releases = student_files(assignment, suite, github), Releases(assignment)
    content = checksum({name: file for name, file in shipped.items() if name != _MANIFEST})
    if (number := releases.number_for(content)) > releases.latest:
        releases.add(Edition(str(number), suite.recording.stencil), content)
    zips = {
        zip_path(assignment, "autograder"): autograder_files(assignment, suite, data),
        zip_path(assignment, "student"): _under(assignment.name, shipped),
    }
    for path, files in zips.items():
        write_atomically(path, zip_bytes(files))
    return list(zips)
