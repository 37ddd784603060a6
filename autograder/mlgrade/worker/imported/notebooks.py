"""A notebook that runs a cell at a time, with nbgrader's or Otter-Grader's tests between the cells."""

import ast
import doctest
import inspect
import io
import linecache
import random
import re
import sys
from contextlib import redirect_stderr, suppress
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import PurePosixPath
from types import ModuleType
from typing import Any

import numpy as np
from msgspec.structs import replace

from mlgrade.notebook.cells import CodeCell
from mlgrade.notebook.layout import Cell
from mlgrade.worker.errors import Unusable
from mlgrade.worker.imported.ending import Ending
from mlgrade.worker.imported.messages import Settings, Step
from mlgrade.worker.loading.finder import Finder
from mlgrade.worker.notebook.loader import NotebookLoader


class _CellByCell(NotebookLoader):
    def run_cell(self, cell: Cell) -> None:
        self.run_statement = self._load_statement
        with self.top.loading():
            self._load_cell(cell)
            self.top.report_failures()
        self.run_statement = self.top.execute


class _IdleGrader:
    """Students' notebooks call `grader.check(...)` and `grader.export(...)`."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None


class _Examples(doctest.DocTestRunner):
    ending: Ending

    def report_failure(self, out: Any, test: Any, example: doctest.Example, got: str) -> None:
        wanted, printed = (text.strip() or "nothing" for text in (example.want, got))
        self.ending.failure = self.ending.failure or f"`{example.source.strip()}` gave {printed}; expected {wanted}."

    def report_unexpected_exception(self, out: Any, test: Any, example: doctest.Example, exc_info: Any) -> None:
        if not (self.ending.failure or self.ending.error):
            self.ending.error, self.ending.line = exc_info[1], example.source.partition("\n")[0]


class Notebooks:
    """One worker serves one notebook."""

    def __init__(self, finder: Finder, settings: Settings) -> None:
        self._finder, self._settings = finder, settings
        if settings.tool == "Otter-Grader":
            vars(sys.modules.setdefault("otter", ModuleType("otter")))["Notebook"] = _IdleGrader

    def take(self, step: Step) -> Ending:
        if step.kind == "prepare":
            self._open(PurePosixPath(step.name).with_suffix(".py"))
        elif step.kind == "cell":
            self._run_cell(step)
        else:
            path = self._finder.top.folder / step.name
            text = path.read_text(encoding="utf-8")
            self._finder.uses.note(self._loader.namespace, set(re.findall(r"\w+", text)))
            if self._settings.tool == "nbgrader":
                return self._run_test_cell(text, str(path))
            return (self._call_function if path.suffix == ".py" else self._run_examples)(text, str(path))
        return Ending()

    def _open(self, file: PurePosixPath) -> None:
        top = self._finder.top
        if str(file) in top.setup.unusable:
            raise Unusable(top.setup.unusable[str(file)])
        layout, path = top.setup.notebooks[str(file)], str(top.folder / file)
        self._cells = layout.cells
        self._loader = _CellByCell(file.stem, path, top, self._finder.uses, replace(layout, cells=[], answers={}))
        spec = spec_from_file_location(file.stem, path, loader=self._loader)
        assert spec
        self._loader.exec_module(module_from_spec(spec))
        self._next_line = layout.cells[-1].lines.stop if layout.cells else 1

    def _run_cell(self, step: Step) -> None:
        if step.code is None:
            cell = self._cells[step.number]
        else:  # its lines lie past the end of the student's
            given = CodeCell(0, step.code)
            cell = Cell(0, given.text, given.python, self._next_line, given.error, True, given.has_cell_magic)
            self._next_line = cell.lines.stop
        seed, variable = self._settings.seed, self._settings.seed_variable
        if seed is not None and not cell.text.startswith("%%"):
            if variable:
                self._loader.namespace[variable] = seed
            else:
                np.random.seed(seed)
                random.seed(seed)
        self._loader.run_cell(cell)

    def _run_examples(self, text: str, path: str) -> Ending:
        """Otter-Grader's OK format."""
        runner = _Examples(verbose=False)
        runner.ending = Ending()
        runner.run(doctest.DocTestParser().get_doctest(text, self._loader.namespace, path, None, 0), clear_globs=False)
        return runner.ending

    def _call_function(self, text: str, path: str) -> Ending:
        """Otter-Grader's exception-based format: each parameter gets the notebook's variable of its name."""
        definition, names = ast.parse(text).body[0], dict[str, Any]()
        assert isinstance(definition, ast.FunctionDef)
        exec(compile(ast.Module([definition], []), path, "exec", dont_inherit=True), names)
        function, variables = names[definition.name], self._loader.namespace
        parameters = inspect.signature(function).parameters
        function(**{name: variables if name == "env" else variables.get(name) for name in parameters})
        return Ending()

    def _run_test_cell(self, text: str, path: str) -> Ending:
        """As nbgrader: anything on standard error fails the cell, and a number at its end is its score."""
        try:
            body = ast.parse(text).body
        except SyntaxError:
            self._loader.cell = None
            text = self._loader.shell.transform_cell(text)
            linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
            body = ast.parse(text).body
        namespace, ending = self._loader.namespace, Ending()
        last = body[-1].value if body and isinstance(body[-1], ast.Expr) and not text.rstrip().endswith(";") else None
        with redirect_stderr(io.StringIO()) as errors:
            exec(compile(ast.Module(body[:-1] if last else body, []), path, "exec", dont_inherit=True), namespace)
            value = eval(compile(ast.Expression(last), path, "eval", dont_inherit=True), namespace) if last else None
        if written := errors.getvalue().replace(f"{self._finder.top.folder}/", ""):
            ending.failure = f"Something was written to standard error, which fails a test cell: {written.strip()}"
        else:
            with suppress(ValueError):
                ending.score = score if (score := float(repr(value))) >= 0 else None
        return ending
