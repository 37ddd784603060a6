"""One worker in a process of its own, where there are no forks. Run as `python -m mlgrade.worker.alone MODULE...`.

It first writes its pid, since what the judge started may only be a launcher, as a venv's python.exe is.
"""

import contextlib
import os
import sys
import threading
import traceback

from mlgrade.worker import fork_server
from mlgrade.worker.forks import NUMBER

if sys.platform == "win32":
    import ctypes

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateEventW.restype = ctypes.c_void_p

    def _event(pid: int) -> ctypes.c_void_p:
        """Windows has no signals to send, so the judge sets this."""
        return ctypes.c_void_p(_kernel.CreateEventW(None, True, False, f"mlgrade-where-{pid}"))

    def ask_where(pid: int) -> None:
        _kernel.SetEvent(event := _event(pid))
        _kernel.CloseHandle(event)

    def _tell_where(output: int, leave: object = os._exit) -> None:
        """Dump the stack as faulthandler does, and end."""
        _kernel.WaitForSingleObject(_event(os.getpid()), -1)
        stack = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
        lines = (f'  File "{frame.f_code.co_filename}", line {line}\n' for frame, line in stack)
        os.write(output, "".join(["Stack (most recent call first):\n", *lines]).encode("ascii", "backslashreplace"))
        leave(1)  # type: ignore[operator]


def main() -> None:
    if sys.platform == "win32":
        threading.Thread(target=_tell_where, args=[os.dup(2)], daemon=True).start()
    else:
        with contextlib.suppress(PermissionError):  # it leads its group already
            os.setsid()
    sys.stdout.buffer.write(NUMBER.pack(os.getpid()))
    sys.stdout.buffer.flush()
    sys.argv.insert(1, "-")
    fork_server.main()


if __name__ == "__main__":
    main()
