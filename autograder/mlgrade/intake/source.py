"""Reading a student's Python without running it."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from mlgrade.notebook.cells import has_same_code
from mlgrade.notebook.layout import layout_of
from mlgrade.result import Location, Note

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


def locate(files: Mapping[str, bytes], file: str, line: int) -> Location | None:
    """A place in the submission, with its code; None if there is no such place."""
    if layout := layout_of(files.get(file, b"")):
        return layout.locate(line)
    lines = files.get(file, b"").splitlines()
    if not 0 < line <= len(lines):
        return None
    return Location(file, line, lines[line - 1].decode("utf-8-sig", "replace").strip()[:200])


def find_definition(files: Mapping[str, bytes], root: str, dotted: str) -> Location | None:
    """Where "module.Class.method" is defined, or failing that the nearest definition around it."""
    names = dotted.split(".")
    for split in range(1, len(names)):
        file = f"{PurePosixPath(root, *names[:split])}.py"
        if file not in files or not (tree := parse(files[file])):
            continue
        layout = layout_of(files[file])
        answer = layout.answers.get(names[split]) if layout else None  # "notebook.name" may be an answer cell
        body, line = tree.body, answer.line if answer else 0
        for name in names[split:]:
            found = [node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name]
            if not found:
                break
            body, line = found[-1].body, found[-1].lineno
        return locate(files, file, line)
    return None


def _open_task(node: ast.AST) -> str | None:
    match node:
        case ast.Raise(exc=ast.Call(func=ast.Name("NotImplementedError"), args=[ast.Constant(str(text))])):
            return text.removeprefix("TODO: ") if text.startswith("TODO: ") else None
    return None


def open_todos(files: Mapping[str, bytes], names: Collection[str]) -> Iterator[Note]:
    """The stencil's TODOs that still stand, except those left unreachable after a `return`."""
    for name in names:
        tree = parse(files[name]) if name.endswith(".py") and name in files else None
        nodes = list(ast.walk(tree)) if tree else []
        dead = {id(after) for node in nodes for after in _after_return(getattr(node, "body", None))}
        raises = [node for node in nodes if isinstance(node, ast.Raise) and id(node) not in dead]
        for node in sorted(raises, key=lambda node: node.lineno):
            if task := _open_task(node):
                yield Note(task, locate(files, name, node.lineno))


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
            case ast.Expr(value=ast.Constant(value)) if value is ... and self.with_gaps:
                return ast.Expr(ast.Name(_GAP))
            case ast.Raise() if self.with_gaps and _open_task(node):
                return ast.Expr(ast.Name(_GAP))
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)) if name in self.settings:
                return ast.Expr(ast.Name(name))
            case ast.Constant():
                node.kind = None
            case ast.If(orelse=[_, *_]):  # or an `if` written into a given `else` would print as `elif`
                node.orelse.insert(0, ast.Pass())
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


def first_edit_outside_todos(stencil: bytes, submitted: bytes) -> str | None:
    """The first given line that is changed or gone. New code may be added in a TODO or at the top level."""
    given, work = _essence(stencil, (), with_gaps=True), _essence(submitted, (), with_gaps=False)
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
