"""Reading a student's Python without running it."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator
from functools import lru_cache

from mlgrade.intake.placeholders import is_placeholder, open_answers
from mlgrade.notebook.cells import has_same_code

_GAP = "__student_part__"


@lru_cache(maxsize=64)
def parse(source: bytes) -> ast.Module | None:
    return _parse(source)


def _parse(source: bytes) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


def _open_task(node: ast.AST) -> str | None:
    match node:
        case ast.Raise(exc=ast.Call(func=ast.Name("NotImplementedError"), args=[ast.Constant(str(text))])):
            return text.removeprefix("TODO: ") if text.startswith("TODO: ") else None
    return None


def open_todos(source: bytes) -> Iterator[tuple[int, str]]:
    """The line and task of the stencil's TODOs that still stand, except those left unreachable after a `return`."""
    tree = parse(source) if b"TODO: " in source else None
    nodes = list(ast.walk(tree)) if tree else []
    dead = {id(after) for node in nodes for after in _after_return(getattr(node, "body", None))}
    raises = [node for node in nodes if isinstance(node, ast.Raise) and id(node) not in dead]
    for node in sorted(raises, key=lambda node: node.lineno):
        if task := _open_task(node):
            yield node.lineno, task
    yield from open_answers(tree, source) if tree else ()


def text_constants(source: bytes) -> dict[str, str]:
    """The top-level variables that are set to a string, with the first of each."""
    found: dict[str, str] = {}
    for statement in tree.body if (tree := parse(source)) else ():
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))):
                found.setdefault(name, text)
    return found


def statements_setting(name: str, body: list[ast.stmt]) -> list[ast.stmt]:
    def sets(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return statement.name == name
        targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
        nodes = (node for target in targets if target for node in ast.walk(target))
        return any(isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store) for node in nodes)

    return list(filter(sets, body))


def _after_return(body: object) -> list[ast.stmt]:
    if isinstance(body, list):
        for index, statement in enumerate(body):
            if isinstance(statement, ast.Return):
                return body[index + 1 :]
    return []


class _Essence(ast.NodeTransformer):
    """Drops what formatters change, and what a student is invited to change."""

    def __init__(self, settings: Collection[str], with_gaps: bool) -> None:
        self.settings, self.with_gaps = settings, with_gaps
        self.imports: set[str] = set()

    def visit(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Import(names=names) | ast.ImportFrom(names=names):
                self.imports |= {f"{getattr(node, 'module', '')} {ast.unparse(name)}" for name in names}
                return None
            case ast.Expr(value=ast.Constant(str())):
                return None
            case _ if self.with_gaps and is_placeholder(node):
                return ast.Expr(ast.Name(_GAP))
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) if name in self.settings:
                return ast.Expr(ast.Name(name))
            case ast.Constant():
                node.kind = None
            case ast.If(orelse=[_, *_]):  # or an `if` written into a given `else` would print as `elif`
                node.orelse.insert(0, ast.Expr(ast.Name("pass")))
        return self.generic_visit(node)


def _essence(source: bytes, settings: Collection[str], with_gaps: bool) -> tuple[str, set[str]] | None:
    tree, essence = _parse(source), _Essence(settings, with_gaps)
    if tree is None:
        return None
    try:
        lines = ast.unparse(essence.generic_visit(tree)).splitlines()
    except (RecursionError, ValueError):
        return None
    return "".join(f"\n{line}\n" for line in lines if line), essence.imports


def is_unchanged(name: str, original: bytes, submitted: bytes, settings: Collection[str] = ()) -> bool:
    """Line ends, spacing, comments, docstrings, the order of imports and settings' values do not count."""
    if original == submitted:
        return True
    if name.endswith(".ipynb"):
        return has_same_code(original, submitted)
    if not name.endswith(".py"):
        return original.removeprefix(b"\xef\xbb\xbf").split() == submitted.removeprefix(b"\xef\xbb\xbf").split()
    essence = _essence(submitted, settings, with_gaps=False)
    return essence is not None and essence == _essence(original, settings, with_gaps=False)


def first_edit_outside_todos(stencil: bytes, submitted: bytes, settings: Collection[str] = ()) -> str | None:
    """The first given line that is changed or gone. New code may be added in a TODO or at the top level."""
    given, work = _essence(stencil, settings, with_gaps=True), _essence(submitted, settings, with_gaps=False)
    if given is None or work is None:
        return None
    position = 0
    for piece in filter(None, re.split(rf"\n *{_GAP}\n|(?<=\n)(?=\n\S)", given[0])):
        found = work[0].find(piece, position)
        if found < 0:
            lines = [line for line in piece.splitlines() if line]
            return next((line for line in lines if f"\n{line}\n" not in work[0]), lines[0]).strip()
        position = found + len(piece)
    return None
