"""Seeing what the student's own code calls and imports, and where it loops.

Each `f(x)` in their files becomes `watch(f)(x)`. So a call is judged by the object called, however it was
named, and calls that libraries make are never seen.
"""

import ast
import builtins
import dis
import functools
import importlib
import inspect
import pickle
import pkgutil
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import BuiltinMethodType, CodeType, MethodType, ModuleType
from typing import Any

from mlgrade.course.config import IMPORT, LOOP, Rule
from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import Place, RuleSeen

_WATCH, _LOOP = "__mlgrade_watch__", "__mlgrade_loop__"
_CALL_THEIR_ARGUMENT = {
    "map",
    "starmap",
    "filter",
    "reduce",
    "submit",
    "delayed",
    "apply",
    "apply_along_axis",
    "vectorize",
}
_Match = tuple[Rule, str]
Breach = tuple[str, str, Place | None]  # a rule's name, the target that was called, and where


def instrument(tree: Any, with_loops: bool = False) -> Any:
    tree = pickle.loads(pickle.dumps(tree))  # a copy, several times quicker than deepcopy
    for node in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [ast.Name() | ast.Attribute(), *_]):
                node.args[0] = _watched(node.args[0], node) if name in _CALL_THEIR_ARGUMENT else node.args[0]
        node.func = _watched(node.func, node)
    for loop in list(ast.walk(tree)) if with_loops else ():
        if isinstance(loop, ast.For | ast.comprehension):
            loop.iter = _watched(loop.iter, loop.iter, _LOOP)
        elif isinstance(loop, ast.While):
            loop.test = _watched(loop.test, loop.test, _LOOP)
    return tree


def _watched(value: ast.expr, place: ast.expr, hook: str = _WATCH) -> ast.expr:
    name = ast.copy_location(ast.Name(hook, ast.Load()), place)
    return ast.copy_location(ast.Call(name, [value], []), place)


def _resolve(dotted: str) -> object:
    """The object, if it is loaded; what is not loaded cannot be called."""
    names = dotted.split(".")
    found: object = sys.modules.get(names[0], None if len(names) > 1 else vars(builtins).get(dotted))
    for index, name in enumerate(names[1:], 2):
        if isinstance(found, ModuleType):  # not getattr, which makes lazy packages import things
            found = vars(found).get(name, sys.modules.get(".".join(names[:index])))
        else:
            found = getattr(found, name, None)
    return found


def unresolved(names: list[str]) -> list[str]:
    """Those of a rule's dotted names that stand for nothing, so that the rule could never apply."""

    def exists(dotted: str) -> bool:
        with suppress(Exception):
            pkgutil.resolve_name(dotted)
        return _resolve(dotted) is not None

    return [name for name in names if not exists(name)]


def _is_within(dotted: str, names: list[str]) -> bool:
    return any(f"{dotted}.".startswith(f"{name}.") for name in names)


def _belongs(subject: Any, dotted: str, exactly: bool) -> bool:
    target = _resolve(dotted)
    if target is None:
        return False
    if exactly:
        constructor = getattr(target, "__init__", None) if isinstance(target, type) else None
        return subject is target or (constructor is not None and constructor in (subject, subject.__init__))
    family = subject.__mro__ if isinstance(subject, type) else (subject,)
    if isinstance(target, ModuleType):
        return any(f"{getattr(member, '__module__', '')}.".startswith(f"{dotted}.") for member in family) or (
            isinstance(subject, BuiltinMethodType) and vars(target).get(subject.__name__) is subject
        )
    return any(member is target for member in family)


