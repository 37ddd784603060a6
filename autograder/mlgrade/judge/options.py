"""What a caller can ask of one grading."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mlgrade.judge.plan import Selection
from mlgrade.result import Check, Location
from mlgrade.worker.protocol import Aids, Place


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Options:
    """`on_start` gets a test, its place in the run, and a way to ask what its worker has printed.

    `on_trace` gets each question with the functions that its result depends on, and `on_prompt` the debugger's words.
    `on_line` gets each of the student's lines when it first runs in a worker.
    """

    selection: Selection = field(default_factory=Selection)
    deadline: float | None = None
    seed: int = 0
    jobs: int = 0
    recording: bool = False
    calibrating: bool = False
    whole_suite: bool = True
    name_is_known: bool = True
    aids: Aids = field(default_factory=Aids)
    is_cancelled: Callable[[], bool] = bool
    on_start: Callable[[Check, str, Callable[[], str]], None] = _ignore
    on_check: Callable[[Check], None] = _ignore
    on_trace: Callable[[str, set[Place]], None] = _ignore
    on_line: Callable[[Location], None] | None = None
    on_prompt: Callable[[str], str | None] = _ignore
