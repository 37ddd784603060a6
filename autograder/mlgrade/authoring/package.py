"""The two zips. The same course and environment always give the same bytes."""

import sys
from pathlib import Path

from packaging.utils import canonicalize_name

from mlgrade.authoring.leaks import refuse_leaks
from mlgrade.authoring.stencil import derive_stencil
from mlgrade.authoring.templates import TEMPLATES, fill_templates
from mlgrade.authoring.wheel import installed_versions, own_wheel
from mlgrade.course.assignment import SUITES, Assignment
from mlgrade.course.data import Data
from mlgrade.course.suite import CHECKS, RECORDING, Suite
from mlgrade.files import read_tree, write_atomically, zip_bytes


def _under(folder: str, files: dict[str, bytes]) -> dict[str, bytes]:
    return {Path(folder, name).as_posix(): content for name, content in files.items()}


def _package_versions(assignment: Assignment) -> dict[str, str]:
    config = assignment.config
    readers = ["ipython", "nbformat"] if any(name.endswith(".ipynb") for name in config.files.all) else []
    names = sorted({"numpy", *readers, *map(canonicalize_name, config.environment.packages)})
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
    checks = {name: content for name, content in assignment.suite_files().items() if not name.startswith("hidden/")}
    handout = {"handout.md": checks.pop("handout.md")} if "handout.md" in checks else {}
    checks[RECORDING] = suite.recording.public_part().to_bytes()
    if assignment.dataset.exists():
        checks["dataset.py"] = assignment.dataset.read_bytes()
    packages = "\n".join(f"- {name} {version}" for name, version in _package_versions(assignment).items())
    files = {
        **_under(config.files.data_folder, read_tree(suite.data_folder)),
        **_under(CHECKS, checks | _installer(assignment)),
        **fill_templates("student", title=config.title, editable=", ".join(config.files.editable), packages=packages),
        **handout,
        **stencil,
    }
    refuse_leaks(files, hidden)
    return files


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
