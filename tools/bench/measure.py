"""Timing commands by the clock, with the peak memory of all their processes."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

import psutil

from mlgrade.gradescope.rehearse import memory_mb

ROOT = Path(__file__).resolve().parents[2]
ROUNDS = int(os.environ.get("ROUNDS", 5))
PEERS = ROOT / "build/peers/bin"


@dataclass
class Command:
    arguments: Sequence[str | Path]
    folder: Path
    score: Callable[[], Any] = lambda: None

    def run(self, timeout: float | None = None, threads: int = 1) -> Any:
        """The score, or None if none arrived. One thread is the quicker choice for small tensors."""
        environment = os.environ | {"PATH": f"{PEERS}:{os.environ['PATH']}", "OMP_NUM_THREADS": str(threads)}
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        with subprocess.Popen(self.arguments, cwd=self.folder, env=environment, **quiet) as process:
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    member.kill()
                return None
        with suppress(OSError, ValueError):
            return self.score()
        return None


@dataclass
class Run:
    seconds: float
    peak_mb: float
    score: Any


def timed(work: Callable[[], Any]) -> Run:
    scores: list[Any] = []
    thread, started, peak = Thread(target=lambda: scores.append(work())), time.perf_counter(), 0.0
    thread.start()
    while thread.is_alive():
        peak = max(peak, sum(map(memory_mb, psutil.Process().children(recursive=True))))
        thread.join(0.5)
    return Run(time.perf_counter() - started, peak, scores[0])


def compare(title: str, tools: Mapping[str, Callable[[], Callable[[], Any]]], rounds: int) -> None:
    """Each tool prepares its work, untimed. They take turns, and ratios are to the first one."""
    runs: dict[str, list[Run]] = {name: [] for name in tools}
    for _ in range(rounds):
        for name, prepare in tools.items():
            runs[name].append(timed(prepare()))
    scores = [run.score for made in runs.values() for run in made]
    if None in scores or any(score != scores[0] for score in scores):
        raise SystemExit(f"{title}: the scores differ: { ({name: made[0].score for name, made in runs.items()}) }")
    print(f"\n{title} ({rounds} round{'s' * (rounds > 1)}; scores agree)")
    first = None
    for name, made in runs.items():
        seconds = [run.seconds for run in made]
        median = statistics.median(seconds)
        first = first or median
        spread, peak = f"{min(seconds):.2f}-{max(seconds):.2f}", max(run.peak_mb for run in made)
        print(f"  {name:18}{median:8.2f} s  ({spread})  {median / first:5.2f}x  {peak:5.0f} MB", flush=True)
