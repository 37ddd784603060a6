"""The two zips. The same course and environment always give the same bytes."""

import sys
from pathlib import Path

from packaging.utils import canonicalize_name

from mlgrade import scratch
from mlgrade.authoring.leaks import refuse_leaks
from mlgrade.authoring.public_files import public_files
from mlgrade.authoring.stencil import derive_stencil, without_secrets
from mlgrade.authoring.templates import TEMPLATES, fill_templates
from mlgrade.authoring.verify import losses
from mlgrade.course.assignment import SUITES, Assignment
from mlgrade.course.data import Data
from mlgrade.course.packages import installed_versions
from mlgrade.course.suite import CHECKS, HANDOUT, RECORDING, Suite
from mlgrade.errors import UsageError
from mlgrade.files import read_tree, write_atomically, write_tree, zip_bytes
from mlgrade.gradescope.wheel import own_wheel
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.workspace import Workspace


def _under(folder: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {Path(folder, name).as_posix(): content for name, content in files.items()}


def _package_versions(assignment: Assignment) -> dict[str, str]:
    config = assignment.config
    names = sorted({"numpy", *map(canonicalize_name, config.environment.packages)})
    versions = installed_versions(names)
    return {name: versions[name] for name in names}


def _installer(assignment: Assignment) -> dict[str, bytes]:
    wheel_name, wheel = own_wheel()
    packages = _package_versions(assignment)
    everything = installed_versions(["mlgrade", *packages])
    del everything["mlgrade"]
    return {
        wheel_name: wheel,
        "install.py": (TEMPLATES / "install.py").read_bytes(),
        "requirements.txt": "".join(f"{name}=={version}\n" for name, version in packages.items()).encode(),
        "constraints.txt": "".join(f"{name}=={version}\n" for name, version in everything.items()).encode(),
    }


def student_files(assignment: Assignment, suite: Suite) -> dict[str, bytes]:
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
    checks[RECORDING] = suite.recording.public_part().to_bytes()
    if assignment.dataset.exists():
        checks |= cleaned({"dataset.py": assignment.dataset.read_bytes()}, assignment.dataset.parent)
    packages = "\n".join(f"- {name} {version}" for name, version in _package_versions(assignment).items())
    files = {
        **_under(config.files.data_folder, cleaned(read_tree(suite.data_folder), suite.data_folder)),
        **_under(CHECKS, checks | _installer(assignment)),
        **fill_templates("student", title=config.title, editable=", ".join(config.files.editable), packages=packages),
        **handout,
        **stencil,
    }
    refuse_leaks(files, hidden)
    return files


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
        **_under(
            f"solution/{name}",
            {path: file for path, file in solution.items() if not path.startswith(data_prefix)},
        ),
        **_under(home, read_tree(data.home) | {RECORDING: suite.recording.to_bytes()}),
        **_under("install", _installer(assignment)),
    }
    if assignment.dataset.exists():
        files[f"data/{name}/dataset.py"] = assignment.dataset.read_bytes()
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    arguments = f"{name} --stand-in" if data.home.name == "stand-in" else name
    return files | fill_templates("gradescope", name=name, arguments=arguments, python=python)


def zip_path(assignment: Assignment, kind: str) -> Path:
    return assignment.course / "dist" / f"{assignment.name}-{kind}.zip"


def write_zips(assignment: Assignment, suite: Suite, data: Data) -> list[Path]:
    zips = {
        zip_path(assignment, "autograder"): autograder_files(assignment, suite, data),
        zip_path(assignment, "student"): student_files(assignment, suite),
    }
    for path, files in zips.items():
        write_atomically(path, zip_bytes(files))
    return list(zips)
