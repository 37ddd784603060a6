"""What a caller can ask of one grading."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from mlgrade.judge.events import Listener
from mlgrade.judge.plan import Selection
from mlgrade.worker.protocol import Observing


def _ignore(_: object) -> None:
    pass


class Mode(Enum):
    GRADE = auto()
    RECORD = auto()  # the submission is the reference, and nothing is recorded yet
    VERIFY = auto()  # also sketch the arguments of each call, to compare with the recording
    CALIBRATE = auto()
    PLAIN_PYTEST = auto()  # pytest chose the tests, so a prerequisite may be absent


@dataclass(frozen=True)
class Options:
    """With `fail_fast`, the run ends at the first lost point."""

    selection: Selection = field(default_factory=Selection)
    mode: Mode = Mode.GRADE
    fail_fast: bool = False
    deadline: float | None = None
    seed: int = 0
    jobs: int = 0
    name_is_known: bool = True
    observing: Observing = field(default_factory=Observing)
    is_cancelled: Callable[[], bool] = bool
    on_event: Listener = _ignore
