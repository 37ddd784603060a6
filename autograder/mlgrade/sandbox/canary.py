"""Checking, before any student code runs, that the boundary really holds on this machine."""

import os
from collections.abc import Iterable
from pathlib import Path

from mlgrade import scratch
from mlgrade.errors import UsageError
from mlgrade.sandbox.launcher import Launcher
from mlgrade.sandbox.worker import run_chore
from mlgrade.worker.boundary import NETWORK, SHARED_FOLDERS, missing_features
from mlgrade.worker.protocol import Layers, Setup


def _find_gaps(launcher: Launcher, layers: Layers, secrets: Iterable[Path]) -> list[str]:
    """What a worker can do that student code must not."""
    paths = [str(path.resolve()) for path in secrets]
    with scratch.folder() as private, scratch.folder() as shared:
        shared.chmod(0o1777)
        return list(run_chore(launcher, Setup(layers=layers), "canary", paths, str(private), str(shared), os.getpid()))


def check_boundary(launcher: Launcher, layers: Layers, secrets: Iterable[Path], on_gradescope: bool) -> list[str]:
    """Raises unless other people's code can be run safely here; returns the gaps that are tolerated."""
    gaps = _find_gaps(launcher, layers, secrets)
    # What a worker's own user writes to shared folders is removed with the worker. Gradescope's container holds one
    # submission and nothing else of value.
    tolerated = {NETWORK, SHARED_FOLDERS} if on_gradescope else {SHARED_FOLDERS} if layers.user else set()
    if serious := [gap for gap in gaps if gap not in tolerated]:
        needs = "; and ".join(missing_features(layers)) or "a kernel that lets a process confine itself"
        raise UsageError(
            f"Student code cannot be confined on this machine: it could {', '.join(serious)}. "
            f"That needs {needs}. Grade in a Linux container or, if you trust the code, add --trust."
        )
    return gaps
