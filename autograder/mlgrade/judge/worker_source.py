"""Getting a worker for a test, and getting another if a top-level statement of the submission kills it."""

import time
from collections.abc import Callable
from pathlib import PurePosixPath

from msgspec.structs import replace

from mlgrade.course.config import Question
from mlgrade.errors import UsageError
from mlgrade.judge.grading import Grading
from mlgrade.judge.loaded import Loaded, LoadedWorkers
from mlgrade.judge.setup import worker_setup
from mlgrade.sandbox.monitor import Allowance, Exceeded
from mlgrade.sandbox.worker import Stopped, Worker
from mlgrade.worker.protocol import (
    Abandoned,
    Event,
    LoadingEnded,
    Raised,
    Reason,
    Returned,
    StatementKey,
    StatementStarted,
)

_MOST_RESTARTS = 30
_REASONS: dict[Exceeded | None, Reason] = {
    None: "crashed",
    Exceeded.PROCESSES: "crashed",
    Exceeded.STATEMENT: "slow",
    Exceeded.MEMORY: "memory",
}
Ask = Callable[[Worker], Returned | Raised]


def chore(name: str, *args: object) -> Ask:
    return lambda worker: worker.call(["chore", name, args])


class WorkerSource:
    """`on_event` gets all that the worker reports, also what it reported while loading for an earlier test."""

    def __init__(
        self,
        grading: Grading,
        loaded: LoadedWorkers,
        question: Question,
        is_public: bool,
        allowance: Callable[[], Allowance],
        seed: int,
        on_event: Callable[[Event], str | None],
    ) -> None:
        self._grading, self._loaded, self._question, self._is_public = grading, loaded, question, is_public
        self._allowance, self._seed, self._on_event = allowance, seed, on_event
        self.worker: Worker | None = None
        self._parent: Loaded | None = None
        self._chores: list[Ask] | None = []  # None once a call has had an effect that cannot be repeated
        self._statement: StatementKey | None = None
        self._seconds_given: dict[StatementKey, float] = {}
        self._load_events: list[Event] | None = None

    @property
    def is_fork(self) -> bool:
        return self._parent is not None

    @property
    def was_loading(self) -> bool:
        return self._statement is not None

    def close(self) -> None:
        if self.worker:
            self.worker.close()
            if self._parent:
                self._loaded.give_back(self._parent, self.worker.left_parent_sound)
        self.worker = self._parent = self._statement = None

    def _hear(self, event: Event) -> str | None:
        loading, limits = self._grading.loading, self._grading.suite.config.limits
        if isinstance(event, StatementStarted) and self.worker:
            allowance = self.worker.monitor.allowance
            # A long test's whole limit could use up the run, and leave a wrong answer without a grade.
            whole = max(limits.test_seconds, min(allowance.seconds, (allowance.deadline - time.monotonic()) / 5))
            seconds = (
                allowance.seconds
                if self._grading.options.observing.debug
                else loading.seconds_for(event.key, event.is_import, whole)
            )
            self._statement, self._seconds_given[event.key] = event.key, seconds
            self.worker.monitor.start_statement(seconds, loading.most_seconds(whole))
            return None
        if isinstance(event, LoadingEnded) and self.worker:
            self._statement = None
            self.worker.monitor.end_loading()
            return None
        if isinstance(event, Abandoned) and event.key in self._seconds_given:
            if event.reason == "slow":
                loading.slow[event.key] = max(loading.slow.get(event.key, 0), self._seconds_given[event.key])
            elif event.reason == "memory":
                loading.fatal[event.key] = "memory"
        if self._load_events is not None:
            self._load_events.append(event)
        return self._on_event(event)

    def _load_once(self) -> tuple[str, ...]:
        config = self._grading.suite.config
        root, files = config.root_of(self._question), map(PurePosixPath, config.files.load_once)
        return tuple(
            ".".join(file.relative_to(root).with_suffix("").parts) for file in files if file.is_relative_to(root)
        )

    def _start_plain(self, seed: int) -> Worker:
        setup = replace(worker_setup(self._grading, self._question), seed=seed)
        self.worker = Worker.start(self._grading.launcher, setup, self._allowance(), self._hear)
        return self.worker

    def _load(self, root: str, modules: tuple[str, ...]) -> Loaded | None:
        events = self._load_events = []
        try:
            reply = chore("load", modules, True)(worker := self._start_plain(self._grading.options.seed))
        finally:
            self._load_events = None
        if not (isinstance(reply, Returned) and reply.value is True):
            self.close()
            return None
        worker.become_parent()
        self.worker = None
        return Loaded((root, modules), worker, events)

    def _start(self, module: str | None, may_fork: bool) -> Worker:
        """A test that begins by using a module can have it loaded already. Suite code may want to act before that."""
        grading, once = self._grading, self._load_once() if not self._chores else ()
        is_reseeded = self._seed != grading.options.seed
        modules = tuple(dict.fromkeys([*once, *([module] if module and not (is_reseeded or self._chores) else [])]))
        layers, root = grading.layers, grading.suite.config.root_of(self._question)
        can_fork = grading.launcher.forks and grading.loading.forks and (layers.seccomp or not layers.user)
        if modules and may_fork and can_fork and not grading.options.observing.debug:
            self._parent = self._loaded.take((root, modules), self._is_public, lambda: self._load(root, modules))
        if self._parent:
            for event in self._parent.events:
                self._on_event(event)
            try:
                worker = self.worker = self._parent.worker.fork(self._question.name, self._allowance(), self._hear)
            except UsageError:
                self._loaded.give_back(self._parent, is_sound=False)
                self._parent = None
                return self._start(module, may_fork=False)
        else:
            worker = self._start_plain(grading.options.seed if once else self._seed)
            for ask in [chore("load", once, False)] if once else self._chores or []:
                ask(worker)
        if once and is_reseeded:
            chore("seed", self._seed)(worker)
        return worker

    def ask(
        self, ask: Ask, module: str | None = None, is_chore: bool = False, may_fork: bool = True
    ) -> Returned | Raised:
        """`module` is the student's module that the request names, if it does."""
        for _ in range(_MOST_RESTARTS):
            try:
                if not self.worker and is_chore:
                    self._start_plain(self._seed)
                reply = ask(self.worker or self._start(module, may_fork))
            except Stopped as stopped:
                if not self._learn_from(stopped) or self._chores is None:
                    raise
                self.close()
            else:
                self._chores = [*self._chores, ask] if is_chore and self._chores is not None else None
                return reply
        raise Stopped(None, "ended again and again as it loaded", None)

    def _learn_from(self, stopped: Stopped) -> bool:
        """Whether a top-level statement is to blame, so that later workers can do without it."""
        key, reason = self._statement, _REASONS.get(stopped.exceeded)
        is_short = self._allowance().memory_mb < self._grading.suite.config.limits.memory_mb
        if not (key and reason) or (reason == "memory" and is_short):
            return False
        reason = self._grading.loading.fatal.setdefault(key, reason)
        if reason == "slow":
            self._grading.loading.slow.setdefault(key, self._seconds_given[key])
        self._on_event(Abandoned(key, reason))
        return True
