"""The messages between judge and worker. The judge validates each one that it receives."""

from typing import Any, Literal

from msgspec import Struct

from mlgrade.course.config import Rule

SUBMISSION = "submission"
Place = tuple[str, int]
Habit = Literal[
    "script", "script_failed", "script_slow", "prints", "show", "chdir", "loader", "pool", "process", "mutates"
]


class Layers(Struct, frozen=True):
    """Which parts of the boundary to raise."""

    user: bool = False
    landlock: bool = False
    seccomp: bool = False


class Observing(Struct, frozen=True):
    """What else a worker does or reports, for people running their own code."""

    debug: bool = False
    trace: Literal["functions", "lines", "suite"] | None = None
    figures: bool = False


class Setup(Struct, kw_only=True):
    scratch: str = ""
    files: dict[str, bytes] = {}
    own: list[str] = []
    unusable: dict[str, str] = {}
    root: str = "."
    probes: bytes = b""  # compiled, by the judge
    rules: list[Rule] = []
    seed: int = 0
    seconds: float = 10
    memory_mb: int = 1024
    layers: Layers = Layers()
    observing: Observing = Observing()
    judge_pid: int = 0


class Returned(Struct, tag=True):
    """`printed_bytes` is how much has been printed so far, which may still be on its way."""

    value: Any
    printed_bytes: int = 0


class Raised(Struct, tag=True):
    """`family` is the nearest built-in exception class, which is all that a hidden test shows.

    `origin` is whose code it arose in, not counting libraries; "harness" if neither's was running, as when a function
    is missing. `place` is the student's last line, and `suite_place` the suite's.
    """

    kind: str
    family: str
    message: str
    origin: Literal["student", "suite", "harness"]
    place: Place | None = None
    suite_place: Place | None = None
    cause: Literal["unwritten", "full disk", "unusable file"] | None = None
    trace: str = ""
    printed_bytes: int = 0


class RuleSeen(Struct, tag=True):
    rule: str
    target: str
    place: Place | None


class HabitSeen(Struct, tag=True):
    """Something harmless that the student should hear of. It carries no text, so it is safe in hidden tests."""

    habit: Habit
    place: Place | None
    family: str = ""


class Entered(Struct, tag=True):
    """With `trace`: this line, or the function that begins there, has run."""

    place: Place


class SuiteLine(Struct, tag=True):
    """With `trace`: this line of the suite's own code has run."""

    place: Place


class KillingItself(Struct, tag=True):
    """So that the signal is not taken to come from outside."""

    place: Place | None


class FigureShown(Struct, tag=True):
    png: bytes


class Prompt(Struct, tag=True):
    """With `debug`: the debugger has said this, and waits for a command."""

    text: str


Event = RuleSeen | HabitSeen | Entered | SuiteLine | KillingItself | FigureShown | Prompt
Reply = Returned | Raised | Event
