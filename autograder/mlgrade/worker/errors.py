"""The facts about an exception in a worker: where it arose, and of what kind it is."""

import dis
import errno
import inspect
import os
import traceback
from pathlib import Path

from mlgrade import wire
from mlgrade.failure import Failure
from mlgrade.worker.channel import Channel
from mlgrade.worker.links import class_name
from mlgrade.worker.protocol import Raised, Reason, StatementKey


class Unusable(Exception):
    """Intake could not decide on this file."""


class SuiteMistake(Exception):
    """The suite asked for something that cannot work with any submission."""


class NeverMade(Exception):
    """Stands for the error of a top-level statement that did not end."""

    def __init__(self, key: StatementKey, reason: Reason) -> None:
        self.key, self.reason = key, reason


def family_of(error: BaseException) -> str:
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


def is_unwritten(error: BaseException, folder: Path) -> bool:
    """A `raise NotImplementedError` of the submission. A native library's also has the caller's line as its last."""
    step = error.__traceback__ if isinstance(error, NotImplementedError) else None
    while step and step.tb_next:
        step = step.tb_next
    if not (step and step.tb_frame.f_code.co_filename.startswith(str(folder))):
        return False
    return step.tb_frame.f_code.co_code[step.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _is_in(folder: Path, module: object) -> bool:
    return str(vars(module).get("__file__")).startswith(str(folder))


def describe_error(error: BaseException, seen: BaseException, channel: Channel, folder: Path) -> Raised:
    """`seen` is what the call raised. If it lacked a name, `error` is why that was never made."""
    traceback.clear_frames(seen.__traceback__)  # frees what a MemoryError was holding
    name = getattr(seen, "name", None) if isinstance(seen, NameError | AttributeError) else None
    if isinstance(error, NeverMade):
        return Raised("NameError", "NameError", "", "student", error.key[:2], None, error.reason, name or "", True)
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 1))
        message = error.msg
    elif isinstance(error, AttributeError) and inspect.ismodule(error.obj) and _is_in(folder, error.obj):
        message = f"{error.obj.__spec__.name if error.obj.__spec__ else ''} does not define `{error.name}`"
    elif isinstance(error, wire.WireError):
        message = f"the result cannot be sent back: {error}"
    raised = Raised(
        kind=type(error).__name__,
        family=family_of(error),
        message=message[:1000].replace(f"{folder}{os.sep}", ""),
        origin="suite" if isinstance(error, SuiteMistake) else "harness",
        place=channel.place_among(reversed(frames)),
        missing_name=name or "",
        is_from_loading=error is not seen,
        was_refused=any(isinstance(one, PermissionError) for one in (error, error.__context__)),
        lineage=[class_name(kind) for kind in type(error).__mro__ if issubclass(kind, Exception)],
        hint=error.hint if isinstance(error, Failure) else "",
        trace=" > ".join(f"{Path(file).name}:{line}" for file, line in frames[-8:]),
    )
    for file, line in frames:
        if suite_file := channel.suite_name(file):
            raised.origin, raised.suite_place = "suite", (suite_file, line)
        elif file.startswith(str(folder)):
            raised.origin = "student"
    if is_unwritten(error, folder):
        raised.cause = "unwritten"
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raised.cause = "full disk"
    elif isinstance(error, Unusable):
        raised.origin, raised.cause = "student", "unusable file"
    return raised
