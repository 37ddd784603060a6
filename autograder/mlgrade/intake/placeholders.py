"""The statements that stand in a stencil for the student's code."""

import ast


def _is_blank(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Tuple):
        return bool(value.elts) and all(map(_is_blank, value.elts))
    return value is None or (isinstance(value, ast.Constant) and value.value in (None, ...))


def is_placeholder(node: ast.AST) -> bool:
    match node:
        case ast.Raise(exc=ast.Name("NotImplementedError") | ast.Call(func=ast.Name("NotImplementedError"))):
            return True
        case ast.Expr(value=value) | ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.Return(value=value):
            return _is_blank(value)
    return isinstance(node, ast.Pass)


def open_answers(tree: ast.Module, source: bytes) -> list[tuple[int, str]]:
    """The line and task of each `name = ...  # TODO: task` that still stands."""
    lines, found = source.splitlines(), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and _is_blank(node.value):
            task = lines[node.lineno - 1].decode(errors="replace").partition("# TODO: ")[2].strip()
            found += [(node.lineno, task)] if task else []
    return found
