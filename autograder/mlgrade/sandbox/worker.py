"""One running worker, as the judge sees it. Whatever the worker does, a call returns or raises `Stopped`."""

import codecs
import contextlib
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mlgrade import wire
from mlgrade.errors import UsageError
from mlgrade.sandbox.launcher import Launcher
from mlgrade.sandbox.monitor import Allowance, Exceeded, Monitor
from mlgrade.worker.protocol import SUBMISSION, Event, Place, Raised, Reply, Returned, Setup

_KEPT_OUTPUT = 2**15
_DUMP = "Stack (most recent call first):"
_FRAME = re.compile(rf'File ".*?[/\\]{SUBMISSION}[/\\](.*)", line (\d{{1,9}})')


@dataclass(eq=False)
class Stopped(Exception):
    """The worker is gone: stopped at a limit, or else it ended by itself as `cause` says."""

    exceeded: Exceeded | None
    cause: str
    place: Place | None


class Worker(contextlib.AbstractContextManager["Worker"]):
    def __init__(
        self, launcher: Launcher, setup: Setup, allowance: Allowance, on_event: Callable[[Event], str | None]
    ) -> None:
        self._on_event, self._own = on_event, setup.own
        self._stopped: Stopped | None = None
        self._tail = b""
        self._process = launcher.start()
        self._scratch = Path(tempfile.mkdtemp(prefix="mlgrade-")).resolve()
        self._drain = threading.Thread(target=self._keep_output, daemon=True)
        self._drain.start()
        try:
            fields = msgspec.to_builtins(setup, builtin_types=[bytes]) | {"scratch": str(self._scratch)}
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
                self._tail = (self._tail + chunk)[-_KEPT_OUTPUT:]

    @property
    def output(self) -> str:
        """The end of what was printed, without the stack dump of a sudden end."""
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
                    if (answer := self._on_event(reply)) is not None:
                        wire.dump(answer, self._process.requests)
                return reply
            except (wire.WireError, msgspec.ValidationError, UnicodeError):
                cause = "sent the grader something that it cannot read"
        except (OSError, EOFError):
            pass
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
        if status == -9 and not cause and not exceeded:  # killed from outside: the container ran out of memory
            exceeded = Exceeded.MEMORY
        ended = (
            f"crashed Python ({signal.strsignal(-status)})" if status < 0 else f"ended Python with exit code {status}"
        )
        self._stopped = Stopped(exceeded, cause or ended, self._last_place())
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
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self._scratch, ignore_errors=True)

    def __exit__(self, *_: object) -> None:
        self._stop()
