"""Which top-level statements of a notebook to run. Unlike in a .py file, nearly all of them are script."""

import ast
from collections.abc import Collection

from mlgrade.worker.script import Outline, bound_names, is_definition, read_names, walk_now


class NotebookOutline(Outline):
    def script(self) -> list[ast.stmt]:
        """Everything but imports, definitions, and assignments that call nothing and use no script's result."""
        found: list[ast.stmt] = []
        results: set[str] = set()
        for statement in self._statements:
            calls = any(isinstance(node, ast.Call) for node in walk_now(statement))
            is_constant = isinstance(statement, ast.Assign | ast.AnnAssign) and not calls
            if is_definition(statement) or (is_constant and not results & read_names(statement)):
                results -= bound_names(statement)
            else:
                found.append(statement)
                results |= bound_names(statement)
        return found

    def needed(self, among: list[ast.stmt], names: Collection[str] | None = None) -> list[ast.stmt]:
        """Notebooks reuse names, so an assignment ends the search for what made the name before it."""
        optional, wanted, found = set(among), set(names or ()), []
        kept = set(self._statements) - optional if names is None else set()
        wanted = wanted.union(*map(read_names, kept))
        for statement in reversed(self._statements):
            if statement in optional and wanted & self._changed_names(statement):
                found.append(statement)
            elif statement not in kept:
                continue
            if isinstance(statement, ast.Assign | ast.FunctionDef | ast.ClassDef):
                wanted -= bound_names(statement)
            wanted |= self.reach(statement)
        return found[::-1]

    def reach(self, statement: ast.stmt) -> set[str]:
        """The names that a statement reads, itself or through the functions and classes that it uses."""
        names, unseen = set(), read_names(statement)
        while unseen:
            names.add(name := unseen.pop())
            if name in self._defined:
                unseen |= read_names(self._defined[name]) - names
        # A block sets its own variables, such as a loop's, before it reads them.
        return names - bound_names(statement) if hasattr(statement, "body") else names

    def prerequisites(self, cell: list[ast.stmt], given: Collection[str]) -> list[ast.stmt]:
        """The statements above a cell that make the variables it reads, when `given` exist already."""
        wanted: set[str] = set()
        for statement in reversed(cell):
            wanted = (wanted - bound_names(statement)) | self.reach(statement)
        above = [
            statement
            for statement in self._statements
            if statement.lineno < cell[0].lineno
            and not is_definition(statement)
            and self._changed_names(statement).isdisjoint(given)
        ]
        return self.needed(above, wanted)
