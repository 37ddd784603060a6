"""The Gradescope container and timeout that leave room for a grading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mlgrade.authoring.cost import MEMORY_ROOM, TIME_ROOM, Cost
from mlgrade.course.config import Config

CONTAINER_MB = {0.5: 768, 1: 1536, 2: 3072, 4: 6144}  # by CPUs
MOST_MINUTES = 40
IMAGE = "Ubuntu 22.04"
_RUNNER_MB = 64


@dataclass(frozen=True)
class ContainerSize:
    cpus: float
    minutes: int
    remarks: list[str]

    def __str__(self) -> str:
        choice = (
            f"the base image {IMAGE}, the container with {self.cpus:g} CPU and {CONTAINER_MB[self.cpus] / 1024:g} GB"
        )
        return "\n".join([f"On Gradescope, choose {choice}, and a timeout of {self.minutes} minutes.", *self.remarks])


def choose_container(config: Config, costs: Sequence[Cost]) -> ContainerSize:
    """The smallest in which a worker gets all of `limits.memory_mb`. Most tests use one CPU at most."""
    limits, remarks = config.limits, []
    seconds, worker_mb = max(cost.seconds for cost in costs), max(cost.worker_mb for cost in costs)
    taken_mb = _RUNNER_MB + max(cost.grader_mb for cost in costs)
    allowed = min(limits.total_seconds, 60 * MOST_MINUTES)
    cpus = next((cpus for cpus, mb in CONTAINER_MB.items() if mb >= taken_mb + limits.memory_mb), max(CONTAINER_MB))
    if (left_mb := CONTAINER_MB[cpus] - taken_mb) < limits.memory_mb:
        remarks.append(f"warning: even this one leaves a worker only {left_mb:.0f} MB, so lower limits.memory_mb.")
    if TIME_ROOM * seconds / cpus > allowed:
        cpus = max(cpus, 1)
    if (wanted := math.ceil(TIME_ROOM * seconds / min(cpus, 1))) > allowed:
        remedy = f"raise limits.total_seconds to {wanted}" if wanted <= 60 * MOST_MINUTES else "make the suite quicker"
        remarks.append(f"warning: correct work takes {seconds:.0f} s here, so {remedy}.")
    if MEMORY_ROOM * worker_mb > limits.memory_mb:
        remarks.append(f"warning: correct work takes {worker_mb:.0f} MB, over half of limits.memory_mb.")
    return ContainerSize(cpus, math.ceil(allowed / 60), remarks)
