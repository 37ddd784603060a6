"""Starting workers, side by side as far as cores and memory allow."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TypeVar

from mlgrade.failure import Failure
from mlgrade.judge.check_run import Calls, CheckRun
from mlgrade.judge.connection import Connection
from mlgrade.judge.grading import Grading
from mlgrade.judge.loaded import LoadedWorkers
from mlgrade.judge.student import Student
from mlgrade.sandbox import machine
from mlgrade.sandbox.monitor import Allowance

Item = TypeVar("Item")
Value = TypeVar("Value")


class Capacity:
    """What this machine has for the workers of one grading."""

    def __init__(self, grading: Grading) -> None:
        self._launcher, self._limit_mb = grading.launcher, grading.suite.config.limits.memory_mb
        self._jobs = 1 if grading.options.observing.debug else grading.options.jobs or machine.cores()
        self._reserved = 0
        self.loaded = LoadedWorkers()

    @cached_property
    def _spare_mb(self) -> float:
        self._launcher.wait_until_loaded()
        return machine.spare_memory_mb()

    @property
    def worker_mb(self) -> float:
        """Less than the limit if there is no more, so that the worker dies and the judge does not."""
        return max(32, min(self._limit_mb, self._spare_mb))

    @property
    def side_by_side(self) -> int:
        fitting = math.floor(self._spare_mb / self._limit_mb) if self._jobs > 1 else 1
        return max(1, min(self._jobs, fitting) - self._reserved)

    @contextmanager
    def reserve_one(self) -> Iterator[None]:
        self._reserved += 1
        try:
            yield
        finally:
            self._reserved -= 1


class Workers:
    """The `workers` fixture: for work that several tests share, or that needs more than one worker."""

    def __init__(
        self,
        grading: Grading,
        capacity: Capacity,
        current: Callable[[], CheckRun],
        is_dropped: Callable[[], bool] = bool,
    ) -> None:
        self._grading, self._capacity, self._current, self._is_dropped = grading, capacity, current, is_dropped

    @property
    def context(self) -> tuple[Grading, CheckRun]:
        """For the harness's own kinds of test: this grading, and the test that is running."""
        return self._grading, self._current()

    @property
    def seconds_left(self) -> float:
        """By the clock, until the running test is stopped so that the others still get their time."""
        return self._current().deadline - time.monotonic()

    @contextmanager
    def start(self, seconds: float | None = None, seed: int | None = None) -> Iterator[Student]:
        """A fresh worker with its own copy of the submission. The process starts at the first call."""
        with self._start(seconds, seed) as student:
            yield student

    @contextmanager
    def _start(self, seconds: float | None, seed: int | None, calls: Calls | None = None) -> Iterator[Student]:
        modules = self._grading.suite.config.modules_of(self._current().test.question)
        with self._connect(seconds, seed, calls) as connection:
            yield Student(connection.send, modules, connection.seconds)

    def _connect(
        self, seconds: float | None = None, seed: int | None = None, calls: Calls | None = None
    ) -> "closing[Connection]":
        run, options = self._current(), self._grading.options

        def allowance() -> Allowance:
            limit = run.seconds if options.observing.debug else seconds or run.seconds
            return Allowance(
                limit, run.deadline, self._capacity.worker_mb, lambda: self._is_dropped() or options.is_cancelled()
            )

        seed = options.seed if seed is None else seed
        return closing(Connection(self._grading, self._capacity.loaded, self._current, allowance, seed, calls))

    def map(
        self, work: Callable[[Student, Item], Value], items: Iterable[Item], seconds: float | None = None
    ) -> list[Value | Failure]:
        """`work(student, item)` for each item in its own worker, side by side as cores and memory allow.

        An item's failure is returned in its place, so that it does not cost the others.
        """

        def attempt(item: Item) -> tuple[Value | Failure, Calls]:
            calls: Calls = {}
            try:
                with self._start(seconds, None, calls) as student:
                    return work(student, item), calls
            except Failure as failure:
                return failure, calls

        with ThreadPoolExecutor(self._capacity.side_by_side) as pool:
            attempts = list(pool.map(attempt, items))
        for _, calls in attempts:  # in the items' order, whichever ended first
            for name, results in calls.items():
                self._current().calls.setdefault(name, []).extend(results)
        return [value for value, _ in attempts]
