"""The worker's end of the line to the judge."""

import os
import socket
import sys
import threading
import traceback
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlgrade import wire
from mlgrade.course.config import PROBES
from mlgrade.worker.protocol import SUITE_PREFIX, Event, Habit, HabitSeen, Place, Reply

_MOST_PIECES = 10_000


class Channel:
    """It uses descriptors of its own, so that nothing which the student reads, prints or closes disturbs it."""

    def __init__(self, pipes: list[int]) -> None:
        self._own_files: dict[str, str] = {}
        self.is_loading = self.is_sending = self.shows_loading = False
        self._incoming, self._outgoing = os.fdopen(os.dup(pipes[0]), "rb"), os.fdopen(os.dup(pipes[1]), "wb")
        self.output = os.dup(pipes[2])
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        self.connect(pipes)

    def connect(self, pipes: list[int]) -> None:
        """Take these for the requests, the replies and the output, as a fork does in place of its parent's."""
        for pipe, number in zip(pipes, (self._incoming.fileno(), self._outgoing.fileno(), self.output), strict=True):
            os.dup2(pipe, number, inheritable=False)
            os.close(pipe)
        for standard in (1, 2):
            os.dup2(self.output, standard)
        self.pid, self.printed_bytes = os.getpid(), 0
        self.printed: list[tuple[int, bytearray]] = []  # since the last call ended
        self._lock = threading.RLock()
        self._reported: set[str] = set()

    def as_socket(self) -> socket.socket:
        return socket.socket(fileno=os.dup(self._incoming.fileno()))

    def flush_output(self) -> int:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # the student's code may have put anything there
                stream.flush()
        return self.printed_bytes

    def keep_printed(self, stream: int, piece: bytes) -> None:
        if not (self.printed and self.printed[-1][0] == stream):
            self.printed.append((stream, bytearray()))
        self.printed[-1][1].extend(piece)

    def take_printed(self) -> list[tuple[int, bytes]]:
        self.flush_output()
        printed, self.printed = self.printed[:_MOST_PIECES], []
        return [(stream, bytes(piece)) for stream, piece in printed]

    def receive(self) -> Any:
        return wire.load(self._incoming)

    def send(self, reply: Reply) -> None:
        message = {"type": type(reply).__name__} | {key: getattr(reply, key) for key in reply.__struct_fields__}
        if os.getpid() == self.pid:  # a process that the student forked has no voice
            with self._lock:
                self.is_sending = True
                try:
                    wire.dump(message, self._outgoing, wire.MAX_HEADER_BYTES)
                finally:
                    self.is_sending = False

    def report(self, event: Event) -> None:
        """Sent at once, so that a later crash cannot lose it."""
        if repr(event) not in self._reported:
            self._reported.add(repr(event))
            self.send(event)

    def report_habit(self, habit: Habit) -> None:
        if place := self.current_place():
            self.report(HabitSeen(habit, place))

    def know_files(self, folder: Path, own: list[str]) -> None:
        self._folder = str(folder)
        self._own_files = {str(folder / name): name for name in own}

    def is_in_submission(self, path: str) -> bool:
        return self._folder in path

    def own_name(self, filename: str) -> str | None:
        return self._own_files.get(filename)

    def suite_name(self, filename: str) -> str | None:
        if filename.startswith(SUITE_PREFIX):
            return filename.removeprefix(SUITE_PREFIX)
        return filename if filename == PROBES else None

    def place_among(self, innermost_first: Iterable[tuple[str, int]]) -> Place | None:
        own = ((self._own_files[file], line) for file, line in innermost_first if file in self._own_files)
        return next(own, None)

    def current_place(self) -> Place | None:
        """The line of the student's own code that is running."""
        return self.place_among(
            (frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe())
        )
