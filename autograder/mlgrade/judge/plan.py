"""From collected tests to an ordered plan of checks, and each check's share of the time."""

import inspect
import math
import time
import unittest
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import pytest

from mlgrade.course.config import Config, Question
from mlgrade.errors import UsageError
from mlgrade.judge import decorators
from mlgrade.result import EARLIEST_FIRST, Check


@dataclass(frozen=True, eq=False)
class PlannedTest:
    """`blank` is its check before it has run. A test that is not wanted runs only because another needs it."""

    item: pytest.Function
    function: Any
    blank: Check
    question: Question
    seconds: float
    prerequisites: tuple["PlannedTest", ...] = ()
    is_wanted: bool = True

    @property
    def name(self) -> str:
        return self.blank.name


COLLECTED = pytest.StashKey[list[PlannedTest]]()  # every test, whether or not it is selected


@dataclass(frozen=True)
class Selection:
    """Which tests to report on; their prerequisites run too. None does not narrow it."""

    questions: Collection[str] | None = None
    names: Collection[str] | None = None
    skipped: Collection[str] = ()  # by function
    settled: Collection[str] = ()  # by name: those that an earlier pass has decided

    def includes(self, test: PlannedTest) -> bool:
        return (
            (self.questions is None or test.question.name in self.questions)
            and (self.names is None or test.name in self.names)
            and test.item.originalname not in self.skipped
            and test.name not in self.settled
        )


def is_points(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _as_function(item: pytest.Item) -> pytest.Function:
    """Refuses the forms of test whose failure pytest reports in other ways than an exception."""
    if not isinstance(item, pytest.Function):
        problem = "is not a test function"
    elif item.cls and issubclass(item.cls, unittest.TestCase):
        problem = "is in a unittest.TestCase, which cannot take the `student` fixture. Use a plain class or a function"
    elif inspect.iscoroutinefunction(body := inspect.unwrap(item.obj)) or inspect.isasyncgenfunction(body):
        problem = "is `async`, so its body would never run. Use a plain `def`"
    elif inspect.isgeneratorfunction(body):
        problem = "has a `yield`, so its body would never run"
    elif item.get_closest_marker("xfail"):
        problem = "is marked `xfail`, and a test that may fail cannot grade. Take the mark off, or use `skip`"
    else:
        return item
    raise UsageError(f"{item.nodeid} {problem}.")


def _planned(item: pytest.Function, suite_folder: Path, config: Config) -> PlannedTest:
    file = item.path.relative_to(suite_folder)
    name, test = f"{file.as_posix()}::{item.nodeid.partition('::')[2]}", item.obj
    public = file.parts[0] == "public"
    only = config.autograded[0].name if len(config.autograded) == 1 else None
    try:
        question = config.find_question(decorators.read(test, "question") or only or file.stem.removeprefix("test_"))
    except UsageError as error:
        raise UsageError(f"{name}: {error} Name the file test_<question>.py, or use @question.") from None
    weight = decorators.read(test, "weight")
    if weight is not None and not is_points(weight):
        raise UsageError(f"{name}: the weight {weight!r} is not a number of points.")
    visibility = decorators.read(test, "visibility", "visible" if public else "after_published")
    if visibility not in EARLIEST_FIRST:
        raise UsageError(f"{name}: the visibility {visibility!r} is not one of {EARLIEST_FIRST}.")
    if decorators.read(test, "head_start") and "student" not in item.fixturenames:
        raise UsageError(f"{name}: a test with @head_start must take the `prepared` or the `student` fixture.")
    title = (inspect.getdoc(test) or item.originalname).strip().splitlines()[0].rstrip(".")
    if case := getattr(item, "callspec", None):  # a hidden case's id would give away its input
        title += f" ({case.id})" if public else f" (case {max(case.indices.values()) + 1})"
    check = Check(
        name=name,
        title=title,
        question=question.name,
        public=public,
        visibility=visibility,
        number=decorators.read(test, "number"),
        tags=[str(tag) for tag in decorators.read(test, "tags", ())],
        max_score=weight,
    )
    return PlannedTest(item, test, check, question, decorators.read(test, "time_limit", config.limits.test_seconds))


def make_plan(
    items: list[pytest.Item], suite_folder: Path, config: Config, selection: Selection, whole: bool
) -> list[PlannedTest]:
    """Public tests first, so that nothing of a hidden one can reach their output; then quick ones first.

    Unless the `whole` suite was collected, a prerequisite that is absent counts as met.
    """
    tests = [_planned(_as_function(item), suite_folder, config) for item in items]
    if items:
        items[0].config.stash[COLLECTED] = tests
    by_name: dict[str, list[PlannedTest]] = {}
    for test in tests:
        by_name.setdefault(test.item.originalname, []).append(test)
    needs: dict[PlannedTest, list[PlannedTest]] = {test: [] for test in tests}
    for test in tests:
        for name in decorators.read(test.function, "needs", []):
            found = [other for other in by_name.get(name, []) if other.blank.public or not test.blank.public]
            if whole and not found:
                raise UsageError(f"{test.name} needs {name}, but no such test runs before it.")
            needs[test] += [other for other in found if other.item.path == test.item.path] or found
    plan: dict[PlannedTest, PlannedTest] = {}

    def add(test: PlannedTest, waiting: tuple[PlannedTest, ...]) -> PlannedTest:
        if test in waiting:
            raise UsageError(f"{test.name} needs itself, through its prerequisites.")
        if test not in plan:
            prerequisites = tuple(add(other, (*waiting, test)) for other in needs[test])
            plan[test] = replace(test, prerequisites=prerequisites, is_wanted=selection.includes(test))
        return plan[test]

    rubric = {question.name: index for index, question in enumerate(config.questions)}

    def rank(test: PlannedTest) -> tuple[float, ...]:
        imported = decorators.read(test.function, "imported")  # these keep their old tool's order
        return not test.blank.public, *((0, imported.order) if imported else (test.seconds, rubric[test.question.name]))

    for test in sorted(tests, key=rank):
        if selection.includes(test):
            add(test, ())
    return list(plan.values())


def deadlines(plan: list[PlannedTest], end: float) -> dict[PlannedTest, float]:
    """When each test must be over.

    Half of the run's time is set aside for the tests in proportion to their limits; the rest is common.
    """
    limits = [test.seconds for test in plan]
    total = sum(limits)
    set_aside = 0.5 * max(0, end - time.monotonic()) / (total or 1)
    return {test: end - set_aside * (total - done) for test, done in zip(plan, accumulate(limits), strict=True)}
