"""The solution with one small fault in a hidden region, and the suite's notes on those that keep full marks."""

import ast
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mlgrade.authoring.faults import faults_of, name_of
from mlgrade.authoring.markers import find_regions
from mlgrade.authoring.starter import given_lines, own_starter, regions_beyond
from mlgrade.course.assignment import Assignment
from mlgrade.course.config import Name, Section, read_toml
from mlgrade.notebook.cells import code_cells
from mlgrade.notebook.document import rewrite_cells

SURVIVORS = Path("wrong", "survivors.toml")
_NOT_GRADED = {"print", "figsize", "dpi", "random_state", "verbose"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_PIECES = (ast.expr, ast.stmt)


@dataclass(frozen=True)
class Mutant:
    """`old` and `new` are the lines that differ, without indentation. `text` is the whole changed file or cell."""

    file: str
    cell: int | None
    line: int
    scope: str
    kind: str
    old: str
    new: str
    statement: tuple[str, ...]
    text: str

    @property
    def place(self) -> str:
        return f"{self.file}, {f'cell {self.cell}, ' if self.cell else ''}line {self.line}"

    @property
    def where(self) -> str:
        """Unlike `place`, it stays the same when other parts of the solution are edited."""
        return self.scope or self.file

    def applied_to(self, content: bytes) -> bytes:
        if self.cell is None:
            return self.text.encode()
        return rewrite_cells(content, lambda cell, number: self.text if number == self.cell else cell.source)


class Survivor(Section, frozen=True):
    """`verdict`: it behaves the "same", differs in a way that is "allowed", or is a fault that is "missed"."""

    where: Name
    old: Name
    new: Name
    verdict: Literal["same", "allowed", "missed"]
    why: Name

    def describes(self, mutant: Mutant) -> bool:
        return (self.where, self.old, self.new) == (mutant.where, mutant.old, mutant.new)


class _SurvivorsFile(Section, frozen=True):
    survivors: list[Survivor] = []


def read_survivors(assignment: Assignment) -> list[Survivor]:
    path = assignment.suite / SURVIVORS
    return list(read_toml(path, _SurvivorsFile).survivors) if path.exists() else []


def _walk(parent: ast.AST, statement: ast.stmt | None, scope: str) -> Iterator[tuple[ast.AST, ast.AST, ast.stmt, str]]:
    """Each node that matters to a result, with its parent, its statement and the name of the function around it."""
    for node in ast.iter_child_nodes(parent):
        label = node.arg if isinstance(node, ast.keyword) else name_of(getattr(node, "value", node))
        is_annotation = node in (getattr(parent, "annotation", None), getattr(parent, "returns", None))
        if label in _NOT_GRADED or is_annotation or isinstance(node, ast.JoinedStr | ast.Assert | ast.Raise):
            continue
        inner = node if isinstance(node, ast.stmt) else statement
        if inner:
            yield node, parent, inner, scope
        yield from _walk(node, inner, f"{scope}.{node.name}".lstrip(".") if isinstance(node, _SCOPES) else scope)


def _spliced(lines: list[str], node: ast.expr | ast.stmt, code: str) -> list[str]:
    first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    before, after = lines[first].encode()[: node.col_offset], lines[last].encode()[node.end_col_offset :]
    return [*lines[:first], before.decode() + code + after.decode(), *lines[last + 1 :]]


def _essence(lines: list[str]) -> str:
    try:
        return ast.dump(ast.parse("\n".join(lines)))
    except SyntaxError:
        return ""


def _code_for(lines: list[str], node: ast.expr | ast.stmt, replacement: ast.AST) -> str:
    """With brackets only where they change the meaning."""
    code = ast.unparse(replacement)
    if isinstance(node, ast.stmt):
        return code
    bracketed = _essence(_spliced(lines, node, f"({code})"))
    return code if _essence(_spliced(lines, node, code)) == bracketed else f"({code})"


def mutate(
    file: str, text: str, python: str, cell: int | None = None, given: set[str] | None = None
) -> Iterator[Mutant]:
    """`python` is `text` with a notebook's magics translated, line for line. `given` are a TA's own starter's lines."""
    regions = find_regions(text, file) if given is None else regions_beyond(given, text, file)
    if not regions:
        return
    tree, lines, runnable = ast.parse(python), text.split("\n"), python.split("\n")
    names, seen = {name_of(node) for node in ast.walk(tree)}, {_essence(runnable), ""}
    for node, parent, statement, scope in _walk(tree, None, ""):
        if not (isinstance(node, _PIECES) and any(region.start < node.lineno < region.end for region in regions)):
            continue
        span = slice(node.lineno - 1, node.end_lineno)
        if lines[span] != runnable[span]:
            continue
        for kind, replacement in faults_of(node, parent, names):
            code = _code_for(runnable, node, replacement)
            if (essence := _essence(_spliced(runnable, node, code))) not in seen:
                seen.add(essence)
                changed = _spliced(lines, node, code)
                old, new = " ".join(map(str.strip, lines[span])), changed[span.start].strip()
                whole = tuple(map(str.strip, lines[statement.lineno - 1 : statement.end_lineno]))
                yield Mutant(file, cell, node.lineno, scope, kind, old, new, whole, "\n".join(changed))


def find_mutants(assignment: Assignment) -> list[Mutant]:
    mutants: list[Mutant] = []
    for name, content in assignment.solution_files().items():
        starter = own_starter(assignment, name)
        given = None if starter is None else given_lines(name, starter)
        if name.endswith(".py"):
            text = importlib.util.decode_source(content)
            mutants += mutate(name, text, text, given=given)
        elif name.endswith(".ipynb"):
            mutants += (
                m for cell in code_cells(content) for m in mutate(name, cell.text, cell.python, cell.number, given)
            )
    return mutants
