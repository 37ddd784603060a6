"""Running top-level statements in order. One that raises or runs too long is abandoned, and the rest go on."""

import __future__

import ast
import inspect
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from types import CodeType, FrameType
from typing import Any

from mlgrade.worker.channel import Channel
from mlgrade.worker.errors import NeverMade, family_of, is_unwritten
from mlgrade.worker.loading.names import IMPORTS, Namespace, bound_names
from mlgrade.worker.protocol import Abandoned, HabitSeen, LoadingEnded, Reason, Setup, StatementKey, StatementStarted
from mlgrade.worker.rules import Breach, Watcher, instrument

_leave = os._exit
_SHORTEST_CUT = 0.05


class _Interrupted(BaseException):
    pass


@dataclass(eq=False)
class Statement:
    """`error` is why it was abandoned; for one that lacked a name, why that name was never made."""

    node: ast.stmt
    key: StatementKey
    code: CodeType
    namespace: Namespace
    locals: Any = None
    began: float = 0
    is_interrupted: bool = False
    error: BaseException | None = None
    missing_name: str | None = None
    breaches: list[Breach] = field(default_factory=list)


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """So that `import seaborn, numpy` still gives numpy."""
    if not isinstance(node, IMPORTS) or len(node.names) == 1:
        return [node]
    parts = [type(node)(**dict(ast.iter_fields(node)) | {"names": [alias]}) for alias in node.names]  # type: ignore[arg-type]
    return [ast.copy_location(part, alias) for part, alias in zip(parts, node.names, strict=True)]


def _is_work(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Call) for part in ast.walk(node))


