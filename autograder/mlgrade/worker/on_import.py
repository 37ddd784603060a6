"""Adapting a library when it is first imported, so that code which never uses it does not pay for it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

Adapter = Callable[[Any], object]
_waiting: dict[str, list[Adapter]] = {}


class _Hook:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _waiting.get(name) else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then_adapt(module: Any) -> None:
                execute(module)
                for adapt in _waiting.pop(name, []):
                    adapt(sys.modules[name])

            spec.loader.exec_module = execute_then_adapt  # type: ignore[method-assign]
        return spec


def on_import(name: str, adapt: Adapter) -> None:
    """Call `adapt` with the module: now if it is loaded, or else after the adapters that are already waiting."""
    if name in sys.modules:
        adapt(sys.modules[name])
        return
    _waiting.setdefault(name, []).append(adapt)
    if _Hook not in sys.meta_path:
        sys.meta_path.insert(0, _Hook)


def stop_waiting(name: str, adapt: Adapter) -> None:
    if adapt in _waiting.get(name, []):
        _waiting[name].remove(adapt)
