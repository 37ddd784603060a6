"""mlgrade new"""

import re
from argparse import Namespace
from pathlib import Path

from mlgrade.authoring.templates import fill_templates
from mlgrade.course.assignment import SUITES
from mlgrade.errors import UsageError
from mlgrade.files import write_tree

_IGNORED = "/dist/\n/data/*/real/\n/data/*/stand-in/\n/data/*/.*/\n__pycache__/\n"


def course_for(name: str) -> Path:
    """The course folder, in which a new assignment can have this name."""
    here = Path.cwd()
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise UsageError(f"{name!r} will be a folder's name: use letters, digits, - and _.")
    course = next((folder for folder in [here, *here.parents] if (folder / SUITES).is_dir()), here)
    for folder in (course / SUITES / name, course / "solution" / name):
        if folder.exists():
            raise UsageError(f"{folder} exists already, and nothing was changed.")
    return course


def ignore_file(course: Path) -> dict[str, bytes]:
    return {} if (course / ".gitignore").exists() else {".gitignore": _IGNORED.encode()}


def run(arguments: Namespace) -> int:
    name, course = arguments.name, course_for(arguments.name)
    files = fill_templates("new", name=name)
    write_tree(course, files | ignore_file(course))
    print(f"Wrote, in {course}:", *files, sep="\n  ")
    print(f"Next: mlgrade verify {name}\nKeep this folder private: it holds the solution and the hidden tests.")
    return 0
