"""Choosing how each of the student's files is imported."""

from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from mlgrade.notebook.layout import layout_of
from mlgrade.worker.channel import Channel
from mlgrade.worker.errors import Unusable
from mlgrade.worker.module import Context, Loader
from mlgrade.worker.notebook.loader import NotebookLoader
from mlgrade.worker.protocol import Setup


class Finder(Context):
    """Hands the student's own files to a `Loader`; everything else is imported as usual."""

    def __init__(self, setup: Setup, folder: Path, channel: Channel) -> None:
        super().__init__(setup, channel)
        self._unusable = {str(folder / name): reason for name, reason in setup.unusable.items()}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.rpartition(".")[2] not in self.own_modules:
            return None
        spec = PathFinder.find_spec(name, path)
        origin = spec.origin if spec and spec.origin else ""
        if origin in self._unusable:
            raise Unusable(self._unusable[origin])
        if not (spec and (file := self.channel.own_name(origin))):
            return None
        layout = layout_of(self.setup.files[file])
        spec.loader = NotebookLoader(name, origin, self, layout) if layout else Loader(name, origin, self)
        return spec
