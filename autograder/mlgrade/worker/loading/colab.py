"""A stand-in for `google.colab`, in which mounting a drive or showing a picture does nothing."""

import ast
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mlgrade.course.packages import imported_names


class _Inert(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Inert(f"{self.__name__}.{name}")

    def __call__(self, *_: object, **__: object) -> dict[str, Any]:
        return {}  # as `files.upload()` gives when nothing is chosen


class _Importer:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        is_ours = name == "google" or f"{name}.".startswith("google.colab.")
        return ModuleSpec(name, self, is_package=True) if is_ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if spec.name == "google" else _Inert(spec.name)

    exec_module: Callable[..., None] = lambda *_: None


_IMPORTER = _Importer()


def _needs_colab(node: ast.AST) -> bool:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return any(f"{name}.".startswith("google.colab.") for name in imported_names(node))
    blocks = () if isinstance(node, ast.Try) else ast.iter_child_nodes(node)
    return any(_needs_colab(child) for child in blocks if isinstance(child, ast.stmt))


def stand_in_if_needed(tree: ast.AST) -> None:
    """Code that asks whether it is on Colab, with `try`, is told the truth."""
    if _IMPORTER not in sys.meta_path and _needs_colab(tree):
        sys.meta_path.append(_IMPORTER)
