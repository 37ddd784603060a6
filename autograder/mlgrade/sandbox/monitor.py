"""Holding a worker, and every process that it starts, to its limits."""

import contextlib
import math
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
from mlgrade.worker.forks import kill_group

MAX_PROCESSES = 32
_TICK = 0.04
_GRACE = 0.3
_ASLEEP = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


class Exceeded(Enum):
    TIME = auto()
    DEADLINE = auto()
    MEMORY = auto()
    PROCESSES = auto()
    STATEMENT = auto()  # a top-level statement that went on after it was told to stop
    KILLED = auto()  # from outside


@dataclass(frozen=True)
class Allowance:
    """`seconds` counts computing and sleeping, but not waiting for a busy CPU. `deadline` is by the clock."""

    seconds: float
    deadline: float
    memory_mb: float
    is_cancelled: Callable[[], bool] = bool


class Monitor(threading.Thread):
    """`group` is the process that leads the worker's group: itself, or the loaded worker that it is a fork of."""

    def __init__(self, pid: int, allowance: Allowance, sweep_user: bool, group: int) -> None:
        super().__init__(daemon=True)
        self.allowance = allowance
        self.exceeded: Exceeded | None = None
        self.in_call = self.had_company = False
        self.peak_mb = 0.0
        self._main = psutil.Process(pid)
        self._descendants: list[psutil.Process] = []
        self._sweep_user = sweep_user
        self._done = threading.Event()
        self._base_mb, self._base_cpu = private_mb(self._main), sum(self._main.cpu_times()[:2])
        self._cpu_by_pid: dict[int, float] = {}
        self._asleep = 0.0
        self._group, self._spares_worker = group, False
        self._loading_since: float | None = None
        self._loaded_for = self._most_loading = 0.0
        self._statement_ends = math.inf
        self._earlier = 0.0  # what the tests before this one were charged

    @property
    def _used(self) -> float:
        return max(0, sum(list(self._cpu_by_pid.values())) - self._base_cpu) + self._asleep

    @property
    def seconds(self) -> float:
        """What counts against the test, which leaves out loading the submission."""
        used, since = self._used, self._loading_since
        loading = min(self._most_loading, self._loaded_for + (0 if since is None else used - since))
        return used - loading - self._earlier

    def renew(self, allowance: Allowance) -> None:
        """Count from zero, for a worker that goes on to another test."""
        self._earlier += self.charged_now()
        self.allowance = allowance

    def start_statement(self, seconds: float, most_loading: float) -> None:
        used = self._used
        self._statement_ends, self._most_loading = used + seconds, most_loading
        self._loading_since = used if self._loading_since is None else self._loading_since

    def end_loading(self) -> None:
        self._statement_ends = math.inf
        if self._loading_since is not None:
            with contextlib.suppress(psutil.Error):
                self._cpu_by_pid[self._main.pid] = sum(self._main.cpu_times()[:2])
            self._loaded_for, self._loading_since = self._loaded_for + self._used - self._loading_since, None

    def charged_now(self) -> float:
        if not self._done.is_set():
            self.sample()
        return self.seconds

    def family(self) -> list[psutil.Process]:
        if sys.platform == "win32":
            with contextlib.suppress(psutil.Error):  # Windows keeps nothing of a process that has ended
                self._descendants = self._main.children(recursive=True)
            return [self._main, *self._descendants]
        family = [self._main]
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if pid not in (self._main.pid, self._group) and os.getpgid(pid) == self._group:
                    family.append(psutil.Process(pid))
        return family

    def sample(self, elapsed: float = 0) -> Exceeded | None:
        before, memory, asleep, alive = self._used, 0.0, self.in_call, 0
        for process in self.family():
            with contextlib.suppress(psutil.Error), process.oneshot():
                self._cpu_by_pid[process.pid] = sum(process.cpu_times()[:2])
                if process.status() != psutil.STATUS_ZOMBIE:
                    alive += 1
                    memory += max(0, private_mb(process) - self._base_mb)
                    # Windows calls every process running, so there, not advancing is all that we know.
                    asleep &= process.status() in _ASLEEP or sys.platform == "win32"
        if asleep and self._used == before:
            self._asleep += elapsed
        self.peak_mb = max(self.peak_mb, memory)
        limits = {
            Exceeded.MEMORY: memory > self.allowance.memory_mb,
            Exceeded.PROCESSES: alive > MAX_PROCESSES,
            Exceeded.STATEMENT: self._used > self._statement_ends + _GRACE,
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
                if self._used > self._statement_ends and sys.platform != "win32":
                    self._main.send_signal(signal.SIGUSR2)
                last = now
        if not self._spares_worker:
            self._kill()  # also when the worker died by itself: its children may be holding its pipes open

    def _ask_where(self) -> None:
        """On this signal a worker dumps its stack and dies. A starved one may need a moment to."""
        if sys.platform == "win32":
            from mlgrade.worker.alone import ask_where

            self.family()  # while it can still be asked for its children
            ask_where(self._main.pid)
        else:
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
        if sys.platform == "win32" or self._group != self._main.pid:
            with contextlib.suppress(psutil.Error):
                family = self.family()
                self.had_company |= len(family) > 1
                for process in family:
                    with contextlib.suppress(psutil.Error):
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
        if self._spares_worker:
            self._kill()

    def release(self) -> None:
        """Stop watching, and leave the worker running until `stop`."""
        self._spares_worker = True
        self._done.set()
        self.join()