class Watcher:
    """While a top-level statement runs, what it breaks goes to `postponed`, and counts only if a test uses its work."""

    def __init__(self, rules: list[Rule], channel: Channel) -> None:
        self._rules, self._channel = rules, channel
        self.question = ""
        self.postponed: list[Breach] | None = None
        self._plain: dict[tuple[str, int, str], tuple[CodeType, ast.AST]] = {}
        # By id, since not everything callable can be hashed; the entry keeps the object alive.
        self._known: dict[int, tuple[object, list[_Match]]] = {}
        self.loop_rules = [rule for rule in rules if rule.no_loops]
        self._import_rules = [rule for rule in rules if rule.only_imports is not None]
        self._has_reported_loop: set[str] = set()
        vars(builtins).update({_WATCH: self.watch, _LOOP: self._watch_loop})
        if self._import_rules:
            self._import, builtins.__import__ = builtins.__import__, self._watch_import

    def _watch_loop(self, value: Any) -> Any:
        """A loop counts in a function if it runs there, or in anything of the student's that the function calls."""
        for rule in self.loop_rules:
            if self.postponed is None and (self.question not in rule.questions or rule.name in self._has_reported_loop):
                continue
            frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
            names = (f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}" for frame in frames)
            if rule.no_loops is True or any(_is_within(name, rule.no_loops or []) for name in names):
                self._has_reported_loop.update([rule.name] if self.postponed is None else [])
                self._report(rule, LOOP)
        return value

    def _watch_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = self._import(name, globals, locals, fromlist, level)
        caller = sys._getframe(1)
        is_statement = dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_NAME"  # native code imports too
        if is_statement and not level and self._channel.own_name(caller.f_code.co_filename):
            self._judge_imports([f"{name}.{part}" for part in fromlist] if fromlist else [name])
        return module

    def _import_by_call(self, callee: Callable[..., Any], name: str, *args: Any, **kwargs: Any) -> Any:
        module = callee(name, *args, **kwargs)
        self._judge_imports([] if name.startswith(".") else [name])
        return module

    def _judge_imports(self, names: list[str]) -> None:
        for name in names:
            package = name.partition(".")[0]
            home = vars(sys.modules[package]).get("__file__") or next(
                iter(getattr(sys.modules[package], "__path__", ())), ""
            )
            if package not in sys.stdlib_module_names and not self._channel.is_in_submission(home):
                for rule in self._import_rules:
                    allowed = [*(rule.only_imports or ()), "mlgrade"]
                    if not (_is_within(name, allowed) or any(_is_within(one, [name]) for one in allowed)):
                        self._report(rule, IMPORT)

    def remember_plain(self, code: CodeType, tree: ast.AST) -> None:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self._plain[inner.co_filename, inner.co_firstlineno, inner.co_name] = inner, tree
                self.remember_plain(inner, tree)

    def adapt_numba(self, bytecode: Any) -> None:
        """numba cannot compile `watch`. It gets a function as it was written, whose calls are then judged by name."""
        code_of = bytecode.get_code_object

        def plain_code_of(function: Any) -> Any:
            code = code_of(function)
            if not (code and (found := self._plain.get((code.co_filename, code.co_firstlineno, code.co_name)))):
                return code
            lines = {line for _, _, line in found[0].co_lines()}
            calls = (node for node in ast.walk(found[1]) if isinstance(node, ast.Call) and node.lineno in lines)
            for name, *attributes in (ast.unparse(call.func).split(".") for call in calls):
                with suppress(KeyError, AttributeError):
                    self.watch(functools.reduce(getattr, attributes, (vars(builtins) | function.__globals__)[name]))
            return found[0]

        bytecode.get_code_object = plain_code_of

    def watch(self, callee: Any) -> Any:
        callee = self._import if self._import_rules and callee is builtins.__import__ else callee
        kind = type(callee)
        if kind is BuiltinMethodType and (owner := callee.__self__) is not None and type(owner) is not ModuleType:
            # A method of a built-in object, such as `list.append`: the commonest call, so the shortest path.
            matches = self._matches(type(owner)) or self._matches(getattr(type(owner), callee.__name__, callee))
        elif kind is MethodType:
            owner = callee.__self__
            by_class = self._matches(owner if isinstance(owner, type) else type(owner))
            matches = [match for match in by_class if not match[0].call] + self._matches(callee.__func__)
        elif callee is eval or callee is exec:
            return functools.partial(_run_watched, callee)
        elif self._import_rules and (callee is importlib.import_module or callee is self._import):
            return functools.partial(self._import_by_call, callee)
        elif kind is functools.partial:
            return functools.partial(self.watch(callee.func), *callee.args, **callee.keywords)
        elif isinstance(callee, type) or hasattr(callee, "__name__"):
            matches = self._matches(callee)
        else:
            matches = [match for match in self._matches(kind) if not match[0].call]
        for rule, target in matches:
            if rule.call:
                callee = functools.partial(self._check_arguments, rule, callee)
            else:
                self._report(rule, target)
        return callee

    def _matches(self, subject: object) -> list[_Match]:
        known = self._known.get(id(subject))
        if known is None:
            if len(self._known) > 2000:  # closures made in a loop, and all that they hold
                self._known.clear()
            matches = [
                (rule, target)
                for rule in self._rules
                for target in rule.callees
                if _belongs(subject, target, exactly=bool(rule.call))
            ]
            known = self._known[id(subject)] = subject, matches
        return known[1]

    def _check_arguments(self, rule: Rule, callee: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            given = inspect.signature(callee).bind_partial(*args, **kwargs).arguments | kwargs
        except (TypeError, ValueError):
            given = kwargs
        if any(name not in given or given[name] != value for name, value in rule.arguments.items()):
            self._report(rule, rule.targets[0])
        return callee(*args, **kwargs)

    def _report(self, rule: Rule, target: str) -> None:
        if self.postponed is None:
            if self.question in rule.questions:
                self.report((rule.name, target, self._channel.current_place()))
        elif not any(breach[:2] == (rule.name, target) for breach in self.postponed):
            self.postponed.append((rule.name, target, self._channel.current_place()))

    def report(self, breach: Breach) -> None:
        self._channel.report(RuleSeen(*breach))


def _run_watched(run: Callable[..., Any], source: Any, *scopes: Any) -> Any:
    if isinstance(source, str):
        tree = ast.parse(source.strip() if run is eval else source, "<string>", run.__name__)
        source = compile(instrument(tree), "<string>", run.__name__)
    caller = sys._getframe(1)
    return run(source, *(scopes or (caller.f_globals, caller.f_locals)))
