"""An assignment while it is being imported."""

import re
from dataclasses import dataclass, field

from mlgrade.course.config import Limits
from mlgrade.errors import UsageError
from mlgrade.importing.source import Files
from mlgrade.judge.plan import is_points
from mlgrade.result import EARLIEST_FIRST
from mlgrade.worker.imported.messages import Found, Settings


@dataclass(eq=False)
class Test:
    """`found` has its title, points and decorators. A preview is the part of a hidden test that students see."""

    found: Found
    question: str
    order: int
    is_public: bool
    where: dict[str, str] = field(default_factory=dict)  # further arguments of @imported
    needs: list["Test"] = field(default_factory=list)
    is_preview: bool = False
    function: str = ""

    @property
    def label(self) -> str:
        return f"{self.where['notebook']}, {self.found.title}" if "notebook" in self.where else self.found.name


@dataclass
class Draft:
    """`files` are the old autograder's. Each goes to one or two of `public`, `shared` and `hidden`."""

    name: str
    title: str
    settings: Settings
    files: Files = field(default_factory=dict)
    secret: set[str] = field(default_factory=set)  # of `files`: never for students, nor for a public test
    spare: set[str] = field(default_factory=set)  # of `secret`: left behind unless a test reads them
    public: Files = field(default_factory=dict)
    shared: Files = field(default_factory=dict)
    hidden: Files = field(default_factory=dict)

    solution: Files = field(default_factory=dict)
    starter: Files = field(default_factory=dict)  # for the editable files without markers
    editable: list[str] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)  # hand-ins that are not code, such as a checkpoint
    has_solution: bool = True
    is_starter_derived: bool = False  # from markers, so that it cannot be a solution

    tests: list[Test] = field(default_factory=list)
    questions: dict[str, float | None] = field(default_factory=dict)  # with the points of a manual one
    starter_earns: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    preload: list[str] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)
    left_behind: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of the solution

    def add_question(self, name: str, manual_points: float | None = None) -> str:
        """Returns its name, which differs from the others' in more than punctuation and case."""
        if manual_points is not None and not is_points(manual_points):
            raise UsageError(f"{name}: {manual_points!r} is not a number of points.")
        taken, wanted = set(map(_letters, self.questions)), name.strip() or "question"
        name = next(name for count in range(10**6) if _letters(name := _with_suffix(wanted, count)) not in taken)
        self.questions[name] = manual_points
        return name

    def add_test(self, test: Test) -> Test:
        found = test.found
        if found.weight is not None and not is_points(found.weight):
            raise UsageError(f"{test.label}: its weight {found.weight!r} is not a number of points.")
        if found.visibility not in (None, *EARLIEST_FIRST):
            raise UsageError(f"{test.label}: the visibility {found.visibility!r} is not one of {EARLIEST_FIRST}.")
        found.weight = found.weight and round(found.weight, 4)  # as scores are
        self.tests.append(test)
        return test

    def award_together(self, tests: list[Test], points: float) -> None:
        """All or nothing: the last test has the points, and runs only if the others pass."""
        *others, last = sorted(tests, key=lambda test: not test.is_public)
        for test in others:
            test.found.weight = 0
        last.found.weight, last.needs = round(points, 4), others


def shares(points: list[float]) -> list[float]:
    """Rounded as scores are, and still with the same sum."""
    rounded = [round(one, 4) for one in points]
    if rounded:
        largest = max(reversed(range(len(rounded))), key=rounded.__getitem__)
        rounded[largest] = round(rounded[largest] + sum(points) - sum(rounded), 4)
    return rounded


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _with_suffix(name: str, count: int) -> str:
    return f"{name} (no. {count + 1})" if count else name
