"""A worker's life: raise the boundary, lay out the submission, then answer calls until the judge hangs up."""

import importlib
import marshal
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import msgspec

from mlgrade.course.config import PROBES
from mlgrade.files import write_tree
from mlgrade.worker import boundary
from mlgrade.worker.channel import Channel
from mlgrade.worker.errors import SuiteMistake, describe_error
from mlgrade.worker.finder import Finder
from mlgrade.worker.habits import Habits, fingerprints
from mlgrade.worker.protocol import SUBMISSION, Returned, Setup
from mlgrade.worker.rules import unresolved
from mlgrade.worker.trace import start_tracing, trace_suite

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
        self._habits = Habits(channel, setup.seed, setup.observing.figures)
        self._examine: Callable[[BaseException], None] = lambda error: None
        if setup.observing.debug:
            from mlgrade.worker.debugger import Debugger

            self._examine = Debugger(channel).examine
        if setup.observing.trace == "suite":
            trace_suite(channel)
        elif setup.observing.trace:
            start_tracing(channel, every_line=setup.observing.trace == "lines")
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
                if not hasattr(start, names[0]):
                    raise SuiteMistake(f"{PROBES} has no function `{names[0]}`")
            case "worker":
                chores = {
                    "write_files": lambda files: write_tree(self._root, files),
                    "canary": boundary.canary,
                    "unresolved": unresolved,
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
            self._channel.send(Returned(value, self._habits.output.written))
        except BaseException as error:
            self._examine(error)
            sys.stderr.flush()
            raised = describe_error(error, self._channel, self._folder, self._finder.failures)
            self._channel.send(msgspec.structs.replace(raised, printed_bytes=self._habits.output.written))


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
