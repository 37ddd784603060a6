"""Telling the judge which top-level statements a test depends on: one that was abandoned, or that broke a rule.

So one question's experiment breaks no other question's rule, and still a variable cannot hide a forbidden call.
"""

import ast
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from mlgrade.worker.errors import NeverMade
from mlgrade.worker.loading.names import Namespace, bound_names, changed_names, is_variable, reach, read_names
from mlgrade.worker.loading.statements import Statement, TopLevel
from mlgrade.worker.protocol import Lacks
from mlgrade.worker.rules import Breach

_MOST_SUSPECTS = 100


class Uses:
    def __init__(self, top: TopLevel) -> None:
        self._top = top
        self._modules: dict[int, ModuleType] = {}
        self._made_with: dict[tuple[int, str], tuple[object, list[Breach]]] = {}
        self._affected: dict[Statement, set[tuple[int, str]]] = {}
        self._asked: set[tuple[int, str]] = set()
        self.given: set[tuple[int, str]] = set()
        self.before_use: dict[int, Callable[[str], None]] = {}
        top.after_statement = self._after_statement
        uses = self

        class Noticing(ModuleType):
            def __getattribute__(self, name: str) -> Any:
                if not name.startswith("__"):
                    uses._on_use(super().__getattribute__("__dict__"), name)
                return super().__getattribute__(name)

        self._noticing = Noticing

    def add(self, module: ModuleType) -> None:
        self._modules[id(vars(module))] = module

    def start_noticing(self) -> None:
        """Only when there is something to notice, since it slows each read of a module's attribute."""
        self._asked.clear()
        for module in self._modules.values():
            if type(module) is ModuleType:
                module.__class__ = self._noticing

    def reach(self, namespace: Namespace, names: Iterable[str]) -> set[tuple[int, str]]:
        return reach(namespace, names, map(vars, self._modules.values()))

    def _breaches(self, places: Iterable[tuple[int, str]]) -> list[Breach]:
        marked = (place for place in places if place in self._made_with and place[0] in self._modules)
        current = (
            place for place in marked if vars(self._modules[place[0]]).get(place[1]) is self._made_with[place][0]
        )
        return list(dict.fromkeys(breach for place in current for breach in self._made_with[place][1]))

    def _after_statement(self, statement: Statement) -> None:
        namespace, breaches = statement.namespace, statement.breaches
        if self._made_with and not isinstance(statement.node, ast.FunctionDef):
            breaches = breaches + self._breaches(self.reach(namespace, read_names(statement.code)))
        for name in changed_names(statement.node, namespace) & namespace.keys() if breaches else ():
            self._made_with[id(namespace), name] = namespace[name], list(dict.fromkeys(breaches))
        if breaches or statement.error:
            self.start_noticing()

    def _affected_by(self, statement: Statement) -> set[tuple[int, str]]:
        if statement not in self._affected:
            made = {(id(statement.namespace), name) for name in bound_names(statement.node)}
            is_optional = isinstance(statement.error, NeverMade) and statement.error.reason == "optional"
            touched = set() if is_optional else self.reach(statement.namespace, read_names(statement.code))
            values = {
                place: vars(self._modules[place[0]]).get(place[1], sys)
                for place in touched
                if place[0] in self._modules
            }
            self._affected[statement] = made | {place for place, value in values.items() if is_variable(value)}
        return self._affected[statement]

    def _on_use(self, namespace: Namespace, name: str) -> None:
        if self._top.running:  # as in `from helper import WEIGHTS`
            self._top.running[-1].breaches += self._breaches([(id(namespace), name)])
        elif (id(namespace), name) not in self._asked:
            self._asked.add((id(namespace), name))
            if prepare := self.before_use.get(id(namespace)):
                prepare(name)
            self.note(namespace, [name])

    def note(self, namespace: Namespace, names: Iterable[str]) -> None:
        """The running test uses these names."""
        used = self.reach(namespace, names) - self.given
        for breach in self._breaches(used):
            self._top.watcher.report(breach)
        for statement in self._top.abandoned[:_MOST_SUSPECTS]:
            if statement.error and used & self._affected_by(statement):
                is_optional = isinstance(statement.error, NeverMade) and statement.error.reason == "optional"
                self._top.channel.report(Lacks(statement.key, is_optional))
