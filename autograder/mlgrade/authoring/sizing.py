"""What a grading costs, and the Gradescope container and timeout that leave room for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from mlgrade.course.config import Config
from mlgrade.course.suite import Suite
from mlgrade.judge.options import Options
from mlgrade.judge.pool import grade_in_pool
from mlgrade.result import Check, Result
from mlgrade.sandbox.machine import private_mb

CONTAINER_MB = {0.5: 768, 1: 1536, 2: 3072, 4: 6144}  # by CPUs
MOST_MINUTES = 40
_RUNNER_MB = 64
# Right answers can be slower and hungrier than those measured, and Gradescope's cores slower than these.
TIME_ROOM, MEMORY_ROOM = 3, 2


@dataclass(frozen=True)
class Cost:
    """On one core. `grader_mb` is the judge and the preloaded packages; the largest worker comes on top."""

    seconds: float
    grader_mb: float
    worker_mb: float


def grade_with_cost(suite: Suite, upload: Path, options: Options) -> tuple[Result, Cost]:
    """For a process of the grading pool."""
    me, sizes = psutil.Process(), [0.0]

    def weigh(_: Check) -> None:
        sizes.append(sum(private_mb(process) for process in [me, *me.children()]))

    result = grade_in_pool(suite, upload, replace(options, jobs=1, on_check=weigh))
    return result, Cost(result.seconds, max(sizes), max((check.peak_mb for check in result.checks), default=0))


def near_limits(config: Config, result: Result) -> Iterator[str]:
    """The tests in which correct work comes so close to a limit that other correct work may pass it."""
    for check in result.checks:
        name = check.name.rpartition("::")[2]
        if TIME_ROOM * check.time_share > 1:
            yield f"{name} takes {check.time_share:.0%} of its time limit"
        if MEMORY_ROOM * check.peak_mb > config.limits.memory_mb:
            yield f"{name} takes {check.peak_mb:.0f} MB of its {config.limits.memory_mb} MB"


@dataclass(frozen=True)
class Container:
    cpus: float
    minutes: int
    remarks: list[str]

    def __str__(self) -> str:
        choice = f"the container with {self.cpus:g} CPU and {CONTAINER_MB[self.cpus] / 1024:g} GB"
        return "\n".join([f"On Gradescope, choose {choice}, and a timeout of {self.minutes} minutes.", *self.remarks])


def choose_container(config: Config, costs: Sequence[Cost]) -> Container:
    """The smallest with room to spare. More than one CPU is not counted on, since most tests run one worker."""
    limits, remarks = config.limits, []
    seconds, worker_mb = max(cost.seconds for cost in costs), max(cost.worker_mb for cost in costs)
    taken_mb = _RUNNER_MB + max(cost.grader_mb for cost in costs)
    allowed = min(limits.total_seconds, 60 * MOST_MINUTES)

    def smallest(with_mb: float) -> float | None:
        return next((cpus for cpus, mb in CONTAINER_MB.items() if mb >= taken_mb + with_mb), None)

    cpus = smallest(min(MEMORY_ROOM * worker_mb, limits.memory_mb))
    if cpus is None:
        cpus = max(CONTAINER_MB)
        remarks.append(f"warning: even this one leaves little room above the {taken_mb + worker_mb:.0f} MB measured.")
    if TIME_ROOM * seconds / cpus > allowed:
        cpus = max(cpus, 1)
    if (wanted := math.ceil(TIME_ROOM * seconds / min(cpus, 1))) > allowed:
        remedy = f"raise limits.total_seconds to {wanted}" if wanted <= 60 * MOST_MINUTES else "make the suite quicker"
        remarks.append(f"warning: correct work takes {seconds:.0f} s here, so {remedy}.")
    if MEMORY_ROOM * worker_mb > limits.memory_mb:
        remarks.append(f"warning: correct work takes {worker_mb:.0f} MB, over half of limits.memory_mb.")
    if (left_mb := CONTAINER_MB[cpus] - taken_mb) < limits.memory_mb:
        larger = f"; {roomy:g} CPU would give all of it" if (roomy := smallest(limits.memory_mb)) else ""
        remarks.append(f"It leaves a worker about {left_mb:.0f} MB of limits.memory_mb = {limits.memory_mb}{larger}.")
    return Container(cpus, math.ceil(allowed / 60), remarks)
