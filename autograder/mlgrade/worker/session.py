"""A worker's life: raise the boundary, lay out the submission, then answer calls until the judge hangs up."""

import importlib
import marshal
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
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
from mlgrade.worker.habits import Habits
from mlgrade.worker.links import WorkerLinks
from mlgrade.worker.loading.finder import Finder
from mlgrade.worker.loading.statements import TopLevel
from mlgrade.worker.operators import OPERATORS, read
from mlgrade.worker.protocol import SUBMISSION, Packed, Raised, Returned, Setup, Sharing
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
        sys.path += [str(self._folder / root) for root in setup.other_roots]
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
        self._links = WorkerLinks()
        self._released: list[int] = []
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

    def _chore(self, name: str, args: list[Any]) -> Any:
        chores: dict[str, Callable[..., Any]] = {
            "write_files": self._write_files,
            "load": self._load,
            "seed": self._habits.seed,
            "canary": boundary.canary,
            "unresolved": unresolved,
        }
        return chores[name](*args)

    def _function(self, action: str, subject: Any) -> Any:
        match action:
            case "read":
                return partial(read, subject)
            case "operate":
                return OPERATORS[subject]
            case "probe" if not hasattr(self._probes(), subject):
                raise SuiteMistake(f"{PROBES} has no function `{subject}`")
            case "probe":
                return getattr(self._probes(), subject)
        return subject

    def _call(self, action: str, request: Any, changes: list[Any], released: list[int], sharing: Sharing) -> None:
        """Sends the result. The changes to arguments are sent after an error too."""
        links, value = self._links, None
        subject, args, keywords = links.receive(changes, request)
        for number in released:
            links.forget(number)
        try:
            value = self._function(action, subject)(*args, **dict(keywords))
            self._habits.after_call()
        finally:
            changed = [] if action == "read" else links.changed()
            changes = links.pack_changes(changed if sharing == "show" else [])
            printed = self._channel.take_printed()
            self._channel.send(Packed(links.pack_result(value), changes, printed, bool(changed)))
            if changed and sharing == "hide":
                links.keep_to_itself(changed)
            self._released = links.treat_as_copies(changed) if changed and sharing == "copy" else []

    def _answer(self, request: list[Any]) -> None:
        reply: Returned | Raised = Returned()
        self._released = []
        try:
            self._habits.return_to(self._top.directory)
            if request[0] == "chore":
                reply = Returned(self._chore(*request[1:]))
            else:
                self._call(*request)
        except BaseException as error:
            self._examine(error)
            reply = describe_error(self._top.cause_of(error), error, self._channel, self._folder)
        request.clear()  # or it would count as holding the arguments
        reply.released = self._released + self._links.sweep()
        reply.printed_bytes = self._channel.flush_output()
        self._channel.send(reply)

    def serve(self) -> NoReturn:
        self._channel.send(Returned(None))
        with suppress(EOFError, ConnectionError):
            while os.getpid() == self._channel.pid and not self._snapshot:
                self._answer(self._channel.receive())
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
