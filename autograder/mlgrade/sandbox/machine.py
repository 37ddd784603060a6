"""What this machine, or the container around us, has to offer."""

import os
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def _container_memory_mb() -> float:
    if rehearsed := os.environ.get("MLGRADE_MEMORY_MB"):
        return float(rehearsed)
    limits = [_CGROUPS / "memory.max", _CGROUPS / "memory/memory.limit_in_bytes"]
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        for folder in [Path(group), *Path(group).parents]:
            if controllers == "":
                limits.append(Path(f"{_CGROUPS}{folder}/memory.max"))
            elif controllers == "memory":
                limits.append(Path(f"{_CGROUPS}/memory{folder}/memory.limit_in_bytes"))
    texts = [limit.read_text().strip() for limit in limits if os.access(limit, os.R_OK)]
    return min((int(text) / 2**20 for text in texts if text.isdigit()), default=float("inf"))


def private_mb(process: psutil.Process) -> float:
    """Resident memory that the kernel cannot take back by dropping cached files."""
    memory = process.memory_info()
    return float(memory.rss - getattr(memory, "shared", 0)) / 2**20


def spare_memory_mb() -> float:
    """What workers may use before the machine or the container runs out."""
    me = psutil.Process()
    ours = private_mb(me) + sum(private_mb(child) for child in me.children() if child.status() != "zombie")
    return min(_container_memory_mb() - ours, psutil.virtual_memory().available / 2**20) - 64


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
