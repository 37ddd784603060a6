"""Noting what of the student's code runs, so that a change need not be followed by every test."""

import sys
import threading
from functools import cache
from types import FrameType
from typing import Any

from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import Entered


def start_tracing(channel: Channel, every_line: bool) -> None:
    """Lines make loops several times slower; the first lines of functions cost little."""
    report = cache(lambda file, line: channel.send(Entered((file, line))))

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if not (file := channel.own_name(frame.f_code.co_filename)):
            return None
        if not every_line:
            return report(file, frame.f_code.co_firstlineno)
        if event == "line":
            report(file, frame.f_lineno)
        return trace

    threading.settrace(trace)
    sys.settrace(trace)
