"""The processes that do a batch's grading on one machine: this one, or a Dask worker's.

Each keeps its libraries loaded from one submission to the next. If one dies, only its submission is affected.
"""

import contextlib
import errno
import multiprocessing
import os
import queue
import shutil
import socket
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from mlgrade.batch.download import Work
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.judge.options import Options
from mlgrade.judge.pool import end_with_parent, warm_launcher
from mlgrade.judge.run import Grader
from mlgrade.result import Outcome, Result, Status
from mlgrade.sandbox import machine

# Limits on students are in CPU time. The clock is only a last resort, so that a busy machine changes no score.
_PATIENCE = 10
_LEAST_DISK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Job:
    suite: Suite
    trust: bool
    name_is_known: bool

    @property
    def seconds(self) -> float:
        return _PATIENCE * self.suite.config.limits.total_seconds

    def failed(self, error: str) -> Result:
        return Result(assignment=self.suite.config.title, error=error)


class Graders(NamedTuple):
    """Somewhere to send work. `room` is how much may be under way just now."""

    submit: Callable[[Work], Future[Result]]
    room: Callable[[], int]


def _grade(job: Job, grader: Grader, work: Work) -> Result:
    """What the machine's own shortage may have caused is never held against the student."""
    with tempfile.TemporaryDirectory(prefix="mlgrade-") as folder:
        work.write(Path(folder))
        memory_mb, disk = machine.spare_memory_mb(), shutil.disk_usage(folder).free
        options = Options(deadline=time.monotonic() + job.seconds, jobs=1, name_is_known=job.name_is_known)
        result = grader.grade(Path(folder), options)
        disk = min(disk, shutil.disk_usage(folder).free)
    met_a_full_disk = any(os.strerror(errno.ENOSPC) in check.problem + check.staff_note for check in result.checks)
    if met_a_full_disk or (disk < _LEAST_DISK_BYTES and not result.is_perfect):
        result.error = f"The disk of {tempfile.gettempdir()} on {socket.gethostname()} was full."
    ran_out = any(check.outcome is Outcome.OUT_OF_MEMORY for check in result.checks)
    if ran_out and min(memory_mb, machine.spare_memory_mb()) < job.suite.config.limits.memory_mb:
        result.error = f"{socket.gethostname()} had less memory to spare than limits.memory_mb. Use fewer jobs."
    return result


def _serve(connection: Connection) -> None:
    end_with_parent()
    with contextlib.suppress(EOFError, ConnectionError):
        job: Job = connection.recv()
        grader = Grader(job.suite, warm_launcher(tuple(job.suite.config.environment.preload)))
        try:
            grader.launcher.wait_until_loaded()
            if not job.trust:
                grader.check_boundary()
        except UsageError as error:
            connection.send(UsageError(f"On {socket.gethostname()}: {error}"))
            return
        connection.send(None)
        while True:
            work = connection.recv()
            try:
                result = _grade(job, grader, work)
            except Exception:
                result = job.failed(traceback.format_exc(limit=-3))
            connection.send(result)


class _Seat:
    """One process, started when it is first needed."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._process: multiprocessing.process.BaseProcess | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def _ask(self, request: Job | Work) -> Result:
        self._connection.send(request)
        if not self._connection.poll(self._job.seconds + 120):
            raise TimeoutError
        reply: Result | UsageError = self._connection.recv()
        if isinstance(reply, UsageError):
            self.stop()
            raise reply
        return reply

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        with self._lock:
            if self._is_closed:
                raise UsageError("The batch was stopped.")
            self._connection, theirs = context.Pipe()
            process = context.Process(target=_serve, args=[theirs], daemon=True)
            with theirs:
                process.start()
            self._process = process
        self._ask(self._job)

    def grade(self, work: Work) -> Result:
        try:
            if not self._process:
                self._start()
            return self._ask(work)
        except (EOFError, OSError) as error:
            self.stop()
            return self._job.failed(f"The grading process {'hung' if isinstance(error, TimeoutError) else 'died'}.")

    def stop(self, for_good: bool = False) -> None:
        with self._lock:
            self._is_closed |= for_good
            if self._process:
                self._process.kill()
                self._process.join()
                self._process = None


class Bench:
    """Any number of threads may call `grade`; each waits for a free seat."""

    def __init__(self, job: Job, seats: int) -> None:
        self._seats = [_Seat(job) for _ in range(seats)]
        self.is_closed = False
        self._free: queue.LifoQueue[_Seat] = queue.LifoQueue()
        for seat in self._seats:
            self._free.put(seat)

    def grade(self, work: Work) -> Result:
        """A grader error may be passing trouble, so it gets a second try."""
        seat = self._free.get()
        try:
            result = seat.grade(work)
            return seat.grade(work) if result.status is Status.GRADER_ERROR else result
        finally:
            self._free.put(seat)

    def close(self) -> None:
        self.is_closed = True
        for seat in self._seats:
            seat.stop(for_good=True)


@contextlib.contextmanager
def on_this_machine(job: Job, jobs: int) -> Iterator[Graders]:
    with ThreadPoolExecutor(jobs) as threads, contextlib.closing(Bench(job, jobs)) as bench:
        yield Graders(lambda work: threads.submit(bench.grade, work), lambda: jobs + 2)
