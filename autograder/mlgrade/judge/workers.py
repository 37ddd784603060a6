"""Starting workers for the test that is running, and keeping what they report."""

import copy
import marshal
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

from mlgrade import wire
from mlgrade.course.config import Question, Rule
from mlgrade.course.suite import PROBES, Suite
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.intake.source import locate
from mlgrade.intake.submission import Submission
from mlgrade.judge.explain import explain_error, explain_habit, explain_stop, out_of_time
from mlgrade.judge.options import Options
from mlgrade.judge.student import Call, Handle, Student, token_of
from mlgrade.result import Location, Note
from mlgrade.sandbox import machine
from mlgrade.sandbox.launcher import Launcher
from mlgrade.sandbox.monitor import Allowance, Exceeded
from mlgrade.sandbox.worker import Stopped, Worker
from mlgrade.worker.protocol import (
    Aids,
    Entered,
    Event,
    FigureShown,
    HabitSeen,
    Layers,
    Place,
    Prompt,
    Raised,
    RuleSeen,
    Setup,
)

Item = TypeVar("Item")
Value = TypeVar("Value")
_MAX_HABITS, _MAX_FIGURES = 12, 6
_SUITE_FAULTS = ("NameError", "ModuleNotFoundError")


@cache
def _compiled(probes: bytes) -> bytes:
    """Once here, in place of once in each worker."""
    return marshal.dumps(compile(probes, PROBES, "exec"))


@dataclass
class Turn:
    """The test that is running, and what its workers have done so far."""

    question: Question
    seconds: float
    deadline: float
    last_call: Call | None = None
    last_worker: Worker | None = None
    has_values: bool = False
    peak_mb: float = 0
    time_share: float = 0
    rules_seen: dict[str, tuple[str, Location | None]] = field(default_factory=dict)
    entered: set[Place] = field(default_factory=set)
    figures: list[bytes] = field(default_factory=list)

    @property
    def output(self) -> str:
        return self.last_worker.output if self.last_worker else ""


