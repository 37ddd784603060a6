"""What `verify` has graded before, so that it runs only what has changed."""

from dataclasses import dataclass
from pathlib import Path

from mlgrade.authoring.cost import Cost
from mlgrade.authoring.fingerprints import environment, settings_key
from mlgrade.authoring.unchanged import earlier_settings
from mlgrade.course.suite import Suite
from mlgrade.files import checksum, list_tree, load_json, save_json
from mlgrade.judge.plan import Selection
from mlgrade.judge.reuse import Earlier
from mlgrade.result import Result

VERIFIED = "verified"


@dataclass(frozen=True)
class _Entry:
    work: str
    settings: str
    result: Result
    cost: Cost


class Verified:
    """The last grading without a surprise, for each submission by its name."""

    def __init__(self, suite: Suite) -> None:
        versions = environment(["pytest", *suite.recording.packages])
        self._settings, self._earlier = settings_key(suite, versions, True), earlier_settings(suite, versions, True)
        self._folder = suite.data_folder.parent / VERIFIED
        self._work: dict[str, str] = {}

    def look_up(self, name: str, upload: Path, selection: Selection) -> tuple[Result, Cost] | Earlier | None:
        """The whole grading if it still holds, or else one of which some tests may."""
        self._work[name] = checksum({**list_tree(upload), "": repr(selection).encode()})
        entry = load_json(self._folder / f"{name}.json", _Entry)
        if not entry or entry.work != self._work[name]:
            return None
        if entry.settings == self._settings:
            return entry.result, entry.cost
        return Earlier(entry.result, self._earlier[entry.settings]) if entry.settings in self._earlier else None

    def keep(self, name: str, result: Result, cost: Cost) -> None:
        save_json(self._folder / f"{name}.json", _Entry(self._work[name], self._settings, result, cost))

    def forget(self, name: str) -> None:
        (self._folder / f"{name}.json").unlink(missing_ok=True)
