"""Running the built zip as Gradescope would, in a temporary folder."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil

from mlgrade.errors import UsageError
from mlgrade.gradescope.sizes import CONTAINER_MB


@dataclass
class Rehearsal:
    """`seconds` is what the run would take in the container."""

    results: dict[str, Any]
    seconds: float
    peak_mb: float
    log: str


def _metadata() -> dict[str, Any]:
    now = datetime.now(UTC)
    due = {"release_date": now.isoformat(), "due_date": (now + timedelta(days=1)).isoformat(), "late_due_date": None}
    return {"id": 1, "created_at": now.isoformat(), "assignment": due, "users": [], "previous_submissions": []}


def memory_mb(process: psutil.Process) -> float:
    """This process's share of what the kernel cannot drop, which is what a container's cap comes down to."""
    with suppress(OSError):
        summary = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        return sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", summary))) / 1024
    return 0


def supervise(run: psutil.Popen, seconds: float = math.inf, cap_mb: float = math.inf) -> float:
    """Wait, killing it at the timeout, and its largest process at the cap. Returns the peak memory."""
    deadline, peak = time.monotonic() + seconds, 0.0
    while run.poll() is None:
        with suppress(psutil.Error):
            sizes = {process: memory_mb(process) for process in [run, *run.children(recursive=True)]}
            peak = max(peak, sum(sizes.values()))
            if time.monotonic() > deadline:
                run.kill()
            elif sum(sizes.values()) > cap_mb:
                max(sizes, key=sizes.__getitem__).kill()
        with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            run.wait(0.25)
    return peak


class Container:
    def __init__(self, folder: Path, autograder_zip: Path) -> None:
        self.root = folder / "autograder"
        (folder / "tmp").mkdir()
        self._environment = os.environ | {
            "AUTOGRADER_DIR": str(self.root),
            "MLGRADE_HOME": str(folder / "mlgrade"),
            "TMPDIR": str(folder / "tmp"),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "LC_ALL": "C.UTF-8",
        }
        with zipfile.ZipFile(autograder_zip) as archive:
            archive.extractall(self.root / "source")
        shutil.copy(self.root / "source/run_autograder", self.root)

    def set_up(self) -> None:
        if subprocess.run(["bash", self.root / "source/setup.sh"], cwd=self.root, env=self._environment).returncode:
            raise UsageError("setup.sh failed, so Gradescope would not build this autograder.")

    def use_installed_packages(self) -> None:
        self._environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        shutil.rmtree(self.root / "source/solution")

    def _place(self, upload: Path) -> None:
        target = self.root / "submission"
        for folder in (target, self.root / "results"):
            folder.mkdir()
        if upload.is_dir():
            shutil.copytree(upload, target, symlinks=True, dirs_exist_ok=True)
        else:  # Gradescope would unpack a zip; intake reads it to the same effect, within its limits
            shutil.copy(upload, target)
        (self.root / "submission_metadata.json").write_text(json.dumps(_metadata()))

    def grade(self, upload: Path, cpus: float, seconds: float) -> Rehearsal:
        """Half a CPU is played as a whole one with half the time."""
        self._place(upload)
        cores = sorted(os.sched_getaffinity(0))[: math.ceil(cpus)]
        share, cap_mb = min(cpus, 1), CONTAINER_MB[cpus]
        limits = {"TIMEOUT_SECONDS": str(math.ceil(seconds * share)), "MLGRADE_MEMORY_MB": str(cap_mb)}
        log, started = self.root / "results/stdout", time.monotonic()
        with log.open("wb") as output:
            run = psutil.Popen(
                ["bash", self.root / "run_autograder"],
                cwd=self.root,
                env=self._environment | limits,
                stdout=output,
                stderr=output,
                preexec_fn=lambda: os.sched_setaffinity(0, cores),
            )
            peak_mb = supervise(run, seconds * share, cap_mb)
        taken = (time.monotonic() - started) / share
        if taken > seconds:
            results = {"score": 0, "output": "Gradescope would replace the results with a timeout."}
        else:
            results = json.loads((self.root / "results/results.json").read_bytes())
        return Rehearsal(results, taken, peak_mb, log.read_text("utf-8", "replace"))
