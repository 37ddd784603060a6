"""Starting worker processes: forks of a warm server on Linux, plain subprocesses elsewhere."""

import contextlib
import os
import site
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import platformdirs
import psutil

from mlgrade.errors import UsageError
from mlgrade.worker.boundary import is_portable
from mlgrade.worker.forks import FORK, NUMBER, PING

_INHERITED = ("OPENBLAS_", "LD_LIBRARY_PATH", "SYSTEMROOT", "MLGRADE_PORTABLE")


@dataclass(frozen=True)
class Process:
    pid: int
    requests: IO[bytes]
    replies: IO[bytes]
    output: IO[bytes]
    end: Callable[[], int]
    control: socket.socket | None = None  # the same line as `requests`, for a worker that goes on to fork others


class ParentGone(Exception):
    pass


class Parent:
    """A process that forks workers on request."""

    def __init__(self, control: socket.socket) -> None:
        self._control, self._lock = control, threading.Lock()

    def ask(self, request: int, pipes: Sequence[int] = ()) -> int:
        with self._lock, contextlib.suppress(OSError, struct.error):
            socket.send_fds(self._control, [NUMBER.pack(request)], pipes)
            return int(NUMBER.unpack(self._control.recv(NUMBER.size))[0])
        raise ParentGone

    def fork(self) -> Process:
        (ours, theirs), (replies, write_out), (output, write_errors) = socket.socketpair(), os.pipe(), os.pipe()
        streams = ours.makefile("wb"), os.fdopen(replies, "rb"), os.fdopen(output, "rb")
        try:
            pid = self.ask(FORK, [theirs.fileno(), write_out, write_errors])
        finally:
            theirs.close()
            os.close(write_out)
            os.close(write_errors)
        return Process(pid, *streams, lambda: self.ask(pid), ours)


def _environment() -> dict[str, str]:
    """Nothing of the TA's or of Gradescope's, and one thread, so that results repeat."""
    threads = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]
    return {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)} | {
        **dict.fromkeys(threads, "1"),
        **dict.fromkeys(["USER", "LOGNAME", "USERNAME"], "student"),
        **dict.fromkeys(["TMPDIR", "TEMP", "USERPROFILE"], tempfile.gettempdir()),
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
        "MLGRADE_WORKER": "1",
        "PYTHONUSERBASE": site.getuserbase(),  # where pip puts what it may not install for everybody
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # with larger pages a fork costs a sixth less
        "MPLBACKEND": "Agg",
        "MPLCONFIGDIR": os.path.join(platformdirs.user_cache_dir("mlgrade"), "matplotlib"),
        "CUDA_VISIBLE_DEVICES": "",
        "JOBLIB_MULTIPROCESSING": "0",
    }


class Launcher(contextlib.AbstractContextManager["Launcher"]):
    """Make it early: the server imports while the judge gets ready. One launcher serves many gradings."""

    def __init__(self, preload: Sequence[str]) -> None:
        self.preload = list(preload)
        self.forks = not is_portable()
        self._lock = threading.Lock()
        self._spare: subprocess.Popen[bytes] | None = None
        if self.forks:
            self._start_server()
        else:
            self._spare = self._start_plain()

    def _python(self, module: str, *arguments: str) -> list[str]:
        return [sys.executable, "-P", "-m", f"mlgrade.worker.{module}", *arguments, *self.preload]

    def _start_server(self) -> None:
        self._control, theirs = socket.socketpair()
        self._parent = Parent(self._control)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._server = subprocess.Popen(
                self._python("fork_server", str(theirs.fileno())),
                env=_environment(),
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def _start_plain(self) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        command = self._python("alone")
        return subprocess.Popen(
            command, env=_environment(), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )

    @contextlib.contextmanager
    def _explaining_a_death(self) -> Iterator[None]:
        with contextlib.suppress(ParentGone):
            yield
            return
        self._server.wait()
        self._log.seek(0)
        reason = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(f"The process that loads the assignment's packages stopped. {reason}")

    def wait_until_loaded(self) -> None:
        if self.forks and self._server.poll() is None:
            with self._explaining_a_death():
                self._parent.ask(PING)

    def start(self) -> Process:
        if not self.forks:
            with self._lock:  # the next worker imports while this one works
                plain, self._spare = self._spare or self._start_plain(), self._start_plain()
            assert plain.stdin and plain.stdout and plain.stderr
            said = plain.stdout.read(NUMBER.size)
            pid = NUMBER.unpack(said)[0] if len(said) == NUMBER.size else plain.pid
            return Process(pid, plain.stdin, plain.stdout, plain.stderr, plain.wait)
        with self._lock:
            if self._server.poll() is not None:
                self._stop_server()
                self._start_server()
        with self._explaining_a_death():
            return self._parent.fork()

    def _stop_server(self) -> None:
        self._control.close()
        self._log.close()
        self._server.kill()
        self._server.wait()

    def __exit__(self, *_: object) -> None:
        if self.forks:
            self._stop_server()
        elif self._spare:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(self._spare.pid).children():  # behind a launcher
                    child.kill()
            self._spare.kill()
            self._spare.communicate()
