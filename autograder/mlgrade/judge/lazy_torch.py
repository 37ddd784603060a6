"""Putting off a test file's `import torch` until the judge itself uses torch. Mostly only workers do."""

import builtins
import importlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

from mlgrade.judge.decorators import read

_TORCH = "torch"


class LazyModule:
    def __init__(self, name: str) -> None:
        vars(self)["_dotted"] = name

    def _load(self) -> Any:
        importlib.import_module(self._dotted)
        parent, _, name = self._dotted.rpartition(".")
        return getattr(sys.modules[parent], name) if parent else sys.modules[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in ("__version__", "__all__") and _TORCH not in sys.modules:
            raise AttributeError(name)  # pytest is looking for fixtures
        return getattr(self._load(), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._load(), name, value)

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._dotted,)


def _is_module(dotted: str) -> bool:
    spec = importlib.util.find_spec(_TORCH)
    path = Path(spec.origin).parent.joinpath(*dotted.split(".")[1:]) if spec and spec.origin else None
    return bool(path and (path / "__init__.py").exists()) or bool(path and path.with_suffix(".py").exists())


@contextmanager
def importing_torch_lazily(folder: Path) -> Iterator[None]:
    """Only for imports of modules, at the top level of the files in this folder."""
    import_now, top = builtins.__import__, LazyModule(_TORCH)

    def child(dotted: str) -> LazyModule:
        parent, _, name = dotted.rpartition(".")
        return vars(child(parent)).setdefault(name, LazyModule(dotted)) if parent else top

    def lazily(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if name.partition(".")[0] == _TORCH and _TORCH not in sys.modules and not level and globals is locals:
            modules = [name, *(f"{name}.{part}" for part in fromlist or ())]
            if str((globals or {}).get("__file__")).startswith(str(folder)) and all(map(_is_module, modules)):
                found = [child(module) for module in modules]
                return found[0] if fromlist else top
        return import_now(name, globals, locals, fromlist, level)

    builtins.__import__ = lazily
    try:
        yield
    finally:
        builtins.__import__ = import_now


def uses_torch(function: Any) -> bool:
    """Whether a test's own body, not counting the functions defined in it, names anything of torch's."""
    if read(function, "runs_in_worker"):
        return False
    function = inspect.unwrap(function)
    code: CodeType = function.__code__

    def home(value: Any) -> str:
        if type(value) is LazyModule:
            return _TORCH
        return str(value.__name__ if isinstance(value, type(sys)) else getattr(value, "__module__", ""))

    values = (function.__globals__[name] for name in code.co_names if name in function.__globals__)
    return _TORCH in code.co_names or any(home(value).partition(".")[0] == _TORCH for value in values)
