"""Which top-level statements of a notebook to run. Unlike in a .py file, nearly all of them are script."""

import ast
import builtins
import math
from collections.abc import Collection, Iterable

from mlgrade.worker.script import DEFINITIONS, Outline, bound_names, is_definition, read_names, walk_now

_BUILTINS = frozenset(vars(builtins))


class NotebookOutline(Outline):
    def __init__(self, statements: list[ast.stmt], own_modules: Collection[str]) -> None:
        super().__init__(statements, own_modules)
        self._not_variables = self._imported | set(self._defined)
        self._definitions = [one for one in statements if is_definition(one) or self._amends(one)]
        self._script = {one: self._changes(one) for one in statements if one not in self._definitions}
        self._uses: dict[str, set[str]] = {}
        for statement in self._definitions:
            for name in self._changed_names(statement):
                earlier = set() if isinstance(statement, DEFINITIONS) else self._uses.get(name, set())
                self._uses[name] = earlier | read_names(statement)

    def _amends(self, statement: ast.stmt) -> bool:
        """Such as `Model.fit = better_fit`, `distance = cache(distance)` and `np.int = int`."""
        match statement:
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(owner))], value=value):
                return owner in self._defined or (owner in self._imported and isinstance(value, ast.Name))
            case ast.Assign(targets=[ast.Name(name)], value=value) if name in self._defined:
                names = read_names(value) - _BUILTINS
                return isinstance(value, ast.Lambda) or (names <= self._not_variables and bool(names & self._own))
        return False

    def _changes(self, statement: ast.stmt) -> set[str]:
        """An experiment such as `for rate in rates:` is not what a function means by `rate`."""
        loops = (node for node in walk_now(statement) if isinstance(node, ast.For | ast.comprehension))
        counters = set().union(*(bound_names(loop.target) for loop in loops))
        return (self._changed_names(statement) - counters) | _assigned(statement)

    def variables(self, names: Iterable[str]) -> set[str]:
        """The variables among these names, and those that the functions and classes among them read."""
        found, unseen = set(), set(names)
        while unseen:
            found.add(name := unseen.pop())
            unseen |= self._uses.get(name, set()) - found - _BUILTINS
        return found - self._not_variables

    def inputs(self, node: ast.AST, made: set[str]) -> set[str]:
        """The variables that running some code reads before it has set them. Adds those that it sets to `made`."""
        if isinstance(node, ast.stmt | ast.Module) and hasattr(node, "body") and not isinstance(node, DEFINITIONS):
            return set().union(*(self.inputs(child, made) for child in ast.iter_child_nodes(node)))
        names = _read_at_once(node) | (bound_names(node) if isinstance(node, ast.AugAssign) else set())
        # Naming a base class runs none of its methods.
        needed = (names - self._not_variables if isinstance(node, DEFINITIONS) else self.variables(names)) - made
        made |= bound_names(node)
        return needed

    def makers(self, names: set[str], above: float = math.inf, given: Collection[str] = ()) -> list[ast.stmt]:
        """The script behind some variables as they are at a line. What is not set above it is sought below."""
        found, missing = self._search(names, above, given)
        return list(dict.fromkeys(self._search(missing - _BUILTINS, math.inf, given)[0] + found))

    def _search(self, names: set[str], above: float, given: Collection[str]) -> tuple[list[ast.stmt], set[str]]:
        """Notebooks reuse names, so an assignment ends the search for what made the name before it."""
        wanted, found = set(names), list[ast.stmt]()
        for statement, changes in reversed(self._script.items()):
            if statement.lineno < above and wanted & changes and changes.isdisjoint(given):
                found.append(statement)
                wanted = (wanted - _assigned(statement)) | self.inputs(statement, set())
        return found[::-1], wanted.difference(*map(bound_names, found))

    def to_load(self) -> list[ast.stmt]:
        """Imports and definitions, with the variables in their defaults, decorators and class bodies."""
        chosen = set(self._definitions)
        for statement in self._definitions:
            chosen.update(self.makers(self.inputs(statement, set()), statement.lineno))
        return _in_working_order(sorted(chosen, key=lambda statement: (statement.lineno, statement.col_offset)))


def _assigned(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Assign(targets=targets):
            return set().union(*map(bound_names, targets))
        case ast.AnnAssign(target=target, value=ast.expr()):
            return bound_names(target)
    return set()


def _read_at_once(node: ast.AST) -> set[str]:
    """The names that must exist when a statement runs, which leaves out those in the bodies of functions."""
    if isinstance(node, ast.ClassDef):
        methods = {one.name for one in node.body if isinstance(one, DEFINITIONS)}
        return set().union(*map(_read_at_once, ast.iter_child_nodes(node))) - methods
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        parts = [*node.decorator_list, *node.args.defaults, *filter(None, node.args.kw_defaults)]
        return set().union(*map(read_names, parts))
    return read_names(node)


def _in_working_order(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Page order, except that a statement waits for a base class or an import that is only further down."""
    made = {statement: bound_names(statement) for statement in statements}
    to_come = set().union(*made.values())
    ordered: list[ast.stmt] = []
    waiting: list[ast.stmt] = []

    def is_ready(statement: ast.stmt) -> bool:
        is_first = not any(made[statement] & made[earlier] for earlier in waiting[: waiting.index(statement)])
        return is_first and not (_read_at_once(statement) - made[statement]) & to_come

    for statement in statements:
        waiting.append(statement)
        while ready := next(filter(is_ready, waiting), None):
            waiting.remove(ready)
            ordered.append(ready)
            to_come -= made[ready]
    return ordered + waiting
