"""Importing a student's file one statement at a time, so that its script cannot cost its definitions."""

import __future__

import ast
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import Habit, HabitSeen, Setup
from mlgrade.worker.script import IMPORTS, Outline, bound_names, is_definition, walk_now
from mlgrade.worker.watch import Watcher, instrument

STATEMENT_SECONDS = 1


class Unusable(Exception):
    """Intake could not decide on this file."""


class _StatementTooSlow(BaseException):
    pass


def family_of(error: BaseException) -> str:
    return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")


@contextmanager
def _cpu_limit(seconds: float | None) -> Iterator[None]:
    if not seconds or sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _StatementTooSlow

    signal.signal(signal.SIGPROF, interrupt)
    outer = signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *outer)


class Finder:
    """Hands the student's own files to `Loader`; everything else is imported as usual."""

    def __init__(self, setup: Setup, folder: Path, channel: Channel) -> None:
        self.setup, self.channel = setup, channel
        self.watcher = Watcher(setup.rules, channel)
        self.own_modules = {
            part.removesuffix(".py") for name in setup.files for part in PurePosixPath(name).parts
        }
        self.failures: dict[str, BaseException] = {}
        self._unusable = {str(folder / name): reason for name, reason in setup.unusable.items()}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.rpartition(".")[2] not in self.own_modules:
            return None
        spec = PathFinder.find_spec(name, path)
        origin = spec.origin if spec and spec.origin else ""
        if origin in self._unusable:
            raise Unusable(self._unusable[origin])
        if not (spec and self.channel.own_name(origin)):
            return None
        spec.loader = Loader(name, origin, self)
        return spec


class Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, finder: Finder) -> None:
        super().__init__(name, path)
        self._finder = finder
        self._failures: dict[str, BaseException] = {}

    def exec_module(self, module: ModuleType) -> None:
        self._namespace = vars(module)
        tree = ast.parse(self.get_data(self.path), self.path)
        # Compiling it whole finds the remaining syntax errors and the `__future__` imports.
        self._flags = compile(tree, self.path, "exec").co_flags & __future__.annotations.compiler_flag
        self._outline = Outline(tree.body, self._finder.own_modules)
        script = self._outline.script()
        needed = self._outline.needed(script) if script else []
        self._skipped = [statement for statement in script if statement not in needed]
        with self._finder.watcher.loading():
            for statement in tree.body:
                if statement not in self._skipped:
                    self._run(statement)
        if self._skipped:
            self._report("script", self._skipped[0])
        self._namespace.setdefault("__getattr__", self._missing_name)

    def _run(self, statement: ast.stmt) -> None:
        module = ast.Module([statement], [])
        watched = instrument(module) if self._finder.setup.rules else module
        code = compile(watched, self.path, "exec", self._flags)
        if any(isinstance(node, IMPORTS) for node in walk_now(statement)):
            exec(code, self._namespace)  # a file that cannot import what it names does not load
            return
        # A statement that names its result may be building something that the definitions use.
        seconds = (
            self._finder.setup.seconds / 2
            if bound_names(statement) or is_definition(statement)
            else STATEMENT_SECONDS
        )
        try:
            with _cpu_limit(seconds):
                exec(code, self._namespace)
        except _StatementTooSlow:
            self._report("script_slow", statement)
        except BaseException as error:
            self._report("script_failed", statement, family_of(error))
            for failures in (self._failures, self._finder.failures):
                failures.update(dict.fromkeys(bound_names(statement), error))

    def _report(self, habit: Habit, statement: ast.stmt, family: str = "") -> None:
        channel = self._finder.channel
        channel.report(HabitSeen(habit, channel.place_among([(self.path, statement.lineno)]), family))

    def _missing_name(self, name: str) -> Any:
        """Another file, or a test, wants a name after all: make it now, or say why it could not be made."""
        wanted = [] if name.startswith("__") else self._outline.needed(self._skipped, [name])
        self._skipped = [statement for statement in self._skipped if statement not in wanted]
        for statement in wanted:
            self._run(statement)
        if name in self._namespace:
            return self._namespace[name]
        if name in self._failures:
            raise self._failures[name]
        raise AttributeError(f"{Path(self.path).name} does not define `{name}`")
