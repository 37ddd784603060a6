"""Everything that grading needs, none of it solution source."""

from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import msgspec

from mlgrade import wire
from mlgrade.course.assignment import Assignment
from mlgrade.course.config import Config
from mlgrade.course.data import Data
from mlgrade.course.releases import History, Releases
from mlgrade.errors import UsageError

RECORDING = "recorded.bin"
HANDOUT = "handout.md"
CHECKS = "checks"  # the folder of the student zip that holds the public part of the suite


class Recording(msgspec.Struct, kw_only=True, frozen=True):
    """What was derived from the reference, for one version of the suite and one set of data.

    `outputs`, `baselines` and `calls` are keyed by test, as "public/test_x.py::test_y". Format 1 ends with
    `baselines`, and has no `packages` and none of the arguments behind `outputs`.
    """

    format: Literal[1, 2] = 2
    fingerprint: str
    data_checksum: str
    data_label: str
    handout_thresholds: bool
    stencil: dict[str, bytes]
    packages: dict[str, str] = {}
    outputs: dict[str, list[Any]] = {}  # the answers of the `reference` fixture
    baselines: dict[str, dict[str, float]] = {}
    calls: dict[str, dict[str, list[Any]]] = {}  # by name: an outline of each result, and a sketch of its arguments
    suite_lines: dict[str, list[int]] = {}  # by file: the lines of suite code that ran beside the reference
    changing: list[str] = []  # the calls in which the reference changes an argument
    patterns_read: list[str] = []  # those of hand_in.required whose files a test asks for
    passed: list[str] = []  # the tests that the reference passes
    abandoned: list[str] = []  # a digest of each top-level line that fails in the reference too

    def to_bytes(self) -> bytes:
        buffer = BytesIO()
        wire.dump(msgspec.structs.asdict(self), buffer)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Recording":
        try:
            with path.open("rb") as file:
                return msgspec.convert(wire.load(file, max_bytes=path.stat().st_size), cls)
        except (OSError, EOFError, wire.WireError, msgspec.ValidationError) as error:
            raise UsageError(f"Cannot read the recorded outputs in {path}: {error}") from None

    def public_part(self) -> "Recording":
        def public(by_test: dict[str, Any]) -> dict[str, Any]:
            return {test: value for test, value in by_test.items() if test.startswith("public/")}

        lines = {file: lines for file, lines in self.suite_lines.items() if not file.startswith("hidden/")}
        by_test = {key: public(getattr(self, key)) for key in ("outputs", "baselines", "calls")}
        entries = {entry for calls in by_test["calls"].values() for entry in calls}
        return msgspec.structs.replace(
            self,
            suite_lines=lines,
            changing=[entry for entry in self.changing if entry in entries],
            passed=list(public(dict.fromkeys(self.passed))),
            **by_test,
        )


@dataclass(frozen=True)
class Suite:
    name: str
    config: Config
    folder: Path
    dataset: Path
    data_folder: Path
    recording: Recording
    secrets: tuple[Path, ...] = ()
    history: History = field(default_factory=History)

    @classmethod
    def of(cls, assignment: Assignment, data: Data, recording: Recording) -> "Suite":
        folder = assignment.suite
        secrets = folder, folder / "hidden", assignment.solution, data.folder, data.home / RECORDING
        config, history = assignment.config, Releases(assignment).history(recording.stencil)
        return cls(assignment.name, config, folder, assignment.dataset, data.folder, recording, secrets, history)
