"""The pytest plugin: it gives tests their fixtures, and notes how each one ends."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterator
from functools import cache, partial, wraps
from types import ModuleType
from typing import Any

import pytest

from mlgrade.course.data import read_dataset
from mlgrade.errors import UsageError
from mlgrade.judge import decorators
from mlgrade.judge.changes import Changes
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.events import Finished, Started
from mlgrade.judge.explain import out_of_time
from mlgrade.judge.grade import Grade
from mlgrade.judge.grading import Grading
from mlgrade.judge.handed_in import HandedIn
from mlgrade.judge.head_start import HeadStart, started_early
from mlgrade.judge.options import Mode
from mlgrade.judge.plan import PlannedTest, deadlines, make_plan
from mlgrade.judge.reference import Replay, replaying
from mlgrade.judge.student import Student
from mlgrade.judge.summary import summarise
from mlgrade.judge.verdict import check_of, is_left_out
from mlgrade.judge.workers import Capacity, Workers
from mlgrade.report.text import check_lines
from mlgrade.result import Check, Outcome, Result

_FOREVER = 1e6
_MET = (Outcome.PASSED, Outcome.PARTIAL)
_CAPTURING = {"capsys", "capsysbinary", "capfd", "capfdbinary"}
_RUN = pytest.StashKey[CheckRun]()
_HEAD_START = pytest.StashKey[HeadStart]()


class Judge:
    def __init__(self, grading: Grading) -> None:
        self._grading, self._suite, self._options = grading, grading.suite, grading.options
        self._capacity = Capacity(grading)
        self._workers = Workers(grading, self._capacity, lambda: self._runs[-1])
        seconds = _FOREVER if self._options.observing.debug else self._suite.config.limits.total_seconds
        self._end = self._options.deadline or time.monotonic() + seconds
        self._data = cache(lambda: read_dataset(self._suite.dataset)["load"](self._suite.data_folder))
        self._data_lock = threading.Lock()
        self._plan: dict[pytest.Item, PlannedTest] = {}
        self._deadlines: dict[PlannedTest, float] = {}
        self._runs: list[CheckRun] = []
        self._fixture_makers: dict[str, CheckRun] = {}
        self.finished: dict[PlannedTest, Finished] = {}
        self.errors: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        """pytest does not take methods as fixtures that outlive a test."""
        lasting = ModuleType("mlgrade_fixtures")
        makers = {
            "workers": lambda: self._workers,
            "seed": lambda: self._options.seed,
            "data": lambda: self._load_data(),
        }
        vars(lasting).update({name: pytest.fixture(make, scope="session", name=name) for name, make in makers.items()})
        config.pluginmanager.register(lasting)

    @pytest.fixture
    def student(self, request: pytest.FixtureRequest) -> Iterator[Student]:
        run, early = request.node.stash[_RUN], request.node.stash.get(_HEAD_START, None)
        with contextlib.nullcontext(early.student) if early else self._workers.start() as student:
            if decorators.read(run.test.function, "head_start"):  # before any other fixture can call this worker
                run.prepared = early.value.result() if early else self._prepare(run.test, student)
            yield student

    @pytest.fixture
    def prepared(self, request: pytest.FixtureRequest, student: Student) -> Any:
        run = request.node.stash[_RUN]
        if not decorators.read(run.test.function, "head_start"):
            raise UsageError("The `prepared` fixture is for tests with @head_start.")
        return run.prepared

    @pytest.fixture
    def reference(self, request: pytest.FixtureRequest) -> Iterator[Student]:
        run = request.node.stash[_RUN]
        suite, modules = self._suite, self._suite.config.modules_of(run.test.question)
        outputs = suite.recording.outputs.get(run.test.name, [])
        if self._options.mode is Mode.RECORD:
            aside = self._new_run(run.test)  # these calls are not the student's
            with Workers(self._grading, self._capacity, lambda: aside)._connect() as live:
                yield Student(Replay(run.reference_outputs, run, suite.folder, live.transmit).send, modules)
        elif suite.recording.format == 1:
            yield replaying(outputs, modules)
        else:
            yield Student(Replay(outputs, run, suite.folder).send, modules)

    @pytest.fixture
    def handed_in(self, request: pytest.FixtureRequest) -> HandedIn:
        return HandedIn(self._grading.submission.answers, request.node.stash[_RUN].files_read)

    @pytest.fixture
    def grade(self, request: pytest.FixtureRequest) -> Grade:
        return request.node.stash[_RUN].grade  # type: ignore[no-any-return]

    def _load_data(self) -> Any:
        with self._data_lock:  # head starts ask for it at the same time
            return self._data()

    def _prepare(self, test: PlannedTest, student: Student) -> Any:
        work = decorators.read(test.function, "head_start")
        return work(student, self._load_data() if self._suite.dataset.exists() else None)

    def _new_run(self, test: PlannedTest) -> CheckRun:
        recording, mode = self._suite.recording, self._options.mode
        grade = Grade(
            recording.baselines.get(test.name, {}),
            derive=not recording.handout_thresholds,
            recording=mode is Mode.RECORD,
            calibrating=mode is Mode.CALIBRATE,
            rules=[rule.name for rule in self._suite.config.rules],
            pays_for=partial(self._pays_for, test),
        )
        return CheckRun(test, _FOREVER if self._options.observing.debug else test.seconds, self._deadlines[test], grade)

    def _pays_for(self, test: PlannedTest, slip: str) -> bool:
        key = test.question.name, decorators.read(test.function, "about", ""), slip
        return self._grading.slip_payers.setdefault(key, test.name) == test.name

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.errors.append(f"{report.nodeid} cannot be loaded: {report.longreprtext[-1500:]}")

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        is_whole = self._options.mode is not Mode.PLAIN_PYTEST
        try:
            plan = make_plan(items, self._suite.folder, self._suite.config, self._options.selection, is_whole)
        except UsageError as error:
            self.errors.append(str(error))
            plan = []
        self._plan.update({test.item: test for test in plan})
        self._deadlines.update(deadlines(plan, self._end))
        items[:] = self._plan

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """The last tests get the spare cores, since they would otherwise wait longest."""
        with contextlib.ExitStack() as stack:
            for test in [] if session.config.option.collectonly else reversed(self._plan.values()):
                if decorators.read(test.function, "head_start") and self._capacity.side_by_side > 1:
                    work = partial(self._prepare, test)
                    early = started_early(self._grading, self._capacity, self._new_run(test), work)
                    test.item.stash[_HEAD_START] = stack.enter_context(early)
            return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self._capacity.loaded.close()

    def _obstacle(self, test: PlannedTest) -> Check | None:
        done = (self.finished[one] for one in test.prerequisites if one in self.finished)
        return next((one.run.blocked_by or one.check for one in done if one.check.outcome not in _MET), None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        test, early = self._plan[item], item.stash.get(_HEAD_START, None)
        obstacle = self._obstacle(test)
        run = item.stash[_RUN] = early.run if early and not obstacle else self._new_run(test)
        run.blocked_by, run.started = obstacle, time.monotonic()
        self._runs.append(run)
        self._options.on_event(Started(run, len(self._runs), len(self._plan)))
        with contextlib.closing(early) if early else contextlib.nullcontext():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if item.stash[_RUN].blocked_by:
            pytest.fail("blocked", pytrace=False)
        with self._alarm(item.stash[_RUN]):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, object, object]:
        run = self._runs[-1]
        if fixturedef.scope == "function" or "workers" not in run.test.item.fixturenames:
            return (yield)
        self._fixture_makers[fixturedef.argname], tests_own, run.changes = run, run.changes, Changes()
        try:
            return (yield)
        finally:
            run.changes = tests_own  # what a shared fixture has made stays as it is

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Function) -> Generator[None, None, None]:
        run, function = item.stash[_RUN], item.obj

        @wraps(function)
        def keeping_its_value(**fixtures: Any) -> None:
            run.returned = function(**fixtures)

        item.obj, run.is_in_body = keeping_its_value, True
        captures = not _CAPTURING.isdisjoint(item.fixturenames)
        try:
            with self._alarm(run), contextlib.redirect_stdout(sys.stdout if captures else run.printed):
                return (yield)
        except pytest.exit.Exception as error:
            raise UsageError(f"A test must not end the run: {error}") from None
        finally:
            item.obj, run.is_in_body = function, False

    @contextlib.contextmanager
    def _alarm(self, run: CheckRun) -> Iterator[None]:
        """Workers are stopped by their monitors; this is for a test that itself runs past its time."""
        if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
            yield
            return

        def ring(*_: object) -> None:
            run.trouble = out_of_time()
            raise run.trouble

        if (seconds_left := run.deadline - time.monotonic()) <= 0 or self._options.is_cancelled():
            ring()
        before = signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, seconds_left + 1.5)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> pytest.TestReport:
        run, error = item.stash[_RUN], call.excinfo.value if call.excinfo else None
        text: Any = None
        if run.test not in self.finished:
            run.error = run.error or error
            if not run.is_in_body and (error or call.when == "call"):  # a subtest reports from within the body
                check = self._finish(run)
                text = None if check.outcome is Outcome.PASSED else "\n".join(check_lines(check))
        elif error:
            self.errors.append(f"Cleaning up after {run.test.name} failed: {error!r}")
        outcome: Any = "failed" if text else "passed"
        phase: Any = call.when
        if error and is_left_out(run):
            outcome, text = "skipped", (str(item.path), 0, str(error))
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, text, phase, duration=call.duration)

    def _finish(self, run: CheckRun) -> Check:
        test, run.ended = run.test, time.monotonic()
        run.changes.undo()
        run.set_score = decorators.take(test.function, "score")
        run.leaderboard_value = decorators.take(test.function, "leaderboard_value")
        run.shared_fixtures = self._fixture_makers.keys() & set(test.item.fixturenames) - {"workers", "data", "seed"}
        sources = [maker for name, maker in self._fixture_makers.items() if name in run.shared_fixtures]
        check = check_of(run, sources, self._grading)
        self.finished[test] = finished = Finished(run, check)
        self._options.on_event(finished)
        if self._options.fail_fast and test.is_wanted and check.loses_points:
            test.item.session.shouldfail = "a point is lost"
        return check

    def result(self) -> Result:
        return summarise(self._grading, list(self.finished.values()), self.errors)

    @property
    def is_complete(self) -> bool:
        return len(self.finished) == len(self._plan)
