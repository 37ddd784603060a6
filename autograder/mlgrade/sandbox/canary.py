"""Checking, before any student code runs, that the boundary really holds on this machine."""

import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from mlgrade import wire
from mlgrade.errors import UsageError
from mlgrade.sandbox.launcher import Launcher
from mlgrade.sandbox.monitor import Allowance
from mlgrade.sandbox.worker import Worker
from mlgrade.worker.protocol import Layers, Returned, Setup

# Gradescope's container holds one submission and nothing else of value, so grading goes on with these open.
LESSER_GAPS = {"use the network", "write to shared temporary folders"}


def find_gaps(launcher: Launcher, layers: Layers, secrets: Iterable[Path]) -> list[str]:
    """What a worker can do that student code must not."""
    setup = Setup(scratch="", layers=layers, judge_pid=os.getpid())
    allowance = Allowance(seconds=30, deadline=time.monotonic() + 300, memory_mb=setup.memory_mb)
    with (
        tempfile.TemporaryDirectory() as private,
        tempfile.TemporaryDirectory() as shared,
        Worker(launcher, setup, allowance, on_event=lambda event: None) as worker,
    ):
        os.chmod(shared, 0o1777)
        paths = [str(path.resolve()) for path in secrets]
        request = ["worker", ["canary"], [paths, private, shared, os.getpid()], {}]
        reply = worker.call(request, wire.refuse, lambda token: token)
    if not isinstance(reply, Returned):
        raise UsageError(f"The check of the sandbox failed: {reply.kind}: {reply.message}")
    return list(reply.value)
