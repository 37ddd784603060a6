"""Doing a test's long work on a spare core, while the tests before it run."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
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


@contextmanager
def started_early(workers: Workers, turn: Turn, work: Callable[[Student], Any]) -> Iterator[HeadStart]:
    """Leaving stops the work, if it is still going on."""
    is_dropped = threading.Event()
    with workers.set_aside(turn, is_dropped.is_set) as own, own.start() as student, ThreadPoolExecutor(1) as pool:
        try:
            yield HeadStart(own, student, pool.submit(work, student))
        finally:
            is_dropped.set()
