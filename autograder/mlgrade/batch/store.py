"""Finished results, each in its own file, named after everything that went into it."""

import json
import platform
from collections.abc import Iterable
from pathlib import Path

import msgspec

import mlgrade
from mlgrade.batch.roster import HandIn
from mlgrade.course.packages import version_of
from mlgrade.course.suite import Suite
from mlgrade.files import checksum, list_tree, write_atomically
from mlgrade.result import Result

_NO_BEARING_ON_RESULTS = ("batch/", "review/", "cli/", "authoring/", "gradescope/", "course/late.py")


def environment(packages: Iterable[str]) -> dict[str, str]:
    """What of this installation a score can depend on."""
    files = list_tree(Path(mlgrade.__file__).parent).items()
    code = {name: path for name, path in files if name.endswith(".py") and not name.startswith(_NO_BEARING_ON_RESULTS)}
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python, "mlgrade's code": checksum(code)[:12], **{name: version_of(name) for name in packages}}


def settings_key(suite: Suite, versions: dict[str, str], name_is_known: bool) -> str:
    """All that a result depends on but the submission."""
    settings = [suite.recording.fingerprint, versions, name_is_known]
    return checksum({"": msgspec.json.encode(settings, order="sorted"), "releases": suite.history.checksum.encode()})


class Store:
    """The standard library's JSON, because a result may hold NaN and half a surrogate pair."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path_of(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    def save(self, key: str, result: Result) -> None:
        write_atomically(self.path_of(key), json.dumps(msgspec.to_builtins(result)).encode())

    def load(self, key: str) -> Result | None:
        try:
            return msgspec.convert(json.loads(self.path_of(key).read_bytes()), Result)
        except (FileNotFoundError, ValueError):
            return None

    def result_of(self, hand_in: HandIn) -> Result:
        missing = "There is no stored result. Run `mlgrade batch` again."
        return self.load(hand_in.result) or Result(assignment="", error=missing)

    def is_finished(self, key: str) -> bool:
        """A grader error or a run that was cut short is tried again."""
        result = self.load(key)
        return result is not None and not result.status.is_provisional
