"""Loading a converted notebook in a worker, and standing in for what a kernel would provide."""

import __future__

import ast
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

from mlgrade.notebook.layout import Answer, Cell, Layout, defined_names
from mlgrade.worker.module import Context, Loader
from mlgrade.worker.notebook.outline import NotebookOutline
from mlgrade.worker.protocol import Habit
from mlgrade.worker.script import bound_names, read_names


class NotebookLoader(Loader):
    _outline: NotebookOutline
    _imports_must_work = False  # one cell's `import google.colab` must not cost the other cells
    _flags = __future__.annotations.compiler_flag  # so an annotation may name what another cell imports

    def __init__(self, name: str, path: str, context: Context, layout: Layout) -> None:
        super().__init__(name, path, context)
        self.layout, self._title = layout, layout.name

    def exec_module(self, module: ModuleType) -> None:
        self._namespace = vars(module)
        self._namespace.update(get_ipython=MagicMock(), display=_display, __getattr__=self._missing_name)
        self._statements = list(_top_level(ast.parse(self.get_data(self.path), self.path).body[1:]))
        self._outline = NotebookOutline(self._statements, self._context.own_modules)
        if "tqdm" in set().union(*(cell.text.replace(".", " ").split() for cell in self.layout.cells)):
            _use_text_progress_bars()
        for cell in self.layout.cells:
            if cell.error:
                self._blame(defined_names(cell.text), self._syntax_error(cell))
        script = self._outline.script()
        needed = self._outline.needed(script)
        self._skipped = [statement for statement in script if statement not in needed]
        with self._context.watcher.loading():
            for statement in _in_working_order([one for one in self._statements if one not in self._skipped]):
                self._run(statement)

    def _syntax_error(self, cell: Cell) -> SyntaxError:
        message, line = cell.error or ("", 1)
        return SyntaxError(message, (self.path, cell.lines[line - 1], None, None))

    def _blame(self, names: set[str], error: BaseException) -> None:
        """A class whose base is in a broken cell fails for that cell's reason."""
        cause = self._failures.get(error.name or "", error) if isinstance(error, NameError) else error
        super()._blame(names, cause)

    def _report(self, habit: Habit, statement: ast.stmt, family: str = "") -> None:
        if "google.colab" not in ast.unparse(statement):
            super()._report(habit, statement, family)

    def run_cell(self, cell: Cell, given: Mapping[str, Any]) -> None:
        """Run all of a cell, after whatever it needs from the cells above."""
        if cell.error:
            raise self._syntax_error(cell)
        statements = [
            statement
            for statement in self._statements
            if statement.lineno in cell.lines and not _replaces(statement, set(given))
        ]
        self._namespace.update(given)
        for statement in self._outline.prerequisites(statements, given) if statements else []:
            self._run(statement)
        for statement in statements:
            exec(self._compile(statement), self._namespace)

    def raise_unwritten(self, answer: Answer) -> None:
        """Raised from the student's file, as a TODO in a function would be."""
        exec(compile("\n" * (answer.line - 1) + f"raise NotImplementedError({answer.todo!r})", self.path, "exec"))


def _top_level(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """In a kernel `__name__` is "__main__", so a guard hides nothing."""
    for statement in statements:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
            yield from _top_level(statement.body)
        else:
            yield statement


def _in_working_order(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Page order, except that a statement waits for a base class or an import that is only further down."""
    to_come = set().union(*map(bound_names, statements))
    ordered: list[ast.stmt] = []
    waiting: list[ast.stmt] = []

    def is_ready(statement: ast.stmt) -> bool:
        made = bound_names(statement)
        is_first = not any(made & bound_names(earlier) for earlier in waiting[: waiting.index(statement)])
        return is_first and not (_read_at_once(statement) - made) & to_come

    for statement in statements:
        waiting.append(statement)
        while ready := next(filter(is_ready, waiting), None):
            waiting.remove(ready)
            ordered.append(ready)
            to_come -= bound_names(ready)
    return ordered + waiting


def _read_at_once(node: ast.AST) -> set[str]:
    """The names that must exist when a statement runs, which leaves out those in the bodies of functions."""
    if isinstance(node, ast.ClassDef):
        inside = set().union(*map(bound_names, node.body))
        return set().union(*map(_read_at_once, ast.iter_child_nodes(node))) - inside
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        parts = [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]
        return set().union(*map(read_names, parts))
    return read_names(node)


def _replaces(statement: ast.stmt, given: set[str]) -> bool:
    made = bound_names(statement)
    return isinstance(statement, ast.Assign) and bool(made) and made <= given - read_names(statement)


def _display(*values: object, **_: object) -> None:
    print(*values, sep="\n")


def _use_text_progress_bars() -> None:
    """tqdm's notebook bars raise an error without a browser's widgets."""
    import tqdm

    bars = sys.modules["tqdm.notebook"] = ModuleType("tqdm.notebook")
    vars(bars).update(tqdm=tqdm.tqdm, tqdm_notebook=tqdm.tqdm, trange=tqdm.trange, tnrange=tqdm.trange)
    vars(tqdm)["notebook"] = bars
