"""The small mistakes that people make in numerical code, as edits of a syntax tree."""

import ast
import copy
from collections.abc import Iterator
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)
Fault = tuple[str, ast.AST]

_LARGEST_INDEX = 3  # a larger number is nearly always a size or a setting that students are free to choose
_OPERATORS: dict[type, tuple[str, type]] = {
    ast.Add: ("wrong sign", ast.Sub),
    ast.Sub: ("wrong sign", ast.Add),
    ast.Mult: ("wrong operator", ast.Div),
    ast.Div: ("wrong operator", ast.Mult),
    ast.MatMult: ("wrong operator", ast.Mult),
    ast.Pow: ("wrong operator", ast.Mult),
    ast.And: ("wrong operator", ast.Or),
    ast.Or: ("wrong operator", ast.And),
}
_COMPARISONS: dict[type, list[type]] = {
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
_CONFUSED_PAIRS = [
    ("max", "min"),
    ("argmax", "argmin"),
    ("amax", "amin"),
    ("maximum", "minimum"),
    ("sum", "mean"),
    ("std", "var"),
    ("log", "exp"),
    ("floor", "ceil"),
    ("any", "all"),
    ("zeros", "ones"),
    ("zeros_like", "ones_like"),
    ("hstack", "vstack"),
]
_CONFUSED = {one: other for pair in _CONFUSED_PAIRS for one, other in (pair, pair[::-1])}
_TRANSPOSES = {"T", "mT", "t", "transpose", "permute", "swapaxes"}
_FORGETTABLE = {"relu", "sigmoid", "tanh", "softmax", "log_softmax", "sqrt", "abs", "log", "exp", "square"}
_FORGETTABLE |= {"normalize", "clip", "cumsum", "sort", "sorted", "flip", "copy", "detach", "item"}
_SYMMETRIC = {"max", "min", "maximum", "minimum", "allclose", "isclose", "array_equal"}
_LIBRARIES = {"np", "numpy", "torch", "F", "math"}
_AXES = {"axis", "dim"}
_SPLITS = {"train": "test", "test": "train"}


def _changed(node: Node, **fields: Any) -> Node:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def name_of(node: ast.AST) -> str:
    """The last word of a name, an attribute or a call."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _renamed(node: ast.expr, name: str) -> ast.expr:
    return _changed(node, id=name) if isinstance(node, ast.Name) else _changed(node, attr=name)


def _are_two_variables(nodes: list[ast.expr]) -> bool:
    kinds = ast.Name | ast.Attribute | ast.Subscript
    return len(nodes) == 2 and all(isinstance(node, kinds) and name_of(node) != "_" for node in nodes)


def _in_arithmetic(node: ast.BinOp) -> Iterator[Fault]:
    has_a_number = isinstance(node.left, ast.Constant) or isinstance(node.right, ast.Constant)
    if isinstance(node.op, ast.Sub | ast.MatMult) and not has_a_number:
        yield "swapped operands", _changed(node, left=node.right, right=node.left)
    if isinstance(node.op, ast.Div | ast.FloorDiv):
        yield "dropped normalisation", node.left
    elif isinstance(node.op, ast.Add | ast.Sub | ast.Pow):
        yield "dropped term", node.left
    elif isinstance(node.op, ast.Mult):
        yield "dropped factor", node.left
        yield "dropped factor", node.right


def _in_call(node: ast.Call) -> Iterator[Fault]:
    name = name_of(node)
    if name in _CONFUSED:
        yield f"{_CONFUSED[name]} for {name}", _changed(node, func=_renamed(node.func, _CONFUSED[name]))
    if name in _TRANSPOSES | _FORGETTABLE:
        owner = node.func.value if isinstance(node.func, ast.Attribute) else None
        is_function = not owner or (node.args and ast.unparse(owner).partition(".")[0] in {*_LIBRARIES, "self", "nn"})
        for operand in node.args[:1] if is_function or not owner else [owner]:
            yield "lost transpose" if name in _TRANSPOSES else f"dropped {name}", operand
    if name == "range" and len(node.args) == 1:
        yield "off by one", _changed(node, args=[ast.Constant(1), *node.args])
    if _are_two_variables(node.args[:2]) and name not in _SYMMETRIC:
        yield "swapped arguments", _changed(node, args=[*node.args[1::-1], *node.args[2:]])
    for keyword in node.keywords:
        if keyword.arg in _AXES:
            yield "dropped axis", _changed(node, keywords=[other for other in node.keywords if other is not keyword])


def faults_of(node: ast.AST, parent: ast.AST, known_names: set[str]) -> Iterator[Fault]:
    """What could stand in the place of `node` by mistake, each with a few words for the kind of mistake."""
    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp) and type(node.op) in _OPERATORS:
        kind, operator = _OPERATORS[type(node.op)]
        yield kind, _changed(node, op=operator())
    match node:
        case ast.BinOp():
            yield from _in_arithmetic(node)
        case ast.Call():
            yield from _in_call(node)
        case ast.Tuple(elts=pair) if _are_two_variables(pair):
            yield "swapped pair", _changed(node, elts=pair[::-1])
        case ast.Compare(ops=[comparison]):
            for other in _COMPARISONS.get(type(comparison), []):
                yield "wrong comparison", _changed(node, ops=[other()])
        case ast.UnaryOp(op=ast.USub() | ast.Not() | ast.Invert()):
            yield "wrong sign", node.operand
        case ast.Attribute(attr="T" | "mT"):
            yield "lost transpose", node.value
        case ast.Constant(value=bool(flag)):
            yield "wrong flag", ast.Constant(not flag)
        case ast.Constant(value=int(number)) if number <= _LARGEST_INDEX:
            is_axis = isinstance(parent, ast.keyword) and parent.arg in _AXES
            other_number = abs(number - 1) if is_axis or isinstance(parent, ast.Subscript) else number + 1
            yield "wrong axis" if is_axis else "off by one", ast.Constant(other_number)
        case ast.Subscript(slice=ast.Slice(upper=ast.Name() | ast.Attribute() as upper) as part):
            yield "off by one", _changed(node, slice=_changed(part, upper=ast.BinOp(upper, ast.Sub(), ast.Constant(1))))
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
            twin = "_".join(_SPLITS.get(word, word) for word in name_of(node).split("_"))
            if "_" in twin and twin != name_of(node) and twin in known_names:
                yield "wrong split", _renamed(node, twin)
    if isinstance(node, ast.AugAssign):
        yield "overwritten total", ast.copy_location(ast.Assign([node.target], node.value), node)
    if _has_an_effect(node):
        yield "dropped statement", ast.Pass()


def _has_an_effect(node: ast.AST) -> bool:
    """Not so the first assignment of a name: without it nothing runs, and any test notices."""
    match node:
        case ast.AugAssign() | ast.Expr(value=ast.Call()) | ast.Assign(targets=[ast.Subscript()]):
            return True
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(value))
    return False
