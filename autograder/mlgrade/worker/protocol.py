"""The messages between judge and worker. The judge validates each one that it receives."""

from typing import Any, Literal

from msgspec import Struct

from mlgrade.course.config import Rule
from mlgrade.notebook.layout import Layout

SUBMISSION = "submission"
SUITE_PREFIX = "<suite>/"  # before the file name of a function that the judge has sent
Place = tuple[str, int]
StatementKey = tuple[str, int, int]  # a top-level statement's file, line and column
Habit = Literal["prints", "show", "chdir", "loader", "pool", "process", "path"]
Reason = Literal["raised", "slow", "crashed", "memory", "optional"]  # for abandoning a statement
# Of changes to a call's arguments: the test sees them; only later calls do; or nobody does.
Sharing = Literal["show", "hide", "copy"]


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
    """`linked` are further files of the submission's folder, by their paths in `shared_folders`."""

    scratch: str = ""
    files: dict[str, bytes] = {}
    own: list[str] = []
    unusable: dict[str, str] = {}
    notebooks: dict[str, Layout] = {}
    linked: dict[str, str] = {}
    shared_folders: list[str] = []
    starter_paths: dict[str, dict[str, str]] = {}  # by file and variable
    skipped: list[tuple[StatementKey, Reason]] = []
    runs_optional: bool = False
    root: str = "."
    question: str = ""
    probes: bytes = b""  # compiled, by the judge
    other_roots: list[str] = []
    rules: list[Rule] = []
    seed: int = 0
    memory_mb: int = 1024
    layers: Layers = Layers()
    observing: Observing = Observing()
    judge_pid: int = 0


class Packed(Struct, tag=True):
    """Comes before the end of a test's call: its result, its changes to arguments, and what it printed."""

    value: Any = None
    changes: list[Any] = []
    printed: list[tuple[int, bytes]] = []
    has_changed_arguments: bool = False


class Returned(Struct, tag=True):
    """`value` is a chore's. `printed_bytes` is how much has been printed so far, which may still be on its way."""

    value: Any = None
    printed_bytes: int = 0
    released: list[int] = []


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
    cause: Literal["unwritten", "full disk", "unusable file"] | Reason | None = None
    missing_name: str = ""  # one that a top-level statement should have made, or else that nothing defines
    is_from_loading: bool = False
    was_refused: bool = False  # by the system, though a library may have raised an error of its own for that
    trace: str = ""
    lineage: list[str] = []  # its class and those above it
    hint: str = ""  # from a check that the suite's function made in the worker
    printed_bytes: int = 0
    released: list[int] = []


class RuleSeen(Struct, tag=True):
    rule: str
    target: str
    place: Place | None


class HabitSeen(Struct, tag=True):
    """Something harmless that the student should hear of. It carries no text, so it is safe in hidden tests."""

    habit: Habit
    place: Place | None


class StatementStarted(Struct, tag=True):
    key: StatementKey
    is_import: bool


class LoadingEnded(Struct, tag=True):
    pass


class Abandoned(Struct, tag=True):
    key: StatementKey
    reason: Reason
    family: str = ""


class Lacks(Struct, tag=True):
    """The running test uses a name that this abandoned statement would have made, or may have changed."""

    key: StatementKey
    is_optional: bool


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


Event = (
    Packed
    | StatementStarted
    | LoadingEnded
    | Abandoned
    | Lacks
    | RuleSeen
    | HabitSeen
    | Entered
    | SuiteLine
    | KillingItself
    | FigureShown
    | Prompt
)
Reply = Returned | Raised | Event
