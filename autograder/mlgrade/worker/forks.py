"""Forking on the judge's request: from the process that has the libraries, or from one that has a submission too."""

import contextlib
import os
import signal
import socket
import struct
import traceback
from collections.abc import Callable
from typing import NoReturn

NUMBER = struct.Struct("<q")
FORK, PING = 0, -1  # any other request is the pid of a worker to end
_leave = os._exit


def kill_group(pid: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def _fork(control: socket.socket, serve: Callable[[list[int]], NoReturn], pipes: list[int]) -> int:
    if pid := os.fork():
        return pid
    try:
        control.close()
        serve(pipes)
    except BaseException:
        traceback.print_exc()
    _leave(1)


def serve_forks(
    control: socket.socket, serve: Callable[[list[int]], NoReturn], before_fork: Callable[[], object] = tuple
) -> NoReturn:
    """`serve` runs in each fork, with the pipes for its requests, its replies and its output."""
    workers = set()
    try:
        while (message := socket.recv_fds(control, NUMBER.size, 3))[0]:
            (request,), pipes, answer = NUMBER.unpack(message[0]), message[1], 0
            if request == FORK:
                before_fork()
                workers.add(answer := _fork(control, serve, pipes))
            elif request != PING:
                workers.discard(request)
                kill_group(request)
                answer = os.waitstatus_to_exitcode(os.waitpid(request, 0)[1])
            for pipe in pipes:
                os.close(pipe)
            control.sendall(NUMBER.pack(answer))
    finally:  # the judge is done or dead, and nothing may outlive it
        for pid in workers:
            kill_group(pid)
        _leave(0)
