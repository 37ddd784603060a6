"""For code that runs in a worker: a notebook's functions and answer cells, on objects of the suite's choosing."""

import ast
import io
import math
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from types import ModuleType
from typing import Any, TypedDict

from mlgrade.worker.figures import FigureData, captured_figures
from mlgrade.worker.loading.names import DEFINITIONS, IMPORTS, bound_names, changed_names, is_variable, read_names
from mlgrade.worker.loading.statements import Statement
from mlgrade.worker.notebook.loader import NotebookLoader, display


class CellOutput(TypedDict):
    figures: list[FigureData]
    printed: str


def _loader(notebook: ModuleType) -> NotebookLoader:
    assert isinstance(notebook.__loader__, NotebookLoader), f"{notebook.__name__} is not a notebook"
    return notebook.__loader__


def _given(loader: NotebookLoader) -> set[str]:
    return {name for home, name in loader.uses.given if home == id(loader.namespace)}


def _used(loader: NotebookLoader, names: Iterable[str]) -> set[str]:
    return {name for home, name in loader.uses.reach(loader.namespace, names) if home == id(loader.namespace)}


def _make_again(
    loader: NotebookLoader, names: Iterable[str], above: float = math.inf, kept: Iterable[str] = ()
) -> None:
    """Of the variables behind these names, those that the notebook made from what has since been given."""
    namespace, given = loader.namespace, _given(loader)
    known = {name for name in _used(loader, names) if name in namespace or (id(namespace), name) in loader.top.causes}
    wanted = {name for name in known.difference(given, kept) if is_variable(namespace.get(name))}
    stale, steps = set(given), []
    for statement in loader.history if wanted else ():
        if statement.key[1] < above and not isinstance(statement.node, DEFINITIONS | IMPORTS):
            reads, changes = _used(loader, read_names(statement.code)), changed_names(statement.node, namespace)
            if changes.isdisjoint(given):
                stale = stale | changes if reads & stale else stale - bound_names(statement.node)
                steps.append((statement, reads, changes))
    wanted, again = wanted & stale, []
    for statement, reads, changes in reversed(steps):
        if wanted & changes:
            again.append(statement)
            is_fresh_start = isinstance(statement.node, ast.Assign)
            wanted = (wanted - bound_names(statement.node) if is_fresh_start else wanted) | (reads & stale)
    if again:
        with loader.top.loading():
            for statement in reversed(again):
                loader.top.run(statement)


def give(notebook: ModuleType, /, **variables: Any) -> None:
    """Set global variables. What the notebook made from its own values of them is made again when it is used."""
    loader = _loader(notebook)
    loader.namespace.update(variables)
    loader.uses.given |= {(id(loader.namespace), name) for name in variables}
    loader.uses.before_use[id(loader.namespace)] = lambda name: _make_again(loader, [name], kept=loader.answered)
    loader.uses.start_noticing()


def _run_as_answer(loader: NotebookLoader, statement: Statement, is_last: bool) -> None:
    """Errors count. As in a kernel, the value of a final expression is shown."""
    node, made, reads = statement.node, bound_names(statement.node), read_names(statement.code)
    if isinstance(node, ast.Assign) and made and made <= _given(loader) - reads:
        return
    if not isinstance(node, DEFINITIONS):
        _make_again(loader, reads, statement.key[1], kept=loader.answered | (made - _read_first(statement)))
        loader.uses.note(loader.namespace, reads - loader.answered - made)
    loader.answered |= made
    if is_last and isinstance(node, ast.Expr):
        code = loader.top.compile(ast.Expression(node.value), loader.path, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if (value := loader.top.execute(replace(statement, code=code))) is not None:
            display(value)
    else:
        loader.top.execute(statement)


def _read_first(statement: Statement) -> frozenset[str]:
    """`x = f(x)` needs the x from before; a loop that sets x and then reads it does not."""
    return read_names(statement.code) if isinstance(statement.node, ast.Assign | ast.AugAssign) else frozenset()


def run_cell(
    notebook: ModuleType,
    name: str,
    until: Callable[[CellOutput], object] = lambda output: output["figures"],
    pictures: int = 0,
) -> CellOutput:
    """Run the cell that the solution marks `# ANSWER CELL: name`, on the variables as they were above it.

    Cells that the student added below it run too, `until` the output so far is a whole answer.
    """
    loader = _loader(notebook)
    answer = loader.layout.answers[name]
    if not answer.cells:  # raised from the student's file, as a TODO in a function would be
        exec(compile("\n" * (answer.line - 1) + f"raise NotImplementedError({answer.todo!r})", loader.path, "exec"))
    above, given = loader.before[answer.cells[0]].items(), _given(loader)
    loader.namespace.update({key: value for key, value in above if is_variable(value) and key not in given})
    loader.answered = set()
    loader.run_statement = lambda statement: _run_as_answer(loader, statement, is_last=False)
    output: CellOutput = {"figures": [], "printed": ""}
    for index in answer.cells:
        statements = loader.statements_of(loader.layout.cells[index])
        with captured_figures(pictures) as figures, redirect_stdout(io.StringIO()) as printed:
            for statement in statements:
                _run_as_answer(loader, statement, statement is statements[-1])
        output["figures"] += figures
        output["printed"] += printed.getvalue()
        if until(output):
            break
    return output
