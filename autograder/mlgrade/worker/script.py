"""Telling a file's definitions from its script: the training runs, prompts and plots left at the top level."""

import ast
from collections.abc import Collection, Iterator

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
IMPORTS = ast.Import | ast.ImportFrom
_SCRIPT_CALLS = {"input", "exit", "quit", "_exit", "abort", "sleep", "show", "fit", "breakpoint"}


def walk_now(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run when a statement does, which leaves out the bodies of functions and classes."""
    yield node
    if not isinstance(node, _FUNCTIONS | ast.ClassDef):
        for child in ast.iter_child_nodes(node):
            yield from walk_now(child)


def _base_name(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def bound_names(statement: ast.AST) -> set[str]:
    names = set()
    for node in walk_now(statement):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, IMPORTS):
            names |= {alias.asname or alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _mutated_names(nodes: Iterator[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                names.add(_base_name(node))
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                names.add(_base_name(method))
            case ast.Global():
                names.update(node.names)
    return names


def _local_names(node: ast.AST) -> set[str]:
    if isinstance(node, _FUNCTIONS):
        body = node.body if isinstance(node.body, list) else [node.body]
        arguments = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        declared = {name for inner in ast.walk(node) if isinstance(inner, ast.Global) for name in inner.names}
        return arguments.union(*map(bound_names, body)) - declared
    return set().union(*(bound_names(loop.target) for loop in getattr(node, "generators", [])))


def read_names(node: ast.AST) -> set[str]:
    """The global names that a statement reads, now or when what it defines is called."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    names = set().union(*map(read_names, ast.iter_child_nodes(node))) - _local_names(node)
    # Defaults are read outside the function, even as in `def f(rate=rate)`.
    return names | read_names(node.args) if isinstance(node, _FUNCTIONS) else names


def is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.While | ast.For):
        return False
    return any(isinstance(node, DEFINITIONS | IMPORTS) for node in walk_now(statement))


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in read_names(statement.test)


class Outline:
    """What the top-level statements of one file need from each other."""

    def __init__(self, statements: list[ast.stmt], own_modules: Collection[str]) -> None:
        self._statements = [statement for statement in statements if not is_main_guard(statement)]
        self._defined: dict[str, ast.AST] = {}
        self._imported: set[str] = set()
        self._own: set[str] = set()
        for node in (node for statement in self._statements for node in walk_now(statement)):
            if isinstance(node, DEFINITIONS):
                self._defined[node.name] = node
            elif isinstance(node, IMPORTS):
                self._imported |= bound_names(node)
                module = getattr(node, "module", None) or node.names[0].name
                self._own |= bound_names(node) if module.partition(".")[0] in own_modules else set()
        self._own |= set(self._defined)

    def script(self) -> list[ast.stmt]:
        """Statements that loop, prompt or run the student's own code, and those that build on them."""
        found: list[ast.stmt] = []
        results: set[str] = set()
        for statement in self._statements:
            if not is_definition(statement) and (
                self._runs_things(statement) or (results and results & read_names(statement))
            ):
                found.append(statement)
                results |= bound_names(statement)
        return found

    def _runs_things(self, statement: ast.stmt) -> bool:
        for node in walk_now(statement):
            match node:
                case ast.While() | ast.For():
                    return True
                case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)):
                    if name in _SCRIPT_CALLS or _base_name(node) in self._own:
                        return True
        return False

    def _changed_names(self, statement: ast.stmt) -> set[str]:
        names = _mutated_names(walk_now(statement))
        for call in (node for node in walk_now(statement) if isinstance(node, ast.Call)):
            if isinstance(function := self._defined.get(_base_name(call)), ast.FunctionDef):
                names |= _mutated_names(ast.walk(function)) - _local_names(function)
        assigns = isinstance(statement, ast.Assign)  # such as `Model.rate = choose()`, unlike `Model().train()`
        return bound_names(statement) | (names - self._imported - (set() if assigns else set(self._defined)))

    def needed(self, among: list[ast.stmt], names: Collection[str] | None = None) -> list[ast.stmt]:
        """Those of `among` that make the given names; by default, the names that all other code reads."""
        if names is None:
            names = set().union(*(read_names(other) for other in self._statements if other not in among))
        wanted, found = set(names), []
        for statement in reversed(among):
            if wanted & self._changed_names(statement):
                found.append(statement)
                wanted |= read_names(statement)
        return found[::-1]
