"""What the judge and a worker tell each other about imported tests."""

from typing import Literal

from msgspec import Struct

from mlgrade.course.config import Section
from mlgrade.worker.protocol import Raised

IMPORTED, SETTINGS = "imported", "settings.toml"
NEXT_STEP = "\0\0"  # in a worker's output
Tool = Literal["gradescope-utils", "pytest", "Otter-Grader", "nbgrader"]


class Settings(Section, frozen=True):
    """imported/settings.toml: how the old autograder ran its tests. Paths start at the top of the old autograder."""

    tool: Tool
    format: Literal[1] = 1
    directory: str = "."
    python_path: list[str] = []
    variables: dict[str, str] = {}
    copies: list[tuple[str, str]] = []  # a file or folder of the student's, and where the tests expect it
    installed: dict[str, str] = {}  # the version of each package that is the student's own project
    pytest_arguments: list[str] = []
    files_share_state: bool = False  # whether a test runs after the earlier ones of every file, or only of its own
    seed: int | None = None
    seed_variable: str | None = None


class Step(Struct, frozen=True):
    """One piece of work with limits of its own. A cell is an index among the student's cells, or else its code."""

    kind: Literal["list", "prepare", "cell", "test"]
    name: str
    number: int = 0
    code: str | None = None


class Found(Struct, kw_only=True):
    """A test as its own tool sees it. `line` is in the definition of its function."""

    name: str
    title: str
    file: str
    defined_in: str = ""
    line: int = 0
    weight: float | None = None
    number: str | None = None
    visibility: str | None = None
    tags: list[str] = []
    hide_errors: str | None = None
    leaderboard: tuple[str, str] | None = None
    seconds: float | None = None
    keywords: list[str] = []
    marks: list[str] = []


class Listing(Struct):
    tests: list[Found]
    settings: Settings
    left_behind: list[str] = []


class Verdict(Struct):
    """`line` is the test's own line at which it ended. `runs_unseen` says that the student's code may have run
    where no trace can follow it. With a trace, `modules` are those that have been imported since the step before."""

    ending: Literal["passed", "failed", "raised", "skipped"] = "passed"
    message: str = ""
    line: str = ""
    raised: Raised | None = None
    missing_module: str = ""
    score: float | None = None
    leaderboard_value: float | str | None = None
    opened: list[str] = []
    modules: list[str] = []
    runs_unseen: bool = False
    listing: Listing | None = None
