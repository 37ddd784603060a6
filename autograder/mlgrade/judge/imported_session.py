"""Taking a worker through the steps of imported tests, each under its own limits."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import msgspec

from mlgrade.course.config import read_toml
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.files import read_tree
from mlgrade.judge import decorators
from mlgrade.judge.explain import explain_stop, out_of_time
from mlgrade.judge.imported_steps import Imported, as_in_nbgrader, as_in_otter, in_a_module
from mlgrade.judge.plan import PlannedTest
from mlgrade.judge.workers import Workers
from mlgrade.result import Outcome
from mlgrade.sandbox.monitor import Exceeded
from mlgrade.sandbox.worker import Stopped, Worker
from mlgrade.worker.imported import session as in_worker
from mlgrade.worker.imported.messages import IMPORTED, NEXT_STEP, SETTINGS, Settings, Step, Verdict
from mlgrade.worker.protocol import Place

# The folders of imported/. A hidden file replaces the public one of its name.
PUBLIC, SHARED, HIDDEN = "public", "shared", "hidden"


@dataclass
class Ended:
    """`failure` is there if the step took its worker with it."""

    verdict: Verdict = field(default_factory=Verdict)
    failure: Failure | None = None
    printed: str = ""
    seconds: float = 0  # by the clock
    time_share: float = 0

    @property
    def is_sound(self) -> bool:
        return not self.failure and self.verdict.ending == "passed"


def imported_of(test: PlannedTest) -> Imported:
    found: Imported = decorators.read(test.function, "imported")
    return found


class Session:
    """The imported tests of one pass over a suite. Public ones get a worker that never has a hidden one's text."""

    def __init__(self, workers: Workers, tests: Sequence[PlannedTest]) -> None:
        self._workers, self._grading = workers, workers.context[0]
        self._folder = self._grading.suite.folder / IMPORTED
        self.settings: Settings = read_toml(self._folder / SETTINGS, Settings)
        self._tests = sorted(tests, key=lambda test: (imported_of(test).order, not test.blank.public))
        self._stack = ExitStack()
        self._worker: Worker | None = None
        self._purpose: object = None
        self._steps: dict[str, list[Step]] = {}  # by file
        self._test_of: dict[Step, PlannedTest] = {}
        self._taken: set[Step] = set()  # by the worker that is alive
        self._ended: dict[Step, Ended] = {}
        self._fatal: dict[Step, Ended] = {}
        self._entered: set[Place] = set()
        self.history: list[Ended] = []  # of the steps that were taken

    def close(self) -> None:
        self._stack.close()
        self._worker, self._taken = None, set()

    def ending_of(self, test: PlannedTest) -> Ended:
        run, imported = self._workers.context[1], imported_of(test)
        # A worker watches for the rules of one question.
        has_rules = any(test.question.name in rule.questions for rule in self._grading.suite.config.rules)
        purpose = test.blank.public, imported.notebook, has_rules and test.question.name
        if purpose != self._purpose:
            self.close()
            self._purpose, self._steps, self._ended, self._entered = purpose, {}, {}, set()
        steps = self._steps.get(imported.file) or self._steps.setdefault(imported.file, self._steps_for(test))
        if imported.step not in steps:
            raise UsageError(f"{test.name} shares its `order` with another imported test.")
        try:
            while imported.step not in self._ended:
                all(self._take(step, test) for step in steps[: steps.index(imported.step) + 1])
        finally:
            run.last_call = run.last_worker = None
        self._entered |= run.entered  # a worker reports each line once, and a test may depend on all before it
        run.entered |= self._entered
        return self._ended[imported.step]

    def _steps_for(self, test: PlannedTest) -> list[Step]:
        file, notebook = imported_of(test).file, imported_of(test).notebook
        is_one_run = self.settings.files_share_state and not notebook
        others = (one for one in self._tests if is_one_run or imported_of(one).file == file)
        # Where a public test is the visible part of a hidden one, they have the same `order`.
        chosen = {imported_of(one).order: one for one in others if one.blank.public or not test.blank.public}
        self._test_of.update({imported_of(one).step: one for one in chosen.values()})
        tests, submission = [imported_of(one) for one in chosen.values()], self._grading.submission
        if not notebook:
            return in_a_module(tests, self.settings.tool)
        cells = submission.notebooks[str(PurePosixPath(notebook).with_suffix(".py"))].cells
        if self.settings.tool == "nbgrader":
            return as_in_nbgrader(tests, cells, self._grading.suite.recording.stencil[notebook])
        return as_in_otter(tests, cells)

    def _start(self, test: PlannedTest) -> Worker:
        submission, listed = self._grading.submission, tuple(self._grading.suite.config.files.all)
        # No test is known to use a shared file, so a student's own file of that name comes first.
        files = {name: text for name, text in read_tree(self._folder / SHARED).items() if name not in submission.files}
        for folder in [PUBLIC] if test.blank.public else [PUBLIC, HIDDEN]:
            files |= read_tree(self._folder / folder)
        handed_in = (
            *(name for name in submission.files if name not in submission.absent),
            *submission.answers.contents,
        )
        self._student = self._stack.enter_context(self._workers.start())
        self._student.write_files({})  # so that the worker starts with nothing loaded
        self._student.run(in_worker.start, msgspec.json.encode(self.settings), tuple(files.items()), listed, handed_in)
        worker = self._workers.context[1].last_worker
        assert worker
        return worker

    def _obstacle(self, step: Step) -> Ended | None:
        """How a step ends without being taken: it was fatal before, or its file or class cannot be set up."""
        if test := self._test_of.get(step):
            preparation = imported_of(test).preparation(self.settings.tool)
            prepared = self._fatal.get(preparation) or self._ended.get(preparation)
            if prepared and not prepared.is_sound:
                return prepared
        return self._fatal.get(step)

    def _take(self, step: Step, asking: PlannedTest) -> bool:
        """False if the worker is gone, so that the steps before must be taken again."""
        if step in self._taken:
            return True
        if obstacle := self._obstacle(step):
            self._ended.setdefault(step, obstacle)
            return True
        known = len(self._grading.loading.fatal)
        ended = self._attempt(step, asking)
        if not (ended.failure or (ended.verdict.raised and ended.verdict.raised.family == "MemoryError")):
            self._taken.add(step)
            self._ended.setdefault(step, ended)
            return True
        self.close()
        if ended.failure and ended.failure.outcome.is_provisional:
            raise ended.failure
        if len(self._grading.loading.fatal) == known:  # or else a top-level statement did it, and is now left out
            self._fatal[step] = ended
            self._ended.setdefault(step, ended)
        return False

    def _attempt(self, step: Step, asking: PlannedTest) -> Ended:
        run, test = self._workers.context[1], self._test_of.get(step, asking)
        if time.monotonic() > run.deadline:
            raise out_of_time()
        worker = self._worker = self._worker or self._start(asking)
        seconds = run.seconds if self._grading.options.observing.debug else test.seconds
        allowance, ended = replace(worker.monitor.allowance, seconds=seconds, deadline=run.deadline), Ended()
        worker.monitor.renew(allowance)
        started = time.monotonic()
        try:
            reply = self._student.run(in_worker.take, msgspec.json.encode(step), test.question == asking.question)
            ended.verdict = msgspec.convert(reply, Verdict)
        except msgspec.ValidationError:
            ended.failure = Failure("Your code disturbed the program that runs the tests.", outcome=Outcome.CRASHED)
        except Failure as failure:
            is_slow = worker.monitor.exceeded is Exceeded.TIME
            slow = explain_stop(Stopped(Exceeded.TIME, "", None), failure.location, allowance)
            ended.failure, failure.call, failure.output = slow if is_slow else failure, "", ""
        ended.printed, ended.time_share = worker.output.rpartition(NEXT_STEP)[2], worker.monitor.seconds / seconds
        worker.monitor.allowance = replace(allowance, seconds=math.inf, deadline=math.inf)  # until the next step
        ended.seconds = time.monotonic() - started
        self.history.append(ended)
        if ended.verdict.runs_unseen and self._grading.options.observing.trace:
            files = self._grading.submission.files
            lines = ((name, files[name].count(b"\n") + 1) for name in self._grading.submission.own)
            run.entered.update((name, line + 1) for name, count in lines for line in range(count))
        return ended
