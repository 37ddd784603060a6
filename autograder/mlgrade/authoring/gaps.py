"""What can stand in a stencil where a region was."""

import ast
from collections.abc import Iterator

from mlgrade.errors import UsageError
from mlgrade.intake.placeholders import is_placeholder

Span = tuple[int, int]  # the lines around a region
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def checked_placeholder(text: str, where: str) -> list[str]:
    """Other code could not be told from what the student must leave as it is."""
    try:
        statements = ast.parse(text).body
    except SyntaxError:
        statements = []
    if not (statements and all(map(is_placeholder, statements))):
        raise UsageError(
            f"{where}: the placeholder must be Python: comments, and at least one of `pass`, `...`, "
            "`raise NotImplementedError`, `name = None` and `return None`."
        )
    return text.strip("\n").split("\n")


def _within(span: Span, node: ast.AST) -> bool:
    return span[0] < getattr(node, "lineno", 0) < span[1]


def _path_to(span: Span, node: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """Each statement around a region, with the part of it that the region is in."""
    for part, children in ast.iter_fields(node):
        blocks = (ast.stmt, ast.ExceptHandler, ast.match_case)
        for child in children if isinstance(children, list) else ():
            if isinstance(child, blocks) and any(_within(span, inner) for inner in ast.walk(child)):
                yield node, part
                yield from () if _within(span, child) else _path_to(span, child)
                return


def _can_precede(earlier: list[tuple[ast.AST, str]], later: list[tuple[ast.AST, str]]) -> bool:
    """Not if they are in different branches of one statement."""
    parts = dict(later)
    return all(parts.get(node, part) == part and not isinstance(node, ast.Match) for node, part in earlier)


def _function_of(path: list[tuple[ast.AST, str]]) -> ast.AST | None:
    return next((node for node, _ in reversed(path) if isinstance(node, _FUNCTIONS)), None)


def names_to_leave_open(tree: ast.Module, span: Span, spans: list[Span]) -> list[str] | None:
    """None where the gap should raise. Otherwise, the variables that it must set so that the code can go on.

    Outside a function, raising would stop the import. After another region of the same function, it would keep the
    work on that one from being returned.
    """
    path = list(_path_to(span, tree))
    if not (function := _function_of(path)):
        is_empty = not path and any(
            isinstance(node, _FUNCTIONS) and node.lineno <= span[0] <= (node.end_lineno or 0) for node in ast.walk(tree)
        )
        return None if is_empty else []
    earlier = (list(_path_to(other, tree)) for other in spans if other < span)
    if not any(_function_of(other) is function and _can_precede(other, path) for other in earlier):
        return None
    nodes = list(ast.walk(function))
    if any(isinstance(node, ast.Return | ast.Yield | ast.Break) and _within(span, node) for node in nodes):
        return None
    names = [node for node in nodes if isinstance(node, ast.Name)]
    set_before = {node.id for node in names if isinstance(node.ctx, ast.Store) and node.lineno <= span[0]}
    set_before |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    made = {node.id for node in names if isinstance(node.ctx, ast.Store) and _within(span, node)} - set_before
    given = (node for node in names if node.lineno >= span[1] and not any(_within(other, node) for other in spans))
    used = [node for node in given if node.id in made]
    holders = (ast.Return, ast.Tuple, ast.List, ast.Dict, ast.Assign)
    only_passed_on = {child for node in nodes if isinstance(node, holders) for child in ast.iter_child_nodes(node)}
    return sorted({node.id for node in used}) if only_passed_on.issuperset(used) else None
