"""Grading many uploads on all cores. Each process keeps its own warm fork server."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from mlgrade.course.config import Config
from mlgrade.course.suite import Suite
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader
from mlgrade.result import Result
from mlgrade.sandbox import machine
from mlgrade.sandbox.launcher import Launcher

_JUDGE_AND_SERVER_MB = 500


@cache
def warm_launcher(preload: tuple[str, ...]) -> Launcher:
    """It needs no closing: its server ends with this process."""
    return Launcher(preload)


def grade_in_pool(suite: Suite, upload: Path, options: Options) -> Result:
    return Grader(suite, warm_launcher(tuple(suite.config.environment.preload))).grade(upload, options)


def default_jobs(config: Config) -> int:
    room = machine.spare_memory_mb() // (config.limits.memory_mb + _JUDGE_AND_SERVER_MB)
    return int(max(1, min(machine.cores(), room)))


def end_with_parent() -> None:
    def wait_then_exit() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: os._exit(1))
    threading.Thread(target=wait_then_exit, daemon=True).start()


@contextmanager
def grading_pool(jobs: int) -> Iterator[ProcessPoolExecutor]:
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), end_with_parent)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
