"""Loading a converted notebook in a worker, and standing in for what a kernel would provide.

Loading runs the imports and definitions. A variable is made only when a test asks for code that reads it, so
one question's training run costs no other question its time, and breaks none of its rules.
"""

import __future__

import ast
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

from mlgrade.notebook.layout import Answer, Cell, Layout, defined_names, runs_the_checks
from mlgrade.worker.module import Context, Loader
from mlgrade.worker.notebook.outline import NotebookOutline
from mlgrade.worker.protocol import Habit
from mlgrade.worker.script import bound_names, read_names

_SETS_NAMES = re.compile(r"^(?:from \S+ )?import (.*)|^([\w, ]+)=", re.MULTILINE)


class _Notebook(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("__"):
            super().__getattribute__("__loader__").prepare(name)
        return super().__getattribute__(name)


class NotebookLoader(Loader):
    _outline: NotebookOutline
    _imports_must_work = False  # one cell's `import google.colab` must not cost the other cells
    _flags = __future__.annotations.compiler_flag  # so an annotation may name what another cell imports

    def __init__(self, name: str, path: str, context: Context, layout: Layout) -> None:
        super().__init__(name, path, context)
        self.layout, self._title, self._skipped = layout, layout.name, []
        self._given: set[str] = set()
        self._ready: set[str] = set()

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Notebook(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        self._namespace = vars(module)
        self._namespace.update(get_ipython=MagicMock(), display=_display, __getattr__=self._missing_name)
        # These are about any cell, and would be shown as the output of every test.
        warnings.filterwarnings("ignore", category=SyntaxWarning)
        self._statements = list(_top_level(ast.parse(self.get_data(self.path), self.path).body[1:]))
        self._outline = NotebookOutline(self._statements, self._context.own_modules)
        if any(re.search(r"\btqdm\b", cell.text) for cell in self.layout.cells):
            _use_text_progress_bars()
        for cell in self.layout.cells:
            if cell.error:
                self._blame(_names_set_in(cell.text), self._syntax_error(cell))
        self._run_all(loaded := self._outline.to_load())
        made = set().union(*map(bound_names, loaded))
        self._ready = {name for name in made if set(self._outline.makers({name})) <= set(loaded)}

    def prepare(self, name: str) -> None:
        """Make the variables that a name stands for or reads, as they are at the end of the notebook."""
        if wanted := self._outline.variables([name]) - self._ready:
            kept = {name: self._namespace[name] for name in self._ready & self._namespace.keys()}
            self._ready |= wanted
            self._run_all(self._outline.makers(wanted, given=self._given))
            self._namespace.update(kept)

    def give(self, variables: Mapping[str, Any]) -> None:
        self._namespace.update(variables)
        self._given.update(variables)
        self._ready.update(variables)

    def prepare_cell(self, cell: Cell) -> list[ast.stmt]:
        """Run what a cell needs from the others. Returns its statements, without those that set given variables."""
        if cell.error:
            raise self._syntax_error(cell)
        statements = [one for one in self._statements if one.lineno in cell.lines and not self._replaces_given(one)]
        inputs = self._outline.inputs(ast.Module(statements, []), set())
        self._run_all(self._outline.makers(inputs, cell.start, self._given))
        return statements

    def run_as_cell(self, statements: list[ast.stmt]) -> None:
        """As in a kernel, the value of a final expression is shown."""
        for statement in statements:
            if statement is statements[-1] and isinstance(statement, ast.Expr):
                statement = ast.copy_location(ast.Assign([ast.Name("_", ast.Store())], statement.value), statement)
                exec(self._compile(ast.fix_missing_locations(statement)), self._namespace)
                _display(self._namespace["_"])
            else:
                exec(self._compile(statement), self._namespace)

    def raise_unwritten(self, answer: Answer) -> None:
        """Raised from the student's file, as a TODO in a function would be."""
        exec(compile("\n" * (answer.line - 1) + f"raise NotImplementedError({answer.todo!r})", self.path, "exec"))

    def _run_all(self, statements: Iterable[ast.stmt]) -> None:
        with self._context.watcher.loading():
            for statement in statements:
                self._run(statement)

    def _replaces_given(self, statement: ast.stmt) -> bool:
        made = bound_names(statement)
        return isinstance(statement, ast.Assign) and bool(made) and made <= self._given - read_names(statement)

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


def _top_level(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """In a kernel `__name__` is "__main__", so a guard hides nothing."""
    for statement in statements:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
            yield from _top_level(statement.body)
        elif not runs_the_checks(statement):
            yield statement


def _names_set_in(broken_cell: str) -> set[str]:
    targets = " ".join(imported or assigned for imported, assigned in _SETS_NAMES.findall(broken_cell))
    return defined_names(broken_cell) | set(re.findall(r"\w+", targets))


def _display(*values: object, **_: object) -> None:
    for value in values:
        if value is not None:
            print(value)


def _use_text_progress_bars() -> None:
    """tqdm's notebook bars raise an error without a browser's widgets."""
    import tqdm

    bars = sys.modules["tqdm.notebook"] = ModuleType("tqdm.notebook")
    vars(bars).update(tqdm=tqdm.tqdm, tqdm_notebook=tqdm.tqdm, trange=tqdm.trange, tnrange=tqdm.trange)
    vars(tqdm)["notebook"] = bars
