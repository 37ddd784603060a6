"""A worker's life: raise the boundary, lay out the submission, then answer calls until the judge hangs up."""

import importlib
import marshal
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import msgspec

import mlgrade
from mlgrade.course.config import PROBES
from mlgrade.files import write_tree
from mlgrade.worker import boundary, snapshot
from mlgrade.worker.channel import Channel
from mlgrade.worker.errors import SuiteMistake, describe_error
from mlgrade.worker.forks import serve_forks
from mlgrade.worker.habits import Habits, fingerprints
from mlgrade.worker.loading.finder import Finder
from mlgrade.worker.loading.statements import TopLevel
from mlgrade.worker.protocol import SUBMISSION, Returned, Setup
from mlgrade.worker.rules import unresolved
from mlgrade.worker.trace import start_tracing, trace_suite

_leave = os._exit


def _lay_out(setup: Setup, folder: Path) -> None:
    write_tree(folder, setup.files)
    for name, source in setup.linked.items():
        if name not in setup.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (os.symlink if setup.layers.landlock or setup.layers.user else shutil.copyfile)(source, folder / name)


class _Session:
    def __init__(self, setup: Setup, channel: Channel) -> None:
        self._setup, self._channel, self._scratch = setup, channel, Path(setup.scratch)
        self._folder = self._scratch / SUBMISSION
        self._root = (self._folder / setup.root).resolve()
        boundary.limit_resources(setup.memory_mb)
        boundary.enter(setup.layers, self._scratch, setup.judge_pid, setup.shared_folders)
        _lay_out(setup, self._folder)
        self._root.mkdir(parents=True, exist_ok=True)
        os.chdir(self._root)
        os.environ.update(dict.fromkeys(["HOME", "TMPDIR", "TEMP", "MPLCONFIGDIR"], setup.scratch))
        tempfile.tempdir = None
        sys.dont_write_bytecode = True
        sys.argv[1:] = []
        sys.path.insert(0, str(self._root))
        vars(mlgrade)["check"] = lambda *_, **__: None  # students leave the call in their notebooks
        channel.know_files(self._folder, setup.own)
        channel.shows_loading = setup.observing.debug
        self._top = TopLevel(setup, self._folder, channel)
        self._top.watcher.question = setup.question
        self._habits = Habits(channel, setup.seed, setup.observing.figures, self._top.watcher)
        self._examine: Callable[[BaseException], None] = lambda error: None
        if setup.observing.debug:
            from mlgrade.worker.debugger import Debugger

            self._examine = Debugger(channel).examine
        if setup.observing.trace == "suite":
            trace_suite(channel)
        elif setup.observing.trace:
            start_tracing(channel, every_line=setup.observing.trace == "lines")
        Finder(self._top)
        self._probes = cache(self._load_probes)
        self._snapshot: snapshot.Snapshot | None = None

    def _load_probes(self) -> ModuleType:
        module = sys.modules["mlgrade_probes"] = ModuleType("mlgrade_probes")
        exec(marshal.loads(self._setup.probes), vars(module))
        return module

    def _write_files(self, files: Mapping[str, bytes]) -> None:
        for name in files:
            Path(name).unlink(missing_ok=True)  # it may be a link to data that cannot be written
        write_tree(Path(), files)

    def _load(self, modules: list[str], to_fork: bool) -> bool:
        """Returns whether tests can be forked from here. One that needs a module which failed will meet its error."""
        before = snapshot.shared_things() if to_fork else set()
        for module in modules:
            with suppress(Exception):
                importlib.import_module(module)
        with suppress(OSError):
            if to_fork and snapshot.shared_things() <= before:
                self._snapshot = snapshot.Snapshot(self._scratch)
        return bool(self._snapshot)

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
                chores: dict[str, Callable[..., Any]] = {
                    "write_files": self._write_files,
                    "load": self._load,
                    "seed": self._habits.seed,
                    "canary": boundary.canary,
                    "unresolved": unresolved,
                }
                return chores[names[0]]
            case [start]:
                pass
        return reduce(getattr, names, start)  # type: ignore[return-value]

    def _answer(self, origin: Any, names: list[str], args: list[Any], kwargs: dict[str, Any]) -> None:
        try:
            self._habits.return_to(self._top.directory)
            function = self._target(origin, names)
            before = fingerprints(args) if origin == "student" else None
            value = function(*args, **kwargs)
            # A function that returns nothing is meant to work in place.
            if before and value is not None and before != fingerprints(args):
                self._habits.report_mutation(function)
            self._habits.after_call()
            self._channel.send(Returned(value, self._channel.flush_output()))
        except BaseException as error:
            self._examine(error)
            raised = describe_error(self._top.cause_of(error), error, self._channel, self._folder)
            self._channel.send(msgspec.structs.replace(raised, printed_bytes=self._channel.flush_output()))

    def serve(self) -> NoReturn:
        self._channel.send(Returned(None))
        with suppress(EOFError, ConnectionError):
            while os.getpid() == self._channel.pid and not self._snapshot:
                self._answer(*self._channel.receive())
        if self._snapshot and os.getpid() == self._channel.pid:
            serve_forks(self._channel.as_socket(), self._serve_as_fork, self._snapshot.restore_files)
        _leave(0)

    def _serve_as_fork(self, pipes: list[int]) -> NoReturn:
        assert self._snapshot
        self._snapshot.restore_after_fork()
        self._snapshot = None
        self._channel.connect(pipes)
        self._top.watcher.question = self._channel.receive()
        self.serve()


def serve(pipes: list[int]) -> NoReturn:
    channel = Channel(pipes)
    _Session(msgspec.convert(channel.receive(), Setup), channel).serve()
