"""Importing the student's own files through `TopLevel`. Everything else is imported as usual."""

import ast
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from mlgrade.worker.errors import Unusable
from mlgrade.worker.loading.colab import stand_in_if_needed
from mlgrade.worker.loading.statements import TopLevel
from mlgrade.worker.loading.uses import Uses
from mlgrade.worker.notebook.loader import NotebookLoader


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, top: TopLevel, uses: Uses) -> None:
        super().__init__(name, path)
        self._top, self._uses = top, uses

    def exec_module(self, module: ModuleType) -> None:
        top = self._top
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(self.get_data(self.path), self.path)
            statements = top.prepare(tree.body, self.path, vars(module))
        stand_in_if_needed(tree)
        self._uses.add(module)
        with top.loading():
            for statement in statements:
                top.run(statement)
            top.report_failures()


class Finder:
    def __init__(self, top: TopLevel) -> None:
        self.top, self.uses = top, Uses(top)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec, setup = PathFinder.find_spec(name, path), self.top.setup
        if not (spec and spec.origin and spec.origin.endswith(".py") and str(self.top.folder) in spec.origin):
            return spec
        spec.origin = str(origin := Path(spec.origin).resolve())
        file = origin.relative_to(self.top.folder).as_posix() if origin.is_relative_to(self.top.folder) else None
        if file in setup.unusable:
            raise Unusable(setup.unusable[file])
        if file in setup.notebooks:
            spec.loader = NotebookLoader(name, spec.origin, self.top, self.uses, setup.notebooks[file])
        elif file and (file in setup.own or file not in setup.files):  # theirs, or written by their code
            spec.loader = _Loader(name, spec.origin, self.top, self.uses)
        return spec
