"""Run All, in a worker."""

import __future__

import ast
import builtins
import keyword
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from mlgrade.notebook.layout import Cell, Layout, defined_names, statement_head
from mlgrade.worker.loading.colab import stand_in_if_needed
from mlgrade.worker.loading.names import bound_names
from mlgrade.worker.loading.statements import Statement, TopLevel
from mlgrade.worker.loading.uses import Uses

_SETS_NAMES = re.compile(r"^(?:from \S+ )?import (.*)|^([\w, ]+)=", re.MULTILINE)
_ANNOTATIONS = __future__.annotations.compiler_flag


def display(*values: object, **_: object) -> None:
    for value in values:
        print(value)


def _unguarded(nodes: list[ast.stmt]) -> Iterator[ast.stmt]:
    """In a kernel `__name__` is "__main__", so these are top-level statements like any other."""
    for node in nodes:
        is_guard = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
        yield from _unguarded(node.body) if isinstance(node, ast.If) and is_guard else [node]


class NotebookLoader(SourceFileLoader):
    """`history` has every statement in page order; `before` has the names as they were at each answer cell."""

    def __init__(self, name: str, path: str, top: TopLevel, uses: Uses, layout: Layout) -> None:
        super().__init__(name, path)
        self.top, self.uses, self.layout = top, uses, layout
        self.history: list[Statement] = []
        self.before: dict[int, dict[str, Any]] = {}
        self.answered: set[str] = set()  # the names that an answer cell has set since
        self.cell: Cell | None = None
        self.run_statement: Callable[[Statement], object] = self._load_statement
        self._waiting: dict[str, list[Statement]] = {}
        self._bound_at: dict[str, int] = {}

    def exec_module(self, module: ModuleType) -> None:
        self.module, self.namespace = module, vars(module)
        self._flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self.uses.add(module)
        if self.layout.is_main:
            sys.modules["__main__"], module.__name__ = module, "__main__"
        vars(builtins).update(get_ipython=lambda: self.shell, display=display)
        answers = {index for answer in self.layout.answers.values() for index in answer.cells}
        with self.top.loading():
            for index, cell in enumerate(self.layout.cells):
                if index in answers:
                    self.before[index] = dict(self.namespace)
                self._load_cell(cell)
            self.top.report_failures()
        self.run_statement = self.top.execute

    @cached_property
    def shell(self) -> Any:
        """Made only for a notebook that has magics, since IPython takes a fifth of a second."""
        from mlgrade.worker.notebook.shell import make_shell

        return make_shell(self)

    def prepare(self, nodes: list[ast.stmt]) -> list[Statement]:
        with warnings.catch_warnings(action="ignore"):
            statements = self.top.prepare(
                _unguarded(nodes) if self.layout.is_main else nodes, self.path, self.namespace, self._flags
            )
        for statement in statements:
            self._flags |= statement.code.co_flags & _ANNOTATIONS
        return statements

    def statements_of(self, cell: Cell) -> list[Statement]:
        """Raises the cell's SyntaxError."""
        self.cell, python = cell, cell.python
        first_word = re.fullmatch(r"\s*(\w+)(?: [^=(].*)?\s*", cell.text)  # such as `cd data`, a magic without its %
        may_be_magic = first_word and not (first_word[1] in self.namespace or hasattr(builtins, first_word[1]))
        if cell.has_cell_magic or (may_be_magic and not keyword.iskeyword(cell.text.split()[0])):
            python = "\n" * cell.text[: -len(cell.text.lstrip())].count("\n") + self.shell.transform_cell(cell.text)
        elif cell.error:
            raise self._syntax_error(cell)
        elif "IPython" in cell.text and "get_ipython" in cell.text:
            _ = self.shell  # IPython's own `get_ipython` finds it
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.increment_lineno(ast.parse(python), cell.start - 1)
        except SyntaxError:
            raise self._syntax_error(cell) from None
        stand_in_if_needed(tree)
        return self.prepare(tree.body)

    def _syntax_error(self, cell: Cell) -> SyntaxError:
        message, line = cell.error or ("invalid syntax", 1)
        return SyntaxError(message, (self.path, cell.lines[line - 1], None, None))

    def _load_cell(self, cell: Cell) -> None:
        if cell.error:  # a cell that does not parse has only its text to say what it would have made
            targets = " ".join(imported or assigned for imported, assigned in _SETS_NAMES.findall(cell.text))
            names = defined_names(cell.text) | set(re.findall(r"\w+", targets))
            self.top.causes.update(
                dict.fromkeys(((id(self.namespace), name) for name in names), self._syntax_error(cell))
            )
        try:
            statements = self.statements_of(cell)
        except SyntaxError:
            return
        for statement in statements:
            self._load_statement(statement)
        self._catch_up(
            set().union(*(bound_names(statement.node) for statement in statements)) if self._waiting else set()
        )
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")  # as a kernel does after each cell

    def _load_statement(self, statement: Statement) -> None:
        self.history.append(statement)
        optional = self.cell.optional if self.cell and not self.top.setup.runs_optional else ()
        if optional and statement_head(statement.node) in optional:
            self.top.leave_out(statement, "optional")
            self.uses.start_noticing()
        else:
            self._try(statement)

    def _try(self, statement: Statement) -> None:
        self.top.run(statement)
        if statement.missing_name:
            self._waiting.setdefault(statement.missing_name, []).append(statement)
        elif not statement.error:
            self._bound_at.update(dict.fromkeys(bound_names(statement.node), statement.key[1]))

    def _catch_up(self, new_names: set[str]) -> None:
        """Cells are often run out of page order, so a statement that lacked a name runs again once it exists."""
        while names := new_names & self._waiting.keys() & self.namespace.keys():
            ready = sorted((one for name in names for one in self._waiting.pop(name)), key=lambda one: one.key)
            new_names = set()
            for statement in ready:
                made = bound_names(statement.node)
                if not any(self._bound_at.get(name, 0) > statement.key[1] for name in made):  # or a later one counts
                    self._try(statement)
                    new_names |= made
