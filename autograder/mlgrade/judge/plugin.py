"""The pytest plugin: it gives tests their fixtures and turns what they do into a result."""

import contextlib
import io
import math
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterator
from functools import cache, partial
from typing import Any

import pytest

from mlgrade.course.data import read_dataset
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.intake.source import find_definition
from mlgrade.intake.submission import Submission
from mlgrade.judge import marks
from mlgrade.judge.explain import out_of_time
from mlgrade.judge.grade import Grade
from mlgrade.judge.head_start import HeadStart, started_early
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Step, deadlines, functions_behind, make_plan
from mlgrade.judge.reference import replaying
from mlgrade.judge.rules import Referee
from mlgrade.judge.student import Student
from mlgrade.judge.verdict import as_failure, decide, plain_number
from mlgrade.judge.workers import Turn, Workers
from mlgrade.report.text import check_lines
from mlgrade.result import Check, LeaderboardEntry, Outcome, Result
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.protocol import Layers

_FOREVER = 1e6
_MET = (Outcome.PASSED, Outcome.PARTIAL, Outcome.RULE_BROKEN)
_NOT_THEIR_DOING = (Outcome.GRADER_ERROR, Outcome.UNFINISHED)


class Judge:
    def __init__(
        self, suite: Suite, submission: Submission, launcher: Launcher, layers: Layers, options: Options
    ) -> None:
        self._suite, self._submission, self._options = suite, submission, options
        self._workers = Workers(suite, submission, launcher, layers, options)
        self._referee = Referee(suite.config, submission)
        seconds = _FOREVER if options.aids.debug else suite.config.limits.total_seconds
        self._deadline = options.deadline or time.monotonic() + seconds
        self._steps: dict[pytest.Item, Step] = {}
        self._data = cache(lambda: read_dataset(suite.dataset)["load"](suite.data_folder))
        self._data_lock = threading.Lock()
        self._head_starts: dict[Step, HeadStart] = {}
        self._leaderboard: list[LeaderboardEntry] = []
        self.errors: list[str] = []

    @pytest.fixture(scope="session")
    def workers(self) -> Workers:
        return self._workers

    @pytest.fixture(scope="session")
    def seed(self) -> int:
        return self._options.seed

    @pytest.fixture(scope="session")
    def data(self) -> Any:
        return self._load_data()

    @pytest.fixture
    def student(self) -> Iterator[Student]:
        with contextlib.nullcontext(self._early.student) if self._early else self._workers.start() as student:
            if marks.read(self._step.test, "head_start"):  # before any other fixture can call this worker
                self._prepared = self._early.value.result() if self._early else self._prepare(self._step, student)
            yield student

    @pytest.fixture
    def prepared(self, student: Student) -> Any:
        if not marks.read(self._step.test, "head_start"):
            raise UsageError("The `prepared` fixture is for tests with @head_start.")
        return self._prepared

    @pytest.fixture
    def reference(self) -> Iterator[Student]:
        outputs = self._suite.recording.outputs.setdefault(self._step.check.name, [])
        with self._workers.start() as live:
            yield replaying(outputs, live if self._options.recording else None)

    @pytest.fixture
    def grade(self) -> Grade:
        return self._grade

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.errors.append(f"{report.nodeid} cannot be loaded: {report.longreprtext[-1500:]}")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        suite, options = self._suite, self._options
        try:
            plan = make_plan(items, suite.folder, suite.config, options.selection, options.whole_suite)
        except UsageError as error:
            self.errors.append(str(error))
            plan = []
        self._steps = {step.item: step for step in plan}
        self._deadlines = deadlines(plan, self._deadline)
        items[:] = self._steps

    def _load_data(self) -> Any:
        with self._data_lock:  # head starts ask for it at the same time
            return self._data()

    def _turn(self, step: Step) -> Turn:
        return Turn(step.question, _FOREVER if self._options.aids.debug else step.seconds, self._deadlines[step])

    def _prepare(self, step: Step, student: Student) -> Any:
        return marks.read(step.test, "head_start")(student, self._load_data() if self._suite.dataset.exists() else None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """The last tests get the spare cores, since they would otherwise wait longest."""
        with contextlib.ExitStack() as stack:
            for step in [] if session.config.option.collectonly else reversed(self._steps.values()):
                if marks.read(step.test, "head_start") and self._workers.room > 1:
                    early = started_early(self._workers, self._turn(step), partial(self._prepare, step))
                    self._head_starts[step] = stack.enter_context(early)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._step = step = self._steps[item]
        head_start = self._head_starts.get(step)
        self._early = None if self._obstacle(step) else head_start
        self._workers.turn = turn = self._early.workers.turn if self._early else self._turn(step)
        recording = self._suite.recording
        baselines = recording.baselines.setdefault(step.check.name, {})
        derive = not recording.handout_thresholds
        self._grade = Grade(baselines, derive, self._options.recording, self._options.calibrating)
        self._printed, self._started = io.StringIO(), time.monotonic()
        place = f"{sum(other.is_done for other in self._steps.values()) + 1}/{len(self._steps)}"
        self._options.on_start(step.check, place, lambda: turn.output if step.check.public else "")
        with contextlib.closing(head_start) if head_start else contextlib.nullcontext():
            return (yield)

    def _obstacle(self, step: Step) -> Check | None:
        return next((one.check for one in step.prerequisites if one.is_done and one.check.outcome not in _MET), None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        if obstacle := self._obstacle(self._step):
            raise self._blocked(obstacle)
        with self._alarm():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        with self._alarm(), contextlib.redirect_stdout(self._printed):
            return (yield)

    def _blocked(self, cause: Check) -> Failure:
        self._step.check.blocked_by = cause.blocked_by or cause.title
        if cause.outcome in _NOT_THEIR_DOING:
            return Failure(f'Not run, because "{self._step.check.blocked_by}" was not graded.', outcome=cause.outcome)
        return Failure(f'Not run: fix "{self._step.check.blocked_by}" first.', outcome=Outcome.BLOCKED)

    @contextlib.contextmanager
    def _alarm(self) -> Iterator[None]:
        """Workers are stopped by their monitors; this is for a test that itself runs past its time."""
        if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
            yield
            return

        def ring(*_: object) -> None:
            raise out_of_time()

        if self._workers.seconds_left <= 0 or self._options.is_cancelled():
            ring()
        before = signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, self._workers.seconds_left + 1.5)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        step, error = self._step, call.excinfo.value if call.excinfo else None
        text = None
        if not step.is_done and (error or call.when == "call"):
            self._finish(step, error)
            text = None if step.check.outcome is Outcome.PASSED else "\n".join(check_lines(step.check))
        elif error:
            self.errors.append(f"Cleaning up after {step.check.name} failed: {error!r}")
        outcome: Any = "failed" if text else "passed"
        phase: Any = call.when
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, text, phase, duration=call.duration)

    def _finish(self, step: Step, error: BaseException | None) -> None:
        turn, check = self._workers.turn, step.check
        step.is_done, step.entered = True, turn.entered
        self._workers.habits |= self._early.workers.habits if self._early else {}
        for png in turn.figures:
            self._grade.show_image("Your figure", png)
        if isinstance(error, pytest.skip.Exception) and not check.max_score:
            step.is_wanted, error = False, None
        try:
            broken = self._referee.review(step, turn, self._grade)
        except UsageError as fault:
            error, broken = fault, None
        decide(step, turn, self._grade, as_failure(error, turn) if error else None, self._printed.getvalue())
        if broken and check.outcome is Outcome.PASSED:
            check.outcome, check.problem, check.location = Outcome.RULE_BROKEN, broken.reason, broken.location
        self._point_at_definition(step, turn)
        check.seconds = round(time.monotonic() - self._started, 3)
        if column := marks.read(step.test, "leaderboard_column"):
            value = plain_number(marks.take(step.test, "leaderboard_value"))
            is_valid = isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value))
            order = marks.read(step.test, "leaderboard_sort_order")
            self._leaderboard.append(LeaderboardEntry(column, value if is_valid else None, order))
            step.is_wanted = check.outcome is Outcome.GRADER_ERROR
        if step.is_wanted:
            self._options.on_check(check)

    def _point_at_definition(self, step: Step, turn: Turn) -> None:
        check = step.check
        if (
            check.outcome in (Outcome.PASSED, Outcome.GRADER_ERROR)
            or check.blocked_by
            or marks.read(step.test, "hide_errors")
        ):
            return
        subject = marks.read(step.test, "about") or (turn.last_call.name if turn.last_call else "")
        root = self._suite.config.root_of(step.question)
        check.location = check.location or find_definition(self._submission.files, root, subject)
        check.call = check.call or subject

    def result(self) -> Result:
        """Call once, when the run is over."""
        config, submission = self._suite.config, self._submission
        self._referee.close([step for step in self._steps.values() if step.is_wanted])
        order = {question.name: index for index, question in enumerate(config.questions)}
        steps = sorted(
            (step for step in self._steps.values() if step.is_wanted),
            key=lambda step: (order[step.question.name], not step.check.public, step.item.location[:2]),
        )
        graded = {step.question.name for step in steps}
        for question in graded if self._options.aids.trace else ():
            self._options.on_trace(question, functions_behind(question, list(self._steps.values())))
        return Result(
            assignment=config.title,
            data=self._suite.recording.data_label,
            parts=config.rubric,
            checks=[step.check for step in steps],
            deductions=[lost for lost in submission.deductions if lost.question in (None, *graded)],
            notes=[*submission.notes, *self._workers.habits],
            todos=submission.todos,
            leaderboard=self._leaderboard,
            error="\n".join(self.errors),
        )
