"""Grading mutants, with as few tests as will settle whether each one loses points."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from mlgrade.authoring.mutants import Mutant
from mlgrade.authoring.variants import copy_solution
from mlgrade.authoring.verify import losses
from mlgrade.course.assignment import Assignment
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.pool import default_jobs, grade_in_pool, grading_pool
from mlgrade.result import Check, Location, Outcome, Result, Status

_QUICK_SECONDS = 1
_NOT_GRADED = (Outcome.GRADER_ERROR, Outcome.UNFINISHED)


@dataclass
class Coverage:
    """The reference's tests, and the code of the solution's lines that each one runs."""

    checks: list[Check] = field(default_factory=list)
    lines: dict[str, set[str]] = field(default_factory=dict)

    def _reaches(self, check: Check, mutant: Mutant) -> bool:
        codes = tuple(self.lines[check.name])  # cut short where a line is very long
        return any(line.startswith(codes) for line in mutant.statement)

    def rounds(self, mutant: Mutant) -> list[Selection]:
        """The quick tests that run the faulty statement; then the whole of each question that may depend on it."""
        reaching = [check for check in self.checks if self._reaches(check, mutant)]
        quick = tuple(check.name for check in reaching if check.seconds < _QUICK_SECONDS)
        # A question that runs no line itself reads the source, or lives on another's shared fixture.
        running = {check.question for check in self.checks if self.lines[check.name]}
        questions = {check.question for check in reaching} | ({check.question for check in self.checks} - running)
        rest = {check.name for check in self.checks if check.question in questions} - set(quick)
        first = [Selection(names=quick)] if quick and rest else []
        return first + ([Selection(tuple(questions))] if questions else [])


@dataclass(frozen=True)
class Fate:
    """`loses` names the first test or rule that cost points. `trouble` says why the mutant got no grade."""

    mutant: Mutant
    loses: str = ""
    crashes: bool = False
    trouble: str = ""
    is_reached: bool = True


def _trace(suite: Suite, solution: Path) -> tuple[Coverage, Result]:
    coverage, running = Coverage(), set[str]()

    def on_start(check: Check, *_: object) -> None:
        nonlocal running
        running = coverage.lines[check.name] = set()

    def on_line(location: Location) -> None:
        running.add(location.code)

    result = grade_in_pool(suite, solution, Options(jobs=1, on_start=on_start, on_line=on_line))
    coverage.checks = result.checks
    return coverage, result


def _grade_until_loss(suite: Suite, upload: Path, selection: Selection) -> tuple[Result, Check | None]:
    lost: list[Check] = []

    def on_check(check: Check) -> None:
        if check.score < (check.max_score or 0) and check.outcome not in _NOT_GRADED:
            lost.append(check)

    def on_start(*_: object) -> None:
        if lost:
            pytest.exit("a point is lost", pytest.ExitCode.TESTS_FAILED)

    result = grade_in_pool(suite, upload, Options(selection, jobs=1, on_start=on_start, on_check=on_check))
    return result, next(iter(lost), None)


def _fate(assignment: Assignment, suite: Suite, mutant: Mutant, rounds: list[Selection]) -> Fate:
    with tempfile.TemporaryDirectory() as scratch:
        upload = copy_solution(assignment, Path(scratch, "mutant"))
        (upload / mutant.file).write_bytes(mutant.applied_to((upload / mutant.file).read_bytes()))
        for selection in rounds:
            result, lost = _grade_until_loss(suite, upload, selection)
            if lost:
                return Fate(mutant, lost.name, lost.outcome is Outcome.CRASHED)
            if result.status is not Status.GRADED:
                notes = (f"{check.name}: {check.staff_note}" for check in result.checks if check.outcome in _NOT_GRADED)
                return Fate(mutant, trouble=f"{result.status}: {result.refusal or result.error or next(notes)}")
            # A part of a question may lack a call that a rule requires, so only whole questions count.
            if result.deductions and not selection.names:
                return Fate(mutant, result.deductions[0].rule)
    return Fate(mutant, is_reached=bool(rounds))


def grade_mutants(assignment: Assignment, suite: Suite, mutants: Sequence[Mutant], jobs: int = 0) -> Iterator[Fate]:
    with grading_pool(jobs or default_jobs(suite.config)) as pool:
        coverage, reference = pool.submit(_trace, suite, assignment.solution).result()
        if not reference.is_perfect:  # every mutant would seem to be caught
            raise UsageError("\n  ".join(["The reference itself loses points.", *losses(reference)]))
        futures = [pool.submit(_fate, assignment, suite, mutant, coverage.rounds(mutant)) for mutant in mutants]
        yield from (future.result() for future in futures)
