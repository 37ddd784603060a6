"""Doing a test's long work on a spare core, while the tests before it run."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from mlgrade.judge.student import Student
from mlgrade.judge.workers import Turn, Workers


@dataclass(frozen=True)
class HeadStart:
    """What `workers` sees counts only if the test runs, so that a result does not depend on the number of cores."""

    workers: Workers
    student: Student
    value: Future[Any]
    close: Callable[[], None]


@contextmanager
def started_early(workers: Workers, turn: Turn, work: Callable[[Student], Any]) -> Iterator[HeadStart]:
    """Leaving, or an earlier `close`, stops the work if it is still going on, and frees its room."""
    is_dropped = threading.Event()
    with ExitStack() as stack:
        own = stack.enter_context(workers.set_aside(turn, is_dropped.is_set))
        student = stack.enter_context(own.start())
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(is_dropped.set)  # before the pool waits for the work
        yield HeadStart(own, student, pool.submit(work, student), stack.close)
