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
import psutil

from mlgrade import scratch, wire
from mlgrade.errors import UsageError
from mlgrade.sandbox.launcher import Launcher, Parent, ParentGone, Process
from mlgrade.sandbox.monitor import Allowance, Exceeded, Monitor
from mlgrade.worker.boundary import spare_user
from mlgrade.worker.protocol import SUBMISSION, Event, KillingItself, Place, Raised, Reply, Returned, Setup

_KEPT_OUTPUT = 2**15
_PARENT_SECONDS = 60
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
    """`greeting` is the first message: a setup, or for a fork of `parent`, the name of its question."""

    def __init__(
        self,
        process: Process,
        setup: Setup,
        greeting: object,
        allowance: Allowance,
        on_event: Callable[[Event], str | None],
        parent: "Worker | None" = None,
    ) -> None:
        self._process, self._setup, self._on_event, self._parent = process, setup, on_event, parent
        self._stopped: Stopped | None = None
        self._killing_itself: KillingItself | None = None
        self._tail, self._drained, self._printed = b"", 0, 0
        self._output_came = threading.Condition()
        self._group: int = parent._group if parent else process.pid
        self.left_parent_sound = False
        self._drain = threading.Thread(target=self._keep_output, daemon=True)
        self._drain.start()
        try:
            wire.dump(greeting, process.requests)
            wire.load(process.replies, max_header=wire.MAX_HEADER_BYTES, max_bytes=wire.MAX_HEADER_BYTES)
        except (OSError, EOFError):
            self._end()
            self._clean_up()
            raise UsageError(f"A worker could not start: {self.output[-1000:]}") from None
        self.monitor = Monitor(process.pid, allowance, setup.layers.user and not setup.layers.seccomp, self._group)
        self.monitor.start()

    @classmethod
    def start(
        cls, launcher: Launcher, setup: Setup, allowance: Allowance, on_event: Callable[[Event], str | None]
    ) -> "Worker":
        setup = msgspec.structs.replace(setup, scratch=str(scratch.new_folder()), judge_pid=os.getpid())
        return cls(launcher.start(), setup, msgspec.to_builtins(setup, builtin_types=[bytes]), allowance, on_event)

    def become_parent(self) -> None:
        """After it has loaded the submission, and agreed to."""
        assert self._process.control
        self.monitor.release()
        self._process.control.settimeout(_PARENT_SECONDS)
        self._forks = Parent(self._process.control)

    def fork(self, question: str, allowance: Allowance, on_event: Callable[[Event], str | None]) -> "Worker":
        try:
            process = self._forks.fork()
            # The student's code has run in this parent, so its word is not taken for whom to watch and kill.
            if psutil.Process(process.pid).ppid() != self._process.pid:
                raise ParentGone
        except (ParentGone, psutil.Error, ValueError, OverflowError):
            raise UsageError("The worker that had loaded the submission is gone.") from None
        return Worker(process, self._setup, question, allowance, on_event, self)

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

    def call(self, request: list[Any]) -> Returned | Raised:
        if self._stopped:
            raise self._stopped
        self.monitor.in_call = True
        cause = ""
        try:
            wire.dump(request, self._process.requests)
            try:
                while not isinstance(reply := self._receive(), Returned | Raised):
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

    def _receive(self) -> Reply:
        most = self.monitor.allowance.memory_mb * 2**20
        message = wire.load(self._process.replies, wire.MAX_HEADER_BYTES, most)
        reply: Reply = msgspec.convert(message, Reply)
        return reply

    def _stop(self, cause: str = "") -> Stopped:
        if self._stopped:
            return self._stopped
        self.monitor.sample()
        self.monitor.stop()
        status = self._end()
        self.left_parent_sound &= not self.monitor.had_company
        self._clean_up()
        exceeded = self.monitor.exceeded
        if -status in _SIGNALS_TO_END and not (cause or exceeded or self._killing_itself):
            exceeded = Exceeded.KILLED
        ended = (
            f"crashed Python ({signal.strsignal(-status)})"
            if -signal.NSIG < status < 0
            else f"ended Python with exit code {status}"
        )
        place = self._killing_itself.place if self._killing_itself else self._last_place()
        self._stopped = Stopped(exceeded, cause or ended, place)
        return self._stopped

    def _end(self) -> int:
        try:
            status, self.left_parent_sound = self._process.end(), True
        except ParentGone:
            return -9
        return status

    def _last_place(self) -> Place | None:
        _, dumped, stack = self._tail.decode(errors="replace").rpartition(_DUMP)
        escaped = {codecs.encode(name, "ascii", "backslashreplace").decode(): name for name in self._setup.own}
        for file, line in _FRAME.findall(stack if dumped else ""):
            if name := escaped.get(file) or escaped.get(file.replace("\\", "/")):
                return name, int(line)
        return None

    def _clean_up(self) -> None:
        self._drain.join(timeout=1)
        for stream in (self._process.requests, self._process.replies):
            with contextlib.suppress(OSError):
                stream.close()
        if self._process.control:
            self._process.control.close()
        if not self._parent:
            scratch.remove(Path(self._setup.scratch))
        if self._setup.layers.user and not self._setup.layers.landlock:
            _remove_files_of(spare_user(self._group))

    def close(self) -> None:
        self._stop()

    def __exit__(self, *_: object) -> None:
        self.close()


def run_chore(launcher: Launcher, setup: Setup, name: str, *args: object) -> Any:
    """One of the harness's own functions, in a worker of its own."""
    allowance = Allowance(seconds=120, deadline=time.monotonic() + 600, memory_mb=setup.memory_mb)
    with Worker.start(launcher, setup, allowance, on_event=lambda event: None) as worker:
        try:
            reply = worker.call(["chore", name, args])
        except Stopped as stopped:
            raise UsageError(f"The worker for the check `{name}` {stopped.cause}.") from None
    if not isinstance(reply, Returned):
        raise UsageError(f"The check `{name}` failed in its worker: {reply.kind}: {reply.message}")
    return reply.value
