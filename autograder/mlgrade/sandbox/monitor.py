"""Holding a worker, and every process that it starts, to its limits."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import psutil

from mlgrade.sandbox.machine import private_mb
from mlgrade.worker.boundary import spare_user
from mlgrade.worker.fork_server import kill_group

MAX_PROCESSES = 32
_TICK = 0.04
_ASLEEP = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


class Exceeded(Enum):
    TIME = auto()
    DEADLINE = auto()
    MEMORY = auto()
    PROCESSES = auto()
    KILLED = auto()  # from outside


@dataclass(frozen=True)
class Allowance:
    """`seconds` counts computing and sleeping, but not waiting for a busy CPU. `deadline` is by the clock."""

    seconds: float
    deadline: float
    memory_mb: float
    is_cancelled: Callable[[], bool] = bool


class Monitor(threading.Thread):
    def __init__(self, pid: int, allowance: Allowance, sweep_user: bool) -> None:
        super().__init__(daemon=True)
        self.allowance = allowance
        self.exceeded: Exceeded | None = None
        self.in_call = False
        self.peak_mb = 0.0
        self._main = psutil.Process(pid)
        self._sweep_user = sweep_user
        self._done = threading.Event()
        self._base_mb, self._base_cpu = private_mb(self._main), sum(self._main.cpu_times()[:2])
        self._cpu_by_pid: dict[int, float] = {}
        self._asleep = 0.0

    @property
    def seconds(self) -> float:
        return max(0, sum(list(self._cpu_by_pid.values())) - self._base_cpu) + self._asleep

    def charged_now(self) -> float:
        if not self._done.is_set():
            self.sample()
        return self.seconds

    def _family(self) -> list[psutil.Process]:
        if sys.platform == "win32":
            return [self._main, *self._main.children(recursive=True)]
        family = [self._main]
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if pid != self._main.pid and os.getpgid(pid) == self._main.pid:
                    family.append(psutil.Process(pid))
        return family

    def sample(self, elapsed: float = 0) -> Exceeded | None:
        before, memory, asleep, alive = self.seconds, 0.0, self.in_call, 0
        for process in self._family():
            with contextlib.suppress(psutil.Error), process.oneshot():
                self._cpu_by_pid[process.pid] = sum(process.cpu_times()[:2])
                if process.status() != psutil.STATUS_ZOMBIE:
                    alive += 1
                    memory += max(0, private_mb(process) - self._base_mb)
                    # Windows calls every process running, so there, not advancing is all that we know.
                    asleep &= process.status() in _ASLEEP or sys.platform == "win32"
        if asleep and self.seconds == before:
            self._asleep += elapsed
        self.peak_mb = max(self.peak_mb, memory)
        limits = {
            Exceeded.MEMORY: memory > self.allowance.memory_mb,
            Exceeded.PROCESSES: alive > MAX_PROCESSES,
            Exceeded.TIME: self.seconds > self.allowance.seconds,
            Exceeded.DEADLINE: time.monotonic() > self.allowance.deadline or self.allowance.is_cancelled(),
        }
        return next((limit for limit, is_over in limits.items() if is_over), None)

    def run(self) -> None:
        last = time.monotonic()
        with contextlib.suppress(psutil.Error):
            while not self._done.wait(_TICK) and self._main.status() != psutil.STATUS_ZOMBIE:
                now = time.monotonic()
                if exceeded := self.sample(min(now - last, 2 * _TICK)):
                    self.exceeded = exceeded
                    self._ask_where()
                    break
                last = now
        self._kill()  # also when the worker died by itself: its children may be holding its pipes open

    def _ask_where(self) -> None:
        """On this signal a worker dumps its stack and dies. A starved one may need a moment to."""
        if sys.platform != "win32":
            self._main.send_signal(signal.SIGUSR1)
            self.wait_for_end()

    def wait_for_end(self) -> bool:
        patience = time.monotonic() + 0.5
        with contextlib.suppress(psutil.Error):
            while self._main.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > patience:
                    return False
                time.sleep(0.002)
        return True

    def _kill(self) -> None:
        if sys.platform == "win32":
            with contextlib.suppress(psutil.Error):
                for process in self._family():
                    process.kill()
            return
        kill_group(self._main.pid)
        # Without seccomp a process can leave its group, but not its user.
        for process in psutil.process_iter() if self._sweep_user else []:
            with contextlib.suppress(psutil.Error):
                if process.uids().real == spare_user(self._main.pid):
                    process.kill()

    def stop(self) -> None:
        """Kill whatever is left."""
        self._done.set()
        self.join()
