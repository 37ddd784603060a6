"""Everything that grading needs, none of it solution source."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import msgspec

from mlgrade import wire
from mlgrade.course.config import Config
from mlgrade.errors import UsageError

RECORDING = "recorded.bin"
PROBES = "probes.py"
CHECKS = "checks"  # the folder of the student zip that holds the public part of the suite


class Recording(msgspec.Struct, kw_only=True):
    """What was derived from the reference, for one version of the suite and one set of data.

    `outputs` and `baselines` are keyed by test, as "public/test_x.py::test_y".
    """

    format: Literal[1] = 1
    fingerprint: str
    data_checksum: str
    data_label: str
    handout_thresholds: bool
    stencil: dict[str, bytes]
    outputs: dict[str, list[Any]] = {}
    baselines: dict[str, dict[str, float]] = {}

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

        return msgspec.structs.replace(self, outputs=public(self.outputs), baselines=public(self.baselines))


@dataclass(frozen=True)
class Suite:
    name: str
    config: Config
    folder: Path
    dataset: Path
    data_folder: Path
    recording: Recording
    secrets: tuple[Path, ...] = ()
