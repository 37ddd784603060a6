"""Importing a student's file one statement at a time, so that its script cannot cost its definitions."""

import __future__

import ast
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path, PurePosixPath
from types import CodeType, ModuleType
from typing import Any

from mlgrade.worker.channel import Channel
from mlgrade.worker.errors import family_of
from mlgrade.worker.protocol import Habit, HabitSeen, Setup
from mlgrade.worker.rules import Watcher, instrument
from mlgrade.worker.script import IMPORTS, Outline, bound_names, is_definition, walk_now

STATEMENT_SECONDS = 1


class _StatementTooSlow(BaseException):
    pass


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


class Context:
    """What the loaders of one worker share. `failures` says why a top-level name could not be made."""

    def __init__(self, setup: Setup, channel: Channel) -> None:
        self.setup, self.channel = setup, channel
        self.watcher = Watcher(setup.rules, channel)
        self.own_modules = {part.removesuffix(".py") for name in setup.files for part in PurePosixPath(name).parts}
        self.failures: dict[str, BaseException] = {}


class Loader(SourceFileLoader):
    _imports_must_work = True  # a file that cannot import what it names does not load

    def __init__(self, name: str, path: str, context: Context) -> None:
        super().__init__(name, path)
        self._context, self._title = context, Path(path).name
        self._failures: dict[str, BaseException] = {}

    def exec_module(self, module: ModuleType) -> None:
        self._namespace = vars(module)
        tree = ast.parse(self.get_data(self.path), self.path)
        # Compiling it whole finds the remaining syntax errors and the `__future__` imports.
        self._flags = compile(tree, self.path, "exec").co_flags & __future__.annotations.compiler_flag
        self._outline = Outline(tree.body, self._context.own_modules)
        script = self._outline.script()
        needed = self._outline.needed(script) if script else []
        self._skipped = [statement for statement in script if statement not in needed]
        with self._context.watcher.loading():
            for statement in tree.body:
                if statement not in self._skipped:
                    self._run(statement)
        if self._skipped:
            self._report("script", self._skipped[0])
        self._namespace.setdefault("__getattr__", self._missing_name)

    def _compile(self, statement: ast.stmt) -> CodeType:
        module = ast.Module([statement], [])
        watched: ast.Module = instrument(module) if self._context.setup.rules else module
        code: CodeType = compile(watched, self.path, "exec", self._flags)
        return code

    def _run(self, statement: ast.stmt) -> None:
        code = self._compile(statement)
        if self._imports_must_work and any(isinstance(node, IMPORTS) for node in walk_now(statement)):
            exec(code, self._namespace)
            return
        # A statement that names its result may be building something that the definitions use.
        seconds = (
            self._context.setup.seconds / 2 if bound_names(statement) or is_definition(statement) else STATEMENT_SECONDS
        )
        try:
            with _cpu_limit(seconds):
                exec(code, self._namespace)
        except _StatementTooSlow:
            self._report("script_slow", statement)
        except BaseException as error:
            self._report("script_failed", statement, family_of(error))
            self._blame(bound_names(statement), error)

    def _blame(self, names: set[str], error: BaseException) -> None:
        for failures in (self._failures, self._context.failures):
            failures.update(dict.fromkeys(names, error))

    def _report(self, habit: Habit, statement: ast.stmt, family: str = "") -> None:
        channel = self._context.channel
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
        raise AttributeError(f"{self._title} does not define `{name}`")
