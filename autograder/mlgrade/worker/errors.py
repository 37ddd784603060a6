"""The facts about an exception in a worker: where it arose, and of what kind it is."""

import dis
import errno
import os
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType

from mlgrade import wire
from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import Raised


class Unusable(Exception):
    """Intake could not decide on this file."""


class SuiteMistake(Exception):
    """The suite asked for something that cannot work with any submission."""


def family_of(error: BaseException) -> str:
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


def _is_raised_in(folder: Path, step: TracebackType | None) -> bool:
    """By a `raise` statement there. A native library's errors also have the caller's line as their last."""
    while step and step.tb_next:
        step = step.tb_next
    if not (step and step.tb_frame.f_code.co_filename.startswith(str(folder))):
        return False
    return step.tb_frame.f_code.co_code[step.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def describe_error(
    error: BaseException, channel: Channel, folder: Path, failures: Mapping[str, BaseException]
) -> Raised:
    """`folder` holds the submission."""
    traceback.clear_frames(error.__traceback__)  # frees what a MemoryError was holding
    if isinstance(error, NameError):  # the top-level statement that should have made the name is the cause
        error = failures.get(error.name or "", error)
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 1))
        message = error.msg
    elif isinstance(error, wire.WireError):
        message = f"the result cannot be sent back: {error}"
    raised = Raised(
        kind=type(error).__name__,
        family=family_of(error),
        message=message[:1000].replace(f"{folder}{os.sep}", ""),
        origin="suite" if isinstance(error, SuiteMistake) else "harness",
        place=channel.place_among(reversed(frames)),
        trace=" > ".join(f"{Path(file).name}:{line}" for file, line in frames[-8:]),
    )
    for file, line in frames:
        if name := channel.suite_name(file):
            raised.origin, raised.suite_place = "suite", (name, line)
        elif file.startswith(str(folder)):
            raised.origin = "student"
    if isinstance(error, NotImplementedError) and _is_raised_in(folder, error.__traceback__):
        raised.cause = "unwritten"
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raised.cause = "full disk"
    elif isinstance(error, Unusable):
        raised.origin, raised.cause = "student", "unusable file"
    return raised
