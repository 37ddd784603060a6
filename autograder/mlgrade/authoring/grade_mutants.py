"""Grading mutants, on the questions that each one can affect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlgrade import scratch
from mlgrade.authoring.harshness import Loss, loss_of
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


@dataclass
class Coverage:
    """The reference's tests, and the code of the solution's lines that each one or its prerequisites run."""

    checks: list[Check] = field(default_factory=list)
    lines: dict[str, set[str]] = field(default_factory=dict)

    def _reaches(self, check: Check, mutant: Mutant) -> bool:
        codes = tuple(self.lines[check.name])  # cut short where a line is very long
        return any(line.startswith(codes) for line in mutant.statement)

    def questions(self, mutant: Mutant) -> tuple[str, ...]:
        """Those whose score may depend on the faulty statement."""
        reaching = {check.question for check in self.checks if self._reaches(check, mutant)}
        # A question that runs no line itself reads the source, or lives on another's shared fixture.
        running = {check.question for check in self.checks if self.lines[check.name]}
        return tuple(sorted(reaching | ({check.question for check in self.checks} - running)))


@dataclass(frozen=True)
class MutantResult:
    """`loses` names the first test or rule that cost points. `trouble` says why the mutant got no grade."""

    mutant: Mutant
    loses: str = ""
    crashes: bool = False
    trouble: str = ""
    is_reached: bool = True
    loss: Loss | None = None


def _trace(suite: Suite, solution: Path) -> tuple[Coverage, Result]:
    coverage, submission = Coverage(), take_in(solution, suite.config, suite.recording.stencil)

    def keep(event: Event) -> None:
        if isinstance(event, Finished):
            places = filter(None, (submission.locate(*place) for place in event.run.entered))
            needed = (coverage.lines[test.name] for test in event.run.test.prerequisites)
            coverage.lines[event.check.name] = {place.code for place in places}.union(*needed)

    result = warm_grader(suite).judge(submission, Options(jobs=1, observing=Observing(trace="lines"), on_event=keep))
    coverage.checks = result.checks
    return coverage, result


def _grade_mutant(assignment: Assignment, suite: Suite, mutant: Mutant, coverage: Coverage) -> MutantResult:
    if not (questions := coverage.questions(mutant)):
        return MutantResult(mutant, is_reached=False)
    with scratch.folder() as folder:
        upload = copy_solution(assignment, folder / "mutant")
        (upload / mutant.file).write_bytes(mutant.applied_to((upload / mutant.file).read_bytes()))
        result = warm_grader(suite).grade(upload, Options(Selection(questions), jobs=1))
    if result.status is not Status.GRADED:
        notes = (f"{check.name}: {staff_note(check)}" for check in result.checks if check.outcome.is_provisional)
        return MutantResult(mutant, trouble=f"{result.status}: {result.refusal or result.error or next(notes)}")
    loss = loss_of(result, {check.name for check in coverage.checks if check.measurements})
    lost = [check for check in result.checks if check.loses_points and not check.blocked_by]
    names = [*(check.name for check in lost), *(deduction.rule for deduction in result.deductions), ""]
    return MutantResult(mutant, names[0], any(check.outcome is Outcome.CRASHED for check in lost), loss=loss)


def grade_mutants(
    assignment: Assignment, suite: Suite, mutants: Sequence[Mutant], jobs: int = 0
) -> Iterator[MutantResult]:
    with GradingPool(jobs or default_jobs(suite.config)) as pool:
        coverage, reference = pool.submit(_trace, suite, assignment.solution).result()
        if not reference.is_perfect:  # every mutant would seem to be caught
            raise UsageError("\n  ".join(["The reference itself loses points.", *losses(reference)]))
        futures = [pool.submit(_grade_mutant, assignment, suite, mutant, coverage) for mutant in mutants]
        yield from (future.result() for future in futures)
