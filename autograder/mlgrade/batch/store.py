"""Finished results, each in its own file, named after everything that went into it."""

import json
import platform
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import msgspec

import mlgrade
from mlgrade.course.assignment import CONFIG, Assignment
from mlgrade.course.suite import Suite
from mlgrade.files import checksum, list_tree, write_atomically
from mlgrade.result import Result, Status

_NO_BEARING_ON_RESULTS = ("batch/", "cli/", "authoring/", "course/late.py")


def _version(package: str) -> str:
    try:
        return metadata.version(package).partition("+")[0]
    except metadata.PackageNotFoundError:
        return "missing"


def environment(packages: Iterable[str]) -> dict[str, str]:
    """What of this installation a score can depend on."""
    files = list_tree(Path(mlgrade.__file__).parent).items()
    code = {name: path for name, path in files if name.endswith(".py") and not name.startswith(_NO_BEARING_ON_RESULTS)}
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python, "mlgrade's code": checksum(code)[:12], **{name: _version(name) for name in packages}}


def fingerprint(assignment: Assignment, suite: Suite, versions: dict[str, str], name_is_known: bool) -> str:
    """All but the submission. The late policy is left out: it is applied afterwards, to stored results."""
    config = msgspec.structs.replace(suite.config, late=None)
    settings = [config, suite.recording.data_checksum, suite.recording.data_label, versions, name_is_known]
    tests = {
        name: file for name, file in assignment.suite_files().items() if name != CONFIG and not name.endswith(".md")
    }
    return checksum(
        {
            "settings": msgspec.json.encode(settings, order="sorted"),
            "dataset": assignment.dataset if assignment.dataset.exists() else b"",
            "solution": checksum(assignment.solution_files()).encode(),
            "suite": checksum(tests).encode(),
        }
    )


class Store:
    """The standard library's JSON, because a result may hold NaN and half a surrogate pair."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, key: str, result: Result) -> None:
        write_atomically(self._folder / f"{key}.json", json.dumps(msgspec.to_builtins(result)).encode())

    def load(self, key: str) -> Result | None:
        try:
            return msgspec.convert(json.loads((self._folder / f"{key}.json").read_bytes()), Result)
        except (FileNotFoundError, ValueError):
            return None

    def is_finished(self, key: str) -> bool:
        """A grader error or a run that was cut short is tried again."""
        result = self.load(key)
        return result is not None and result.status in (Status.GRADED, Status.REFUSED)
