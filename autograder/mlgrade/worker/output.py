"""Standard output and error in a worker. They can be rewrapped or closed, and a flood is dropped."""

import io
import os
import sys
from typing import Any

from mlgrade.worker.channel import Channel

MAX_PRINTED = 2**20


class _Sink(io.RawIOBase):
    def __init__(self, channel: Channel, number: int) -> None:
        self._channel, self._number = channel, number

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._number

    def close(self) -> None:
        pass

    def write(self, data: Any) -> int:
        channel, size = self._channel, memoryview(data).nbytes
        # What a file prints as it loads says nothing about any one test.
        if channel.printed_bytes < MAX_PRINTED and (channel.shows_loading or not channel.is_loading):
            size = os.write(channel.output, data[: MAX_PRINTED - channel.printed_bytes])
            channel.printed_bytes += size
            channel.keep_printed(self._number, bytes(data[:size]))
            if channel.printed_bytes >= MAX_PRINTED:
                channel.report_habit("prints")
        return size


class _Stream(io.TextIOWrapper):
    def close(self) -> None:
        self.flush()


def take_over_output(channel: Channel) -> None:
    sys.stdout, sys.stderr = (
        _Stream(io.BufferedWriter(_Sink(channel, number)), "utf-8", "replace", line_buffering=True) for number in (1, 2)
    )
    sys.__stdout__, sys.__stderr__ = sys.stdout, sys.stderr  # type: ignore[misc]
