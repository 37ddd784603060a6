"""From collected tests to an ordered plan of checks, and each check's share of the time."""

import inspect
import math
import time
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, get_args

import pytest

from mlgrade.course.config import Config, Question
from mlgrade.errors import UsageError
from mlgrade.judge import marks
from mlgrade.result import Check, Visibility
from mlgrade.worker.protocol import Place

_UNSHARED = {"student", "reference", "grade", "data", "seed", "request"}


@dataclass(eq=False)
class Step:
    item: pytest.Function
    check: Check
    question: Question
    seconds: float
    prerequisites: list["Step"] = field(default_factory=list)
    is_wanted: bool = True
    is_done: bool = False
    entered: set[Place] = field(default_factory=set)

    @property
    def test(self) -> Any:
        return self.item.obj


@dataclass(frozen=True)
class Selection:
    """Which tests to report on; their prerequisites run too. An empty field does not narrow it."""

    questions: tuple[str, ...] = ()
    fixtures: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    def includes(self, step: Step) -> bool:
        return (
            (not self.questions or step.question.name in self.questions)
            and (not self.fixtures or any(name in step.item.fixturenames for name in self.fixtures))
            and (not self.names or step.check.name in self.names)
            and step.item.originalname not in self.skipped
        )


def is_points(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _step(item: pytest.Function, suite_folder: Path, config: Config) -> Step:
    file = item.path.relative_to(suite_folder)
    name, test = f"{file.as_posix()}::{item.nodeid.partition('::')[2]}", item.obj
    public = file.parts[0] == "public"
    only = config.autograded[0].name if len(config.autograded) == 1 else None
    try:
        question = config.find_question(marks.read(test, "question") or only or file.stem.removeprefix("test_"))
    except UsageError as error:
        raise UsageError(f"{name}: {error} Name the file test_<question>.py, or use @question.") from None
    weight = marks.read(test, "weight")
    if weight is not None and not is_points(weight):
        raise UsageError(f"{name}: the weight {weight!r} is not a number of points.")
    visibility = marks.read(test, "visibility", "visible" if public else "after_published")
    if visibility not in get_args(Visibility):
        raise UsageError(f"{name}: the visibility {visibility!r} is not one of {get_args(Visibility)}.")
    if marks.read(test, "head_start") and "student" not in item.fixturenames:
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
        number=marks.read(test, "number"),
        tags=[str(tag) for tag in marks.read(test, "tags", ())],
        max_score=weight,
    )
    return Step(item, check, question, marks.read(test, "time_limit", config.limits.test_seconds))


def make_plan(
    items: list[pytest.Function], suite_folder: Path, config: Config, selection: Selection, whole: bool
) -> list[Step]:
    """Public tests first, so that nothing of a hidden one can reach their output; then quick ones first.

    Unless the `whole` suite was collected, a prerequisite that is absent counts as met.
    """
    steps = [_step(item, suite_folder, config) for item in items]
    by_name: dict[str, list[Step]] = {}
    for step in steps:
        by_name.setdefault(step.item.originalname, []).append(step)
    for step in steps:
        step.is_wanted = selection.includes(step)
        for name in marks.read(step.test, "needs", []):
            found = [other for other in by_name.get(name, []) if other.check.public or not step.check.public]
            if whole and not found:
                raise UsageError(f"{step.check.name} needs {name}, but no such test runs before it.")
            step.prerequisites += [other for other in found if other.item.path == step.item.path] or found
    plan: dict[Step, None] = {}

    def add(step: Step, waiting: tuple[Step, ...]) -> None:
        if step in waiting:
            raise UsageError(f"{step.check.name} needs itself, through its prerequisites.")
        if step not in plan:
            for prerequisite in step.prerequisites:
                add(prerequisite, (*waiting, step))
            plan[step] = None

    rubric = {question.name: index for index, question in enumerate(config.questions)}
    for step in sorted(steps, key=lambda step: (not step.check.public, step.seconds, rubric[step.question.name])):
        if step.is_wanted:
            add(step, ())
    return list(plan)


def functions_behind(question: str, plan: list[Step]) -> set[Place]:
    """What ran for a question: in its tests, their prerequisites, and tests that share a fixture with either."""

    def shared(step: Step) -> set[str]:
        indirect = {"workers"} - set(inspect.signature(step.test).parameters)
        return set(step.item.fixturenames) - _UNSHARED - indirect

    steps = [step for step in plan if step.question.name == question]
    for step in steps:  # grows as it goes
        steps += [prerequisite for prerequisite in step.prerequisites if prerequisite not in steps]
    fixtures = set().union(*map(shared, steps))
    return set().union(*(step.entered for step in plan if step in steps or fixtures & shared(step)))


def deadlines(plan: list[Step], end: float) -> dict[Step, float]:
    """When each test must be over.

    Half of the run's time is set aside for the tests in proportion to their limits; the rest is common.
    """
    limits = [step.seconds for step in plan]
    total = sum(limits)
    set_aside = 0.5 * max(0, end - time.monotonic()) / (total or 1)
    return {step: end - set_aside * (total - done) for step, done in zip(plan, accumulate(limits), strict=True)}
