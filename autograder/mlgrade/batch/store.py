"""Finished results, each in its own file, named after everything that went into it."""

from pathlib import Path

from mlgrade.batch.roster import HandIn
from mlgrade.files import load_json, save_json
from mlgrade.result import Result


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path_of(self, key: str) -> Path:
        return self._folder / f"{key}.json"

    def save(self, key: str, result: Result) -> None:
        save_json(self.path_of(key), result)

    def load(self, key: str) -> Result | None:
        return load_json(self.path_of(key), Result)

    def result_of(self, hand_in: HandIn) -> Result:
        missing = "There is no stored result. Run `mlgrade batch` again."
        return self.load(hand_in.result) or Result(assignment="", error=missing)

    def is_finished(self, key: str) -> bool:
        """A grader error or a run that was cut short is tried again."""
        result = self.load(key)
        return result is not None and not result.status.is_provisional
