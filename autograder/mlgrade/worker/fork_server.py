"""The fork server: it imports the heavy libraries once, and never sees a submission or a secret.

Run as `python -m mlgrade.worker.fork_server FD MODULE...`. With FD "-", the process is one worker itself.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import struct
import sys
import traceback
from typing import NoReturn

NUMBER = struct.Struct("<q")
FORK, PING = 0, -1  # any other request is the pid of a worker to end


def _fork(control: socket.socket, pipes: list[int]) -> int:
    from mlgrade.worker.session import serve

    if pid := os.fork():
        return pid
    try:
        os.setsid()
        control.close()
        for standard, pipe in enumerate(pipes):
            os.dup2(pipe, standard)
            os.close(pipe)
        serve()
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def kill_group(pid: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def _end(pid: int) -> int:
    kill_group(pid)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve_forks(control: socket.socket) -> NoReturn:
    workers = set()
    try:
        while (message := socket.recv_fds(control, NUMBER.size, 3))[0]:
            (request,), pipes = NUMBER.unpack(message[0]), message[1]
            if request == FORK:
                workers.add(answer := _fork(control, pipes))
            elif request == PING:
                answer = 0
            else:
                workers.discard(request)
                answer = _end(request)
            for pipe in pipes:
                os.close(pipe)
            control.sendall(NUMBER.pack(answer))
    finally:  # the judge is done or dead, and nothing may outlive it
        for pid in workers:
            kill_group(pid)
        os._exit(0)


def main() -> None:
    channel, *preload = sys.argv[1:]
    gc.disable()  # imports make next to no garbage, and collecting takes a fifth of their time
    for module in preload:
        importlib.import_module(module)
    from mlgrade.worker import boundary, session

    boundary.available_layers()  # loads its libraries before the forks
    gc.freeze()
    gc.enable()
    if channel == "-":
        session.serve()
    _serve_forks(socket.socket(fileno=int(channel)))


if __name__ == "__main__":
    main()
