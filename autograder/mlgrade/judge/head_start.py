"""Doing a test's long work on a spare core, while the tests before it run."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.grading import Grading
from mlgrade.judge.student import Student
from mlgrade.judge.workers import Capacity, Workers


@dataclass(frozen=True)
class HeadStart:
    """`run` counts only if the test is not blocked, so that a result does not depend on the number of cores."""

    run: CheckRun
    student: Student
    value: Future[Any]
    close: Callable[[], None]


@contextmanager
def started_early(
    grading: Grading, capacity: Capacity, run: CheckRun, work: Callable[[Student], Any]
) -> Iterator[HeadStart]:
    """Leaving, or an earlier `close`, stops the work if it is still going on, and frees its core."""
    is_dropped = threading.Event()
    with ExitStack() as stack:
        stack.enter_context(capacity.reserve_one())
        student = stack.enter_context(Workers(grading, capacity, lambda: run, is_dropped.is_set).start())
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(is_dropped.set)  # before the pool waits for the work
        yield HeadStart(run, student, pool.submit(work, student), stack.close)
