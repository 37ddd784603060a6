"""Grading a batch's submissions on one machine: this one, or a Dask worker's."""

import contextlib
import socket
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mlgrade import scratch
from mlgrade.batch.download import Work
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.judge.options import Options
from mlgrade.judge.pool import GradingPool, ProcessLost, warm_grader
from mlgrade.judge.reuse import Earlier
from mlgrade.result import Result, Status

# Limits on students are in CPU time. The clock is only a last resort, so that a busy machine changes no score.
_PATIENCE = 10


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

    submit: Callable[[Work, Earlier | None], Future[Result]]
    room: Callable[[], int]


_job: Job  # in a process of the pool, which is sent the suite only once


def _take_on(job: Job) -> None:
    global _job
    _job = job
    try:
        (grader := warm_grader(job.suite)).launcher.wait_until_loaded()
        if not job.trust:
            grader.check_boundary()
    except UsageError as error:
        raise UsageError(f"On {socket.gethostname()}: {error}") from None


def _grade(work: Work, earlier: Earlier | None) -> Result:
    try:
        with scratch.folder() as folder:
            work.write(folder)
            options = Options(deadline=time.monotonic() + _job.seconds, jobs=1, name_is_known=_job.name_is_known)
            return warm_grader(_job.suite).grade(folder, options, earlier)
    except Exception:
        return _job.failed(traceback.format_exc(limit=-3))


def open_pool(job: Job, jobs: int) -> GradingPool:
    return GradingPool(jobs, partial(_take_on, job), job.seconds + 120)


def grade_work(pool: GradingPool, job: Job, work: Work, earlier: Earlier | None) -> Result:
    """A grader error may be passing trouble, so it gets a second try."""

    def attempt() -> Result:
        try:
            return pool.run(_grade, work, earlier)
        except ProcessLost as error:
            return job.failed(str(error))

    return attempt() if (result := attempt()).status is Status.GRADER_ERROR else result


@contextlib.contextmanager
def on_this_machine(job: Job, jobs: int) -> Iterator[Graders]:
    with open_pool(job, jobs) as pool:
        yield Graders(lambda work, earlier: pool.threads.submit(grade_work, pool, job, work, earlier), lambda: jobs + 2)
