"""Trying a draft: it is written to a scratch course folder, and some work is graded there in confined workers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from mlgrade import scratch
from mlgrade.authoring.markers import Region
from mlgrade.authoring.stencil import derive_stencil
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.course.suite import Recording, Suite
from mlgrade.errors import UsageError
from mlgrade.files import write_tree
from mlgrade.importing.draft import Draft, Test
from mlgrade.importing.source import Files
from mlgrade.importing.writing import check_name, files_of, name_functions
from mlgrade.intake.members import Refusal
from mlgrade.intake.take_in import take_in
from mlgrade.judge.events import Event, Finished
from mlgrade.judge.imported import ENDED, SESSION
from mlgrade.judge.imported_session import Ended
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.run import Grader
from mlgrade.report.text import printable
from mlgrade.result import Check, Outcome
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.imported.messages import Found, Listing, Verdict
from mlgrade.worker.protocol import Observing


@dataclass
class TrialRun:
    """`steps` are all that the workers did, loading included."""

    checks: dict[Test, Check]
    verdicts: dict[Test, Verdict]
    steps: list[Ended]
    stencil: Files
    answers: list[Region]

    def passes(self, test: Test) -> bool:
        return self.checks[test].outcome is Outcome.PASSED

    def is_better_than(self, other: "TrialRun", test: Test) -> bool:
        """A preview is in no trial of all the tests."""
        if test not in self.checks:
            return not other.passes(test)
        return self.checks[test].score > other.checks[test].score or self.passes(test) > other.passes(test)

    def account_of(self, test: Test) -> str:
        check = self.checks[test]
        words = " ".join([check.staff_note or check.problem, f"({check.location})" if check.location else ""])
        return printable(" ".join(words.split()))

    @property
    def opened(self) -> set[str]:
        return {name for step in self.steps for name in step.verdict.opened}


def try_out(draft: Draft, launcher: Launcher, work: Mapping[str, bytes] | None = None) -> TrialRun:
    """Grades the solution, or else `work`."""
    name_functions(draft)
    finished: dict[str, Finished] = {}

    def keep(event: Event) -> None:
        if isinstance(event, Finished):
            finished[event.check.name] = event

    with scratch.folder() as course:
        write_tree(course, files_of(draft))
        write_tree(course / "work", draft.solution if work is None else work)
        assignment = Assignment.find(draft.name, course)
        (stencil, answers), data = derive_stencil(assignment), open_data(assignment, stand_in=False)
        blank = Recording(fingerprint="", data_checksum="", data_label="", handout_thresholds=True, stencil=stencil)
        try:
            submission = take_in(course / "work", assignment.config, stencil)
        except Refusal as refusal:
            raise UsageError(f"The solution cannot be graded: {refusal}") from None
        options = Options(mode=Mode.RECORD, observing=Observing(trace="suite"), on_event=keep)
        result = Grader(Suite.of(assignment, data, blank), launcher).judge(submission, options)
    if result.error:
        raise UsageError(f"The imported tests cannot be run: {result.error}")
    runs = {test: finished[check_name(test)] for test in draft.tests}
    items = {test: one.run.test.item for test, one in runs.items()}
    session = next(iter(items.values())).config.stash.get(SESSION, None)
    verdicts = {test: item.stash.get(ENDED, Ended()).verdict for test, item in items.items()}
    checks = {test: one.check for test, one in runs.items()}
    return TrialRun(checks, verdicts, session.history if session else [], stencil, answers)


def list_tests(draft: Draft, launcher: Launcher, runner: str, work: Mapping[str, bytes]) -> Listing:
    """Asks the old tool's own library which tests there are."""
    asking = Test(Found(name=runner, title="", file=""), "all", 1, False, {"kind": "list"})
    trial = try_out(replace(draft, tests=[asking], questions={"all": None}, hidden=draft.files), launcher, work)
    verdict = trial.verdicts[asking]
    if verdict.missing_module:
        raise UsageError(
            f"The tests import {verdict.missing_module}, which is neither installed here nor among their files. "
            "Install it, or give it with --solution, and import again."
        )
    if not (trial.passes(asking) and verdict.listing):
        place = verdict.raised.trace.rpartition(" > ")[2] if verdict.raised else ""
        raise UsageError(f"The tests cannot be loaded{place and f' (at {place})'}: {trial.account_of(asking)}")
    return verdict.listing
