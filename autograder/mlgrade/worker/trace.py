"""Noting which code runs: the student's, to rerun only the tests that a change touches, or the suite's."""

import sys
import threading
from functools import cache
from types import FrameType
from typing import Any

from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import Entered, SuiteLine


def start_tracing(channel: Channel, every_line: bool) -> None:
    """Lines make loops several times slower; the first lines of functions cost little."""
    once = cache(lambda file, line, pid: channel.send(Entered((file, line))))

    def report(file: str, line: int) -> None:
        once(file, line, channel.pid)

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


def trace_suite(channel: Channel) -> None:
    report = cache(lambda file, line: channel.send(SuiteLine((file, line))))

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if not (file := channel.suite_name(frame.f_code.co_filename)):
            return None
        if event == "line":
            report(file, frame.f_lineno)
        return trace

    sys.settrace(trace)
