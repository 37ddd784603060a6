"""Processes that grade side by side. Each keeps its libraries loaded, and if one dies only its own job is lost."""

import contextlib
import multiprocessing
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from mlgrade import scratch
from mlgrade.course.config import Config
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.judge.run import Grader
from mlgrade.sandbox import machine
from mlgrade.sandbox.launcher import Launcher

Value = TypeVar("Value")
_JUDGE_AND_SERVER_MB = 500
_warm_launcher = cache(Launcher)  # it needs no closing: its server ends with this process


class ProcessLost(UsageError):
    pass


def warm_grader(suite: Suite) -> Grader:
    """For a process of the pool."""
    return Grader(suite, _warm_launcher(tuple(suite.config.environment.preload)))


def default_jobs(config: Config) -> int:
    fitting = machine.spare_memory_mb() // (config.limits.memory_mb + _JUDGE_AND_SERVER_MB)
    return int(max(1, min(machine.cores(), fitting)))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(1))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        while job := connection.recv():
            try:
                reply: tuple[Any, Exception | None] = job(), None
            except (UsageError, OSError) as error:
                reply = None, error
            except Exception:
                reply = None, RuntimeError(traceback.format_exc())
            connection.send(reply)


class _Process:
    """Started when it is first needed, and again after a death."""

    def __init__(self, prepare: Callable[[], None], seconds: float | None) -> None:
        self._prepare, self._seconds = prepare, seconds
        self._process: multiprocessing.process.BaseProcess | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def _ask(self, job: Callable[[], Any]) -> Any:
        try:
            self._connection.send(job)
            has_answered = self._connection.poll(self._seconds)
            value, error = self._connection.recv() if has_answered else (None, ProcessLost("The grading process hung."))
        except (EOFError, OSError):
            value, error = None, ProcessLost("The grading process died.")
        if error:
            self.stop()
            raise error
        return value

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        with self._lock:
            if self._is_closed:
                raise UsageError("Grading was stopped.")
            self._connection, theirs = context.Pipe()
            process = context.Process(target=_serve, args=[theirs], daemon=True)
            with theirs:
                process.start()
            self._process = process
        self._ask(self._prepare)

    def run(self, job: Callable[[], Any]) -> Any:
        if not self._process:
            self._start()
        return self._ask(job)

    def stop(self, for_good: bool = False) -> None:
        with self._lock:
            self._is_closed |= for_good
            if self._process:
                self._process.kill()
                self._process.join()
                self._process = None


class GradingPool(contextlib.AbstractContextManager["GradingPool"]):
    """`prepare` runs first in each process. A job that takes more than `seconds` raises ProcessLost."""

    def __init__(self, jobs: int, prepare: Callable[[], Any] = tuple, seconds: float | None = None) -> None:
        self._processes = [_Process(prepare, seconds) for _ in range(jobs)]
        self._free: queue.LifoQueue[_Process] = queue.LifoQueue()
        for process in self._processes:
            self._free.put(process)
        self.threads = ThreadPoolExecutor(jobs)
        self.is_closed = False

    def run(self, function: Callable[..., Value], *args: Any) -> Value:
        """Any number of threads may call this; each waits for a free process."""
        process = self._free.get()
        try:
            return process.run(partial(function, *args))  # type: ignore[no-any-return]
        finally:
            self._free.put(process)

    def submit(self, function: Callable[..., Value], *args: Any) -> Future[Value]:
        return self.threads.submit(self.run, function, *args)

    def close(self) -> None:
        self.is_closed = True
        for process in self._processes:
            process.stop(for_good=True)
        self.threads.shutdown(cancel_futures=True)
        scratch.remove_abandoned()

    def __exit__(self, *_: object) -> None:
        self.close()
