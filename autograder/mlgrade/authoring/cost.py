"""The time and memory that a grading takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from mlgrade.course.config import Config
from mlgrade.course.suite import Suite
from mlgrade.judge.events import Event, Finished
from mlgrade.judge.options import Options
from mlgrade.judge.pool import warm_grader
from mlgrade.judge.reuse import Earlier
from mlgrade.result import Result
from mlgrade.sandbox.machine import private_mb

# Right answers can be slower and hungrier than those measured, and Gradescope's cores slower than these.
TIME_ROOM, MEMORY_ROOM = 3, 2


@dataclass(frozen=True)
class Cost:
    """On one core. `grader_mb` is the judge and the preloaded packages; the largest worker comes on top."""

    seconds: float
    grader_mb: float
    worker_mb: float


def grade_with_cost(
    suite: Suite, upload: Path, options: Options, earlier: Earlier | None = None
) -> tuple[Result, Cost]:
    """For a process of the grading pool."""
    me, sizes = psutil.Process(), [0.0]

    def weigh(event: Event) -> None:
        options.on_event(event)
        if isinstance(event, Finished):
            sizes.append(sum(private_mb(process) for process in [me, *me.children()]))

    result = warm_grader(suite).grade(upload, replace(options, jobs=1, on_event=weigh), earlier)
    return result, Cost(result.seconds, max(sizes), max((check.peak_mb for check in result.checks), default=0))


def near_limits(config: Config, result: Result) -> Iterator[str]:
    """The tests in which correct work comes so close to a limit that other correct work may pass it."""
    for check in result.checks:
        name = check.name.rpartition("::")[2]
        if TIME_ROOM * check.time_share > 1:
            yield f"{name} takes {check.time_share:.0%} of its time limit"
        if MEMORY_ROOM * check.peak_mb > config.limits.memory_mb:
            yield f"{name} takes {check.peak_mb:.0f} MB of its {config.limits.memory_mb} MB"