class Workers:
    """The `workers` fixture: for work that several tests share, or that needs more than one worker."""

    turn: Turn

    def __init__(
        self, suite: Suite, submission: Submission, launcher: Launcher, layers: Layers, options: Options
    ) -> None:
        self._config, self._submission = suite.config, submission
        self._launcher, self._layers, self._options = launcher, layers, options
        self._probes = (suite.folder / PROBES).read_bytes() if (suite.folder / PROBES).exists() else b""
        self._jobs = 1 if options.aids.debug else options.jobs or machine.cores()
        self._spare_mb = cache(self._measure_spare_mb)
        self._set_aside = 0
        self.habits: dict[Note, None] = {}

    def _measure_spare_mb(self) -> float:
        self._launcher.wait_until_loaded()
        return machine.spare_memory_mb()

    @property
    def room(self) -> int:
        """How many workers can run side by side now, as cores and memory allow."""
        fitting = math.floor(self._spare_mb() / self._config.limits.memory_mb) if self._jobs > 1 else 1
        return max(1, min(self._jobs, fitting) - self._set_aside)

    @contextmanager
    def set_aside(self, turn: Turn, is_dropped: Callable[[], bool]) -> Iterator["Workers"]:
        """The room of one worker, for a test that is not running yet."""
        own, options = copy.copy(self), self._options
        own.turn, own.habits = turn, {}
        own._options = replace(options, is_cancelled=lambda: is_dropped() or options.is_cancelled())
        self._set_aside += 1
        try:
            yield own
        finally:
            self._set_aside -= 1

    @property
    def seconds_left(self) -> float:
        """By the clock, until the running test is stopped so that the others still get their time."""
        return self.turn.deadline - time.monotonic()

    @contextmanager
    def start(self, seconds: float | None = None, seed: int | None = None) -> Iterator[Student]:
        """A fresh worker with its own copy of the submission. The process starts at the first call."""
        turn = self.turn
        limit = turn.seconds if self._options.aids.debug else seconds or turn.seconds
        worker: Worker | None = None

        def send(call: Call) -> Any:
            nonlocal worker
            worker = worker or stack.enter_context(self._launch(turn, limit, seed))
            if call.origin != "worker":
                self.turn.last_call, self.turn.last_worker = call, worker
            value = self._call(worker, call, lambda token: Handle(send, token, call))
            self.turn.has_values |= call.origin != "worker"
            return value

        def charged() -> float:
            return worker.monitor.charged_now() if worker else 0

        with ExitStack() as stack:
            yield Student(send, charged)

    def map(
        self, work: Callable[[Student, Item], Value], items: Iterable[Item], seconds: float | None = None
    ) -> list[Value | Failure]:
        """`work(student, item)` for each item in its own worker, side by side as cores and memory allow.

        An item's failure is returned in its place, so that it does not cost the others.
        """

        def attempt(item: Item) -> Value | Failure:
            try:
                with self.start(seconds) as student:
                    return work(student, item)
            except Failure as failure:
                return failure

        with ThreadPoolExecutor(self.room) as pool:
            return list(pool.map(attempt, items))

    def _launch(self, turn: Turn, seconds: float, seed: int | None) -> Worker:
        if time.monotonic() > turn.deadline:
            raise out_of_time()
        submission, limit_mb = self._submission, self._config.limits.memory_mb
        rules = [rule for rule in self._config.rules if rule.targets and turn.question.name in rule.questions]
        setup = Setup(
            scratch="",
            files=submission.files,
            own=submission.own,
            unusable=submission.unusable,
            root=self._config.root_of(turn.question),
            probes=_compiled(self._probes),
            rules=rules,
            seed=self._options.seed if seed is None else seed,
            seconds=seconds,
            memory_mb=limit_mb,
            layers=self._layers,
            aids=Aids(trace="lines") if self._options.on_line else self._options.aids,
            judge_pid=os.getpid(),
        )
        memory_mb = max(32, min(limit_mb, self._spare_mb()))
        allowance = Allowance(seconds, turn.deadline, memory_mb, self._options.is_cancelled)
        return Worker(self._launcher, setup, allowance, lambda event: self._keep(event, turn, rules))

    def _call(self, worker: Worker, call: Call, resolve: Callable[[wire.Token], Any]) -> Any:
        try:
            reply = worker.call(call.request(), token_of, resolve)
        except wire.WireError as error:
            raise UsageError(f"The suite passed an argument that cannot be sent: {error}") from None
        except Stopped as stopped:
            failure = explain_stop(stopped, self._locate(stopped.place), worker.monitor.allowance)
            if stopped.exceeded is Exceeded.MEMORY and self._spare_mb() < self._config.limits.memory_mb:
                failure.staff_note = f"This machine had only {self._spare_mb():.0f} MB to spare, less than the limit."
        else:
            if not isinstance(reply, Raised):
                return reply.value
            if reply.family in _SUITE_FAULTS and reply.trace.rpartition(" > ")[2].startswith(PROBES):
                raise UsageError(f"{PROBES} is broken: {reply.kind}: {reply.message} ({reply.trace})")
            failure = explain_error(reply, self._locate(reply.place), self._config)
        finally:
            turn, monitor = self.turn, worker.monitor
            turn.peak_mb = max(turn.peak_mb, monitor.peak_mb)
            turn.time_share = max(turn.time_share, monitor.seconds / monitor.allowance.seconds)
        failure.call, failure.output = str(call), worker.output
        raise failure

    def _locate(self, place: Place | None) -> Location | None:
        return locate(self._submission.files, *place) if place else None

    def _keep(self, event: Event, turn: Turn, rules: list[Rule]) -> str | None:
        """A worker may send any event at any time, so each is kept only where it was asked for."""
        aids = self._options.aids
        match event:
            case HabitSeen() if len(self.habits) < _MAX_HABITS:
                self.habits[Note(explain_habit(event), self._locate(event.place))] = None
            case RuleSeen() if any(rule.name == event.rule and event.target in rule.targets for rule in rules):
                turn.rules_seen.setdefault(event.rule, (event.target, self._locate(event.place)))
            case Entered() if self._options.on_line and (location := self._locate(event.place)):
                self._options.on_line(location)
            case Entered() if aids.trace:
                turn.entered.add(event.place)
            case FigureShown() if aids.figures and len(turn.figures) < _MAX_FIGURES:
                turn.figures.append(event.png)
            case Prompt() if aids.debug:
                return self._options.on_prompt(event.text)
        return None
