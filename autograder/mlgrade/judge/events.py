"""What a grading tells its caller as it goes."""

from collections.abc import Callable
from dataclasses import dataclass

from mlgrade.judge.check_run import CheckRun
from mlgrade.result import Check


@dataclass(frozen=True)
class Started:
    run: CheckRun
    position: int
    total: int


@dataclass(frozen=True)
class Finished:
    run: CheckRun
    check: Check


@dataclass(frozen=True)
class Prompted:
    """The debugger has said this. The listener returns the next command."""

    text: str


Event = Started | Finished | Prompted
Listener = Callable[[Event], str | None]
