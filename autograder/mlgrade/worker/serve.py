"""A worker's life: raise the boundary, lay out the submission, then answer calls until the judge hangs up."""

import importlib
import marshal
import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import msgspec

from mlgrade import wire
from mlgrade.files import write_tree
from mlgrade.worker import boundary
from mlgrade.worker.channel import Channel
from mlgrade.worker.finder import Finder
from mlgrade.worker.habits import Habits, fingerprints
from mlgrade.worker.module import family_of
from mlgrade.worker.protocol import SUBMISSION, Raised, Returned, Setup
from mlgrade.worker.trace import start_tracing

_leave = os._exit


class _Session:
    def __init__(self, setup: Setup, channel: Channel) -> None:
        self._setup, self._channel = setup, channel
        scratch = Path(setup.scratch)
        self._folder = scratch / SUBMISSION
        self._root = (self._folder / setup.root).resolve()
        boundary.limit_resources(setup.memory_mb)
        boundary.enter(setup.layers, scratch, setup.judge_pid)
        write_tree(self._folder, setup.files)
        self._root.mkdir(parents=True, exist_ok=True)
        os.environ.update(dict.fromkeys(["HOME", "TMPDIR", "TEMP", "MPLCONFIGDIR"], setup.scratch))
        tempfile.tempdir = None
        sys.dont_write_bytecode = True
        sys.argv[1:] = []
        sys.path.insert(0, str(self._root))
        channel.know_files(self._folder, setup.own)
        self._habits = Habits(channel, setup.seed, setup.aids.figures)
        self._examine: Callable[[BaseException], None] = lambda error: None
        if setup.aids.debug:
            from mlgrade.worker.debugger import Debugger

            self._examine = Debugger(channel).examine
        if setup.aids.trace:
            start_tracing(channel, every_line=setup.aids.trace == "lines")
        self._finder = Finder(setup, self._folder, channel)
        sys.meta_path.insert(0, self._finder)
        self._probes = cache(self._load_probes)

    def _load_probes(self) -> ModuleType:
        module = sys.modules["mlgrade_probes"] = ModuleType("mlgrade_probes")
        exec(marshal.loads(self._setup.probes), vars(module))
        return module

    def _target(self, origin: Any, names: list[str]) -> Callable[..., Any]:
        """`origin` is the name of a place to look, or a list of one object that an earlier call returned."""
        match origin:
            case "student":
                start, names = importlib.import_module(names[0]), names[1:]
            case "probes":
                start = self._probes()
            case "worker":
                chores = {
                    "write_files": lambda files: write_tree(self._root, files),
                    "canary": boundary.canary,
                }
                return chores[names[0]]  # type: ignore[return-value]
            case [start]:
                pass
        return reduce(getattr, names, start)  # type: ignore[return-value]

    def answer(self, origin: Any, names: list[str], args: list[Any], kwargs: dict[str, Any]) -> None:
        try:
            os.chdir(self._root)
            function = self._target(origin, names)
            before = fingerprints(args) if origin == "student" else None
            value = function(*args, **kwargs)
            # A function that returns nothing is meant to work in place.
            if before and value is not None and before != fingerprints(args):
                self._habits.report_mutation(function)
            self._habits.after_call()
            sys.stderr.flush()
            self._channel.send(Returned(value))
        except BaseException as error:
            self._examine(error)
            self._channel.send(self._explain(error))

    def _explain(self, error: BaseException) -> Raised:
        traceback.clear_frames(error.__traceback__)  # frees what a MemoryError was holding
        if isinstance(error, NameError):  # the top-level statement that should have made the name is the cause
            error = self._finder.failures.get(error.name or "", error)
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        message = str(error)
        if isinstance(error, SyntaxError):
            frames.append((error.filename or "", error.lineno or 1))
            message = error.msg
        elif isinstance(error, wire.WireError):
            message = f"the result cannot be sent back: {error}"
        return Raised(
            kind=type(error).__name__,
            family=family_of(error),
            message=message[:1000].replace(f"{self._folder}{os.sep}", ""),
            place=self._channel.place_among(reversed(frames)),
            by_student=bool(self._channel.place_among(frames[-1:])),
            trace=" > ".join(f"{Path(file).name}:{line}" for file, line in frames[-8:]),
        )


def serve() -> NoReturn:
    channel = Channel()
    session = _Session(msgspec.convert(channel.receive(), Setup), channel)
    channel.send(Returned(None))
    try:
        while os.getpid() == channel.pid:
            session.answer(*channel.receive())
    except EOFError:
        pass
    _leave(0)
