"""The global names that code uses. They explain failures and attribute broken rules; they never decide what loads."""

import ast
import dis
import inspect
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

Namespace = dict[str, Any]
DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
IMPORTS = ast.Import | ast.ImportFrom


def _running_now(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, DEFINITIONS | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _running_now(child)


def bound_names(statement: ast.AST) -> set[str]:
    names = set()
    for node in _running_now(statement):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, IMPORTS):
            names |= {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def changed_names(statement: ast.AST, namespace: Namespace) -> set[str]:
    """Also the variables that it writes into, or calls a method of for its effect."""
    names = set()
    for node in _running_now(statement):
        match node:
            case ast.Attribute(owner, ctx=ast.Store()) | ast.Subscript(owner, ctx=ast.Store()):
                pass
            case ast.Expr(ast.Call(ast.Attribute(owner))):
                pass
            case _:
                continue
        while isinstance(owner, ast.Attribute | ast.Subscript):
            owner = owner.value
        if isinstance(owner, ast.Name) and not isinstance(namespace.get(owner.id), ModuleType):
            names.add(owner.id)
    return names | bound_names(statement)


def is_variable(value: object) -> bool:
    return not (isinstance(value, type | ModuleType) or inspect.isroutine(value))


@lru_cache(maxsize=4096)
def read_names(code: CodeType) -> frozenset[str]:
    own = (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return frozenset(own).union(*(read_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _functions_of(value: object) -> Iterator[FunctionType]:
    if type(value) is FunctionType:
        yield value
    if wrapped := inspect.getattr_static(value, "__wrapped__", None):
        yield from [wrapped] if type(wrapped) is FunctionType else []
    for kind in (value if isinstance(value, type) else type(value)).__mro__:
        for member in vars(kind).values():
            member = member.fget if isinstance(member, property) else member
            member = member.__func__ if isinstance(member, staticmethod | classmethod) else member
            yield from [member] if type(member) is FunctionType else []


def reach(namespace: Namespace, names: Iterable[str], among: Iterable[Namespace]) -> set[tuple[int, str]]:
    """These names, and the globals that the functions behind them read, each with the id of its namespace."""
    own, found = set(map(id, among)), set[tuple[int, str]]()
    waiting = [(namespace, name) for name in names]
    while waiting:
        namespace, name = waiting.pop()
        if (id(namespace), name) not in found:
            found.add((id(namespace), name))
            for function in _functions_of(namespace.get(name)):
                if id(function.__globals__) in own:
                    waiting += ((function.__globals__, read) for read in read_names(function.__code__))
    return found
