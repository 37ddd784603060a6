"""Grading mutants, with as few tests as will settle whether each one loses points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlgrade import scratch
from mlgrade.authoring.mutants import Mutant
from mlgrade.authoring.variants import copy_solution
from mlgrade.authoring.verify import losses
from mlgrade.course.assignment import Assignment
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.intake.take_in import take_in
from mlgrade.judge.events import Event, Finished
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.pool import GradingPool, default_jobs, warm_grader
from mlgrade.report.text import staff_note
from mlgrade.result import Check, Outcome, Result, Status
from mlgrade.worker.protocol import Observing

_QUICK_SECONDS = 1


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
class MutantResult:
    """`loses` names the first test or rule that cost points. `trouble` says why the mutant got no grade."""

    mutant: Mutant
    loses: str = ""
    crashes: bool = False
    trouble: str = ""
    is_reached: bool = True


def _trace(suite: Suite, solution: Path) -> tuple[Coverage, Result]:
    coverage, submission = Coverage(), take_in(solution, suite.config, suite.recording.stencil)

    def keep(event: Event) -> None:
        if isinstance(event, Finished):
            places = filter(None, (submission.locate(*place) for place in event.run.entered))
            coverage.lines[event.check.name] = {place.code for place in places}

    result = warm_grader(suite).judge(submission, Options(jobs=1, observing=Observing(trace="lines"), on_event=keep))
    coverage.checks = result.checks
    return coverage, result


def _grade_mutant(assignment: Assignment, suite: Suite, mutant: Mutant, rounds: list[Selection]) -> MutantResult:
    with scratch.folder() as folder:
        upload = copy_solution(assignment, folder / "mutant")
        (upload / mutant.file).write_bytes(mutant.applied_to((upload / mutant.file).read_bytes()))
        for selection in rounds:
            result = warm_grader(suite).grade(upload, Options(selection, fail_fast=True, jobs=1))
            if lost := next((check for check in result.checks if check.loses_points), None):
                return MutantResult(mutant, lost.name, lost.outcome is Outcome.CRASHED)
            if result.status is not Status.GRADED:
                notes = (
                    f"{check.name}: {staff_note(check)}" for check in result.checks if check.outcome.is_provisional
                )
                return MutantResult(mutant, trouble=f"{result.status}: {result.refusal or result.error or next(notes)}")
            # A part of a question may lack a call that a rule requires, so only whole questions count.
            if result.deductions and not selection.names:
                return MutantResult(mutant, result.deductions[0].rule)
    return MutantResult(mutant, is_reached=bool(rounds))


def grade_mutants(
    assignment: Assignment, suite: Suite, mutants: Sequence[Mutant], jobs: int = 0
) -> Iterator[MutantResult]:
    with GradingPool(jobs or default_jobs(suite.config)) as pool:
        coverage, reference = pool.submit(_trace, suite, assignment.solution).result()
        if not reference.is_perfect:  # every mutant would seem to be caught
            raise UsageError("\n  ".join(["The reference itself loses points.", *losses(reference)]))
        futures = [pool.submit(_grade_mutant, assignment, suite, mutant, coverage.rounds(mutant)) for mutant in mutants]
        yield from (future.result() for future in futures)
