"""The files of a suite that are known to be for students. Whatever else lies in its folder stays there."""

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from mlgrade.course.assignment import CONFIG, Assignment
from mlgrade.course.config import PROBES
from mlgrade.course.globs import FILE_LIST
from mlgrade.course.packages import imported_names
from mlgrade.course.suite import HANDOUT
from mlgrade.errors import UsageError
from mlgrade.intake.source import parse

_COLLECTED = ("test_*.py", "*_test.py", "conftest.py", "__init__.py")  # as pytest finds them


def _imported_files(name: str, tree: ast.Module) -> Iterator[str]:
    """The files of the suite's folder that this one's imports could load."""
    for dotted in imported_names(tree):
        level = len(dotted) - len(dotted.lstrip("."))
        parts = [*(PurePosixPath(name).parts[:-level] if level else ()), *dotted.lstrip(".").split(".")]
        for path in ("/".join(parts[:count]) for count in range(1, len(parts) + 1)):
            yield from (f"{path}.py", f"{path}/__init__.py")
    if any("probes" in (getattr(node, "id", ""), getattr(node, "attr", "")) for node in ast.walk(tree)):
        yield PROBES


def public_files(assignment: Assignment) -> dict[str, bytes]:
    """assignment.toml, the handout, the public tests, what they import, and what `files.public` lists."""
    files = assignment.suite_files()
    chosen = [name for name in (CONFIG, FILE_LIST, HANDOUT, "conftest.py") if name in files]
    for name in files:
        path = PurePosixPath(name)
        if path.parts[0] == "public" and any(fnmatchcase(path.name, pattern) for pattern in _COLLECTED):
            chosen.append(name)
    for pattern in assignment.config.files.public:
        matching = (path.relative_to(assignment.suite).as_posix() for path in assignment.suite.glob(pattern))
        if not (listed := [name for name in matching if name in files and not name.startswith("hidden/")]):
            raise UsageError(f"{assignment.suite / CONFIG}, key files.public: no file outside hidden/ is {pattern!r}.")
        chosen += listed
    for name in chosen:  # grows as it goes
        tree = parse(files[name]) if name.endswith(".py") else None
        for other in _imported_files(name, tree) if tree else ():
            if other.startswith("hidden/") and other in files:
                raise UsageError(f"{name} imports {other}, which students do not get. Move what it needs out of there.")
            if other in files and other not in chosen:
                chosen.append(other)
    return {name: files[name] for name in sorted(chosen)}
