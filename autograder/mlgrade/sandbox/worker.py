"""One running worker, as the judge sees it. Whatever the worker does, a call returns or raises `Stopped`."""

import codecs
import contextlib
import os
import re
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mlgrade import scratch, wire
from mlgrade.errors import UsageError
from mlgrade.sandbox.launcher import Launcher
from mlgrade.sandbox.monitor import Allowance, Exceeded, Monitor
from mlgrade.worker.boundary import spare_user
from mlgrade.worker.protocol import SUBMISSION, Event, KillingItself, Place, Raised, Reply, Returned, Setup

_KEPT_OUTPUT = 2**15
_SIGNALS_TO_END = (1, 9, 15)  # HUP, KILL and TERM, which no mistake in a program raises
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")
_DUMP = "Stack (most recent call first):"
_FRAME = re.compile(rf'File ".*?[/\\]{SUBMISSION}[/\\](.*)", line (\d{{1,9}})')


@dataclass(eq=False)
class Stopped(Exception):
    """The worker is gone: stopped at a limit, or else it ended by itself as `cause` says."""

    exceeded: Exceeded | None
    cause: str
    place: Place | None


def _remove_files_of(user: int) -> None:
    """Without Landlock, a worker can leave files wherever everybody may write."""
    for folder in {tempfile.gettempdir(), *_SHARED_FOLDERS}:
        for path in Path(folder).glob("*"):
            with contextlib.suppress(OSError):
                if path.lstat().st_uid == user:
                    scratch.remove(path)
                    path.unlink()


class Worker(contextlib.AbstractContextManager["Worker"]):
    def __init__(
        self, launcher: Launcher, setup: Setup, allowance: Allowance, on_event: Callable[[Event], str | None]
    ) -> None:
        self._on_event, self._own = on_event, setup.own
        self._stopped: Stopped | None = None
        self._killing_itself: KillingItself | None = None
        self._tail, self._drained, self._printed = b"", 0, 0
        self._output_came = threading.Condition()
        self._writes_outside = setup.layers.user and not setup.layers.landlock
        self._scratch = scratch.new_folder()
        self._process = launcher.start()
        self._drain = threading.Thread(target=self._keep_output, daemon=True)
        self._drain.start()
        try:
            fields = msgspec.to_builtins(setup, builtin_types=[bytes]) | {
                "scratch": str(self._scratch),
                "judge_pid": os.getpid(),
            }
            wire.dump(fields, self._process.requests)
            wire.load(self._process.replies)
        except (OSError, EOFError):
            self._process.end()
            self._clean_up()
            raise UsageError(f"A worker could not start: {self.output[-1000:]}") from None
        self.monitor = Monitor(self._process.pid, allowance, setup.layers.user and not setup.layers.seccomp)
        self.monitor.start()

    def _keep_output(self) -> None:
        with self._process.output as output:
            while chunk := output.read1(2**16):  # type: ignore[attr-defined]
                with self._output_came:
                    self._tail, self._drained = (self._tail + chunk)[-_KEPT_OUTPUT:], self._drained + len(chunk)
                    self._output_came.notify_all()

    @property
    def output(self) -> str:
        """The end of what was printed, without the stack dump of a sudden end."""
        with self._output_came:
            self._output_came.wait_for(lambda: self._drained >= self._printed or self._stopped, timeout=0.5)
        return re.split(rf"Fatal Python error|{re.escape(_DUMP)}", self._tail.decode(errors="replace"))[0]

    def call(
        self, request: list[Any], keep: Callable[[Any], wire.Token], resolve: Callable[[wire.Token], Any]
    ) -> Returned | Raised:
        if self._stopped:
            raise self._stopped
        self.monitor.in_call = True
        cause = ""
        try:
            wire.dump(request, self._process.requests, keep)
            try:
                while not isinstance(reply := self._receive(resolve), Returned | Raised):
                    if isinstance(reply, KillingItself):
                        self._killing_itself = reply
                    elif (answer := self._on_event(reply)) is not None:
                        wire.dump(answer, self._process.requests)
                self._printed = reply.printed_bytes
                return reply
            except (wire.WireError, msgspec.ValidationError, UnicodeError):
                cause = "sent the grader something that it cannot read"
        except (OSError, EOFError):
            cause = "" if self.monitor.wait_for_end() else "closed its line to the grader"
        finally:
            self.monitor.in_call = False
        raise self._stop(cause)

    def _receive(self, resolve: Callable[[wire.Token], Any]) -> Reply:
        most = self.monitor.allowance.memory_mb * 2**20
        message = wire.load(self._process.replies, resolve, wire.MAX_HEADER_BYTES, most)
        reply: Reply = msgspec.convert(message, Reply)
        return reply

    def _stop(self, cause: str = "") -> Stopped:
        if self._stopped:
            return self._stopped
        self.monitor.sample()
        self.monitor.stop()
        try:
            status = self._process.end()
        finally:
            self._clean_up()
        exceeded = self.monitor.exceeded
        if -status in _SIGNALS_TO_END and not (cause or exceeded or self._killing_itself):
            exceeded = Exceeded.KILLED
        ended = (
            f"crashed Python ({signal.strsignal(-status)})" if status < 0 else f"ended Python with exit code {status}"
        )
        place = self._killing_itself.place if self._killing_itself else self._last_place()
        self._stopped = Stopped(exceeded, cause or ended, place)
        return self._stopped

    def _last_place(self) -> Place | None:
        _, dumped, stack = self._tail.decode(errors="replace").rpartition(_DUMP)
        escaped = {codecs.encode(name, "ascii", "backslashreplace").decode(): name for name in self._own}
        for file, line in _FRAME.findall(stack if dumped else ""):
            if name := escaped.get(file) or escaped.get(file.replace("\\", "/")):
                return name, int(line)
        return None

    def _clean_up(self) -> None:
        self._drain.join(timeout=1)
        for stream in (self._process.requests, self._process.replies):
            with contextlib.suppress(OSError):
                stream.close()
        scratch.remove(self._scratch)
        if self._writes_outside:
            _remove_files_of(spare_user(self._process.pid))

    def close(self) -> None:
        self._stop()

    def __exit__(self, *_: object) -> None:
        self.close()


def run_chore(launcher: Launcher, setup: Setup, name: str, *args: object) -> Any:
    """One of the harness's own functions, in a worker of its own."""
    allowance = Allowance(seconds=120, deadline=time.monotonic() + 600, memory_mb=setup.memory_mb)
    with Worker(launcher, setup, allowance, on_event=lambda event: None) as worker:
        try:
            reply = worker.call(["worker", [name], args, {}], wire.refuse, lambda token: token)
        except Stopped as stopped:
            raise UsageError(f"The worker for the check `{name}` {stopped.cause}.") from None
    if not isinstance(reply, Returned):
        raise UsageError(f"The check `{name}` failed in its worker: {reply.kind}: {reply.message}")
    return reply.value