class TopLevel:
    """The judge times each statement from outside, and signals when its time is up."""

    def __init__(self, setup: Setup, folder: Path, channel: Channel) -> None:
        self.setup, self.folder, self.channel = setup, folder, channel
        self.watcher = Watcher(setup.rules, channel)
        self.abandoned: list[Statement] = []
        self.causes: dict[tuple[int, str], BaseException] = {}  # why a name of a namespace was never made
        self.running: list[Statement] = []
        self.after_statement: Callable[[Statement], None] = lambda statement: None
        self.directory = os.getcwd()
        self._skipped = dict(setup.skipped)
        self._assigned: set[tuple[int, str]] = set()
        self._loads = 0
        self._runner: Any = None
        if sys.platform != "win32":
            signal.signal(signal.SIGUSR2, self._interrupt)

    @contextmanager
    def loading(self) -> Iterator[None]:
        self._loads += 1
        self.channel.flush_output()
        self.channel.is_loading = True
        try:
            yield
        finally:
            self._loads -= 1
            if not self._loads:
                self._end_loading()
            elif self.running:
                self._begin(self.running[-1])

    def _end_loading(self) -> None:
        self.channel.flush_output()
        self.channel.is_loading = False
        if self._runner:
            self._runner = self._runner.close()
        if Path(os.getcwd()).is_relative_to(self.folder):
            self.directory = os.getcwd()
        self.channel.send(LoadingEnded())

    def compile(self, tree: Any, path: str, flags: int = 0) -> CodeType:
        mode = "eval" if isinstance(tree, ast.Expression) else "exec"
        plain: CodeType = compile(tree, path, mode, flags, dont_inherit=True)
        if not self.setup.rules:
            return plain
        self.watcher.remember_plain(plain, tree)
        watched: CodeType = compile(
            instrument(tree, bool(self.watcher.loop_rules)), path, mode, flags, dont_inherit=True
        )
        return watched

    def prepare(self, nodes: Iterable[ast.stmt], path: str, namespace: Namespace, flags: int = 0) -> list[Statement]:
        statements, file = [], self.channel.own_name(path) or os.path.relpath(path, self.folder)
        for index, node in enumerate(part for whole in nodes for part in _one_name_each(whole)):
            # Alone, any string would pass for the docstring.
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and index
            code = self.compile(ast.Module([] if is_text else [node], []), path, flags)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            statements.append(Statement(node, (file, node.lineno, node.col_offset), code, namespace))
        return statements

    def execute(self, statement: Statement) -> Any:
        """Just run it: errors are the caller's."""
        value = eval(statement.code, statement.namespace, statement.locals)
        if statement.code.co_flags & inspect.CO_COROUTINE:
            import asyncio

            self._runner = self._runner or asyncio.Runner()
            return self._runner.run(value)
        return value

    def run(self, statement: Statement) -> None:
        statement.error, statement.missing_name, statement.is_interrupted = None, None, False
        if reason := self._skipped.get(statement.key):
            self.leave_out(statement, reason)
            return
        self._begin(statement)
        self.running.append(statement)
        outer, self.watcher.postponed = self.watcher.postponed, statement.breaches
        try:
            try:
                self.execute(statement)
            finally:
                self.running.pop()
        except MemoryError:  # what it had built by then would starve the tests, so the judge starts again without it
            self.channel.send(Abandoned(statement.key, "memory"))
            _leave(1)
        except BaseException as error:
            if os.getpid() != self.channel.pid:
                raise
            if not statement.is_interrupted:
                self._failed(statement, error)
        finally:
            self.watcher.postponed = outer
        if statement.is_interrupted:
            self.leave_out(statement, "slow")
        self._use_starters_paths(statement)
        self.after_statement(statement)

    def _begin(self, statement: Statement) -> None:
        statement.began = time.monotonic()
        node = statement.node
        if (
            not isinstance(node, ast.FunctionDef)
            or node.decorator_list
            or any(map(_is_work, ast.iter_child_nodes(node.args)))
        ):
            self.channel.send(StatementStarted(statement.key, isinstance(node, IMPORTS)))

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        if not self.running or self.channel.is_sending or threading.current_thread() is not threading.main_thread():
            return
        statement = self.running[-1]
        if time.monotonic() < statement.began + _SHORTEST_CUT:  # it was meant for the statement before
            return
        for caller, _ in traceback.walk_stack(frame):
            if caller.f_code.co_filename.startswith("<frozen importlib"):  # half a library would break all its users
                self._begin(statement)
                return
            if caller.f_code.co_filename.startswith(str(self.folder)):
                break
        statement.is_interrupted = True
        raise _Interrupted

    def leave_out(self, statement: Statement, reason: Reason) -> None:
        self._abandon(statement, NeverMade(statement.key, reason))
        self.channel.report(Abandoned(statement.key, reason))

    def _failed(self, statement: Statement, error: BaseException) -> None:
        cause = self.cause_of(error)
        statement.missing_name = error.name if isinstance(error, NameError) else None
        traceback.clear_frames(error.__traceback__)
        self._abandon(statement, cause)

    def _abandon(self, statement: Statement, cause: BaseException) -> None:
        statement.error = cause
        self.abandoned.append(statement)
        self.causes.update({(id(statement.namespace), name): cause for name in bound_names(statement.node)})

    def report_failures(self) -> None:
        """One mistake is told once, and an open TODO is told elsewhere."""
        told = set()
        for statement in self.abandoned:
            error = statement.error
            if error and not (id(error) in told or isinstance(error, NeverMade) or is_unwritten(error, self.folder)):
                told.add(id(error))
                self.channel.report(Abandoned(statement.key, "raised", family_of(error)))

    def cause_of(self, error: BaseException) -> BaseException:
        """For a missing name, what kept its statement from making it."""
        if isinstance(error, NameError) and (frames := list(traceback.walk_tb(error.__traceback__))):
            home = id(frames[-1][0].f_globals)
            return self.causes.get((home, error.name or "")) or self.causes.get((home, "*"), error)
        if isinstance(error, AttributeError) and inspect.ismodule(error.obj):
            return self.causes.get((id(vars(error.obj)), error.name or ""), error)
        if isinstance(error, ImportError) and (module := sys.modules.get(error.name or "")):
            # Before Python 3.12, only the message says which name it was.
            missing = (
                cause
                for (home, name), cause in self.causes.items()
                if home == id(vars(module)) and repr(name) in str(error)
            )
            return next(missing, error)
        return error

    def _use_starters_paths(self, statement: Statement) -> None:
        """Where the starter code names a given file or folder, students put the place of their own copy."""
        paths, namespace = self.setup.starter_paths.get(statement.key[0]), statement.namespace
        for name in paths.keys() & bound_names(statement.node) if paths else ():
            theirs, ours = namespace.get(name), self.setup.starter_paths[statement.key[0]][name]
            is_first = (id(namespace), name) not in self._assigned
            self._assigned.add((id(namespace), name))
            if not isinstance(theirs, str | Path) or os.path.exists(theirs) or not os.path.exists(ours):
                continue
            if is_first or PureWindowsPath(theirs).anchor:
                namespace[name] = type(theirs)(ours)
                self.channel.report(HabitSeen("path", statement.key[:2]))
