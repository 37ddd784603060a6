"""The record of one grading. Every report is rendered from it, and it is what gets stored."""

from enum import StrEnum
from typing import Literal, get_args

from msgspec import Struct

Visibility = Literal["visible", "after_due_date", "after_published", "hidden"]
EARLIEST_FIRST: tuple[Visibility, ...] = get_args(Visibility)


class Outcome(StrEnum):
    PASSED = "passed"
    PARTIAL = "partial"
    WRONG = "wrong"
    NOT_IMPLEMENTED = "not implemented"
    CRASHED = "crashed"
    TOO_SLOW = "too slow"
    OUT_OF_MEMORY = "out of memory"
    RULE_BROKEN = "rule broken"
    BLOCKED = "blocked"
    UNFINISHED = "unfinished"
    GRADER_ERROR = "grader error"

    @property
    def is_provisional(self) -> bool:
        """It says nothing of the student's work, so staff must run it again."""
        return self in (Outcome.UNFINISHED, Outcome.GRADER_ERROR)


class Status(StrEnum):
    GRADED = "graded"
    REFUSED = "refused"
    UNFINISHED = "unfinished"
    GRADER_ERROR = "grader error"

    @property
    def is_provisional(self) -> bool:
        return self in (Status.UNFINISHED, Status.GRADER_ERROR)


class Location(Struct, frozen=True):
    file: str
    line: int
    code: str = ""

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


class Note(Struct, frozen=True):
    """`visibility` is that of the test which brought it to light.

    In a class, a `doubt` lists the student for a look; "hold" also keeps their grade from the LMS until then.
    """

    text: str
    location: Location | None = None
    visibility: Visibility = "visible"
    doubt: Literal["", "look", "hold"] = ""

    def __str__(self) -> str:
        return f"{self.location}: {self.text}" if self.location else self.text


class Measurement(Struct, frozen=True):
    """A metric and the band that it was held against. `attempts` are its values in the order tried."""

    name: str
    value: float
    full: float
    partial: float
    higher_is_better: bool
    attempts: list[float]
    most_attempts: int = 1
    retry_from: float | None = None  # the worst value after which another attempt is made

    def __str__(self) -> str:
        side = "at least" if self.higher_is_better else "at most"
        partial = f", partial credit {self.partial:.4g}" if self.partial != self.full else ""
        tries = f", best of {len(self.attempts)} seeds" if len(self.attempts) > 1 else ""
        return f"{self.name} {self.value:.4g} (target: {side} {self.full:.4g}{partial}{tries})"


class Exhibit(Struct, frozen=True):
    """Something to look at: a curve (one row), a confusion matrix or a PNG picture."""

    kind: Literal["curve", "confusion", "image"]
    title: str
    rows: list[list[float | None]] = []
    labels: list[str] = []
    png: bytes = b""


class Check(Struct, kw_only=True):
    """One test. Only `staff_note` and `trace` may hold what students must not see."""

    name: str
    title: str
    question: str
    public: bool
    visibility: Visibility
    number: str | None = None
    tags: list[str] = []
    max_score: float | None = None
    score: float = 0
    outcome: Outcome = Outcome.UNFINISHED
    call: str = ""
    problem: str = ""
    hint: str = ""
    location: Location | None = None
    output: str = ""
    blocked_by: str = ""
    staff_note: str = ""
    trace: str = ""  # of an error in the suite's own code, whoever's fault it was
    measurements: list[Measurement] = []
    exhibits: list[Exhibit] = []
    seconds: float = 0
    peak_mb: float = 0
    time_share: float = 0  # the most that any of its workers used of its time limit

    @property
    def loses_points(self) -> bool:
        return self.score < (self.max_score or 0) and not self.outcome.is_provisional


class Part(Struct, frozen=True):
    """A line of the rubric."""

    name: str
    points: float
    manual: bool = False
    extra_credit: bool = False


class Deduction(Struct, frozen=True):
    """Points off one question, or off the total. `points` is None when all are lost; `percent` of the rest goes too."""

    rule: str
    reason: str
    points: float | None
    question: str | None = None
    location: Location | None = None
    percent: float = 0
    visibility: Visibility = "visible"


class LeaderboardEntry(Struct, frozen=True):
    name: str
    value: float | str | None
    order: str
    problem: str = ""  # for staff: why there is no value


class Result(Struct, kw_only=True):
    format: Literal[1] = 1
    assignment: str
    data: str = ""
    release: str = ""
    parts: list[Part] = []
    checks: list[Check] = []
    deductions: list[Deduction] = []
    notes: list[Note] = []
    todos: list[Note] = []
    leaderboard: list[LeaderboardEntry] = []
    refusal: str = ""
    error: str = ""
    staff_notes: list[str] = []
    keepable: list[str] = []  # the tests that a regrade need not run again, unless they change
    seconds: float = 0

    def checks_of(self, question: str) -> list[Check]:
        return [check for check in self.checks if check.question == question]

    def question_score(self, question: str) -> float:
        return self._after_deductions(sum(check.score for check in self.checks_of(question)), question)

    def _after_deductions(self, points: float, question: str | None) -> float:
        for deduction in self.deductions:
            if deduction.question == question:
                points = 0 if deduction.points is None else max(0, points - deduction.points)
                points *= 1 - deduction.percent / 100
        return round(points, 4)

    def total(self, manual_points: float = 0) -> float:
        automatic = sum(self.question_score(part.name) for part in self.parts)
        return self._after_deductions(automatic + manual_points, None)

    @property
    def score(self) -> float:
        return self.total()

    @property
    def earned(self) -> float:
        """What the work would have scored without deductions."""
        return round(sum(check.score for check in self.checks), 4)

    @property
    def max_score(self) -> float:
        return sum(part.points for part in self.parts if not part.manual and not part.extra_credit)

    @property
    def is_perfect(self) -> bool:
        passed = all(check.outcome is Outcome.PASSED for check in self.checks)
        return passed and self.status is Status.GRADED and not self.deductions

    @property
    def status(self) -> Status:
        outcomes = {check.outcome for check in self.checks}
        if self.error or Outcome.GRADER_ERROR in outcomes:
            return Status.GRADER_ERROR
        if self.refusal:
            return Status.REFUSED
        return Status.UNFINISHED if Outcome.UNFINISHED in outcomes else Status.GRADED
