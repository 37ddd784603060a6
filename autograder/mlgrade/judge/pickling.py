"""Sending the suite's own functions and classes to a worker, which cannot read the suite's files."""

import dis
import io
import marshal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from mlgrade.judge.lazy_torch import LazyModule
from mlgrade.wire import WireError
from mlgrade.worker.links import LateModule
from mlgrade.worker.protocol import SUITE_PREFIX

_lock = threading.Lock()  # cloudpickle keeps its list of modules in a global


def suite_modules(folder: Path) -> list[ModuleType]:
    files = {
        module: vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is ModuleType
    }
    return [module for module, file in files.items() if file and file.startswith(f"{folder}{Path('/')}")]


def _names(code: CodeType) -> set[str]:
    return {*code.co_names}.union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _named(code: CodeType, file: str) -> CodeType:
    constants = tuple(_named(one, file) if isinstance(one, CodeType) else one for one in code.co_consts)
    return code.replace(co_filename=file, co_consts=constants)


def _captured(function: FunctionType) -> list[Any]:
    """The values of the variables that it uses from around it."""
    for step in dis.get_instructions(function):
        if step.opname == "STORE_GLOBAL" or (
            step.opname == "STORE_DEREF" and step.argval in function.__code__.co_freevars
        ):
            raise WireError(
                f"{function.__name__} assigns to `{step.argval}`, and the test would not see that. "
                "Return the value, or append it to a list"
            )
    values = [function.__globals__[name] for name in sorted(_names(function.__code__) & function.__globals__.keys())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not set yet
            values.append(cell.cell_contents)
    return values


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, shared: list[Any], folder: Path) -> None:
        super().__init__(stream)
        self._folder = folder
        self._places = {id(value): place for place, value in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self._places.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CodeType and (file := Path(value.co_filename)).is_relative_to(self._folder):
            name = SUITE_PREFIX + file.relative_to(self._folder).as_posix()  # cloudpickle would drop it
            return marshal.loads, (marshal.dumps(_named(value, name)),)
        if type(value) is LazyModule:
            return value.__reduce__()
        if type(value) is ModuleType and value.__name__ == "_pytest.assertion.rewrite":
            return LateModule, (value.__name__,)
        return super().reducer_override(value)


def pickled(
    value: Any, folder: Path, modules: list[ModuleType], is_shared: Callable[[Any], bool]
) -> tuple[bytes, list[Any]]:
    """The code, and those values around a function that cross as arguments do, so that changes to them are seen."""
    is_the_suites = isinstance(value, FunctionType) and any(value.__globals__ is vars(module) for module in modules)
    shared = list(filter(is_shared, _captured(value))) if is_the_suites else []
    with _lock:
        registered = [module for module in modules if sys.modules.get(module.__name__) is module]
        for module in registered:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(stream := io.BytesIO(), shared, folder).dump(value)
        except WireError:
            raise
        except Exception as error:
            raise WireError(f"{getattr(value, '__name__', 'it')} uses something that cannot ({error})") from None
        finally:
            for module in registered:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue(), shared
