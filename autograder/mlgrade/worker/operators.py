"""What a test can do to an object in the worker, besides calling it."""

import copy
import importlib.util
import operator
from collections.abc import Callable
from itertools import islice
from typing import Any

from mlgrade.worker.patching import replacing, spying
from mlgrade.worker.weights import load_weights

_BINARY = (
    "add sub mul truediv floordiv mod pow matmul eq ne lt le gt ge getitem setitem delitem contains neg abs invert"
)


def read(subject: Any, attribute: str) -> Any:
    """A package's modules are its attributes, whether or not they have been imported."""
    try:
        return getattr(subject, attribute)
    except AttributeError:
        is_package = isinstance(subject, type(copy)) and hasattr(subject, "__path__")
        if is_package and importlib.util.find_spec(inner := f"{subject.__name__}.{attribute}"):
            return importlib.import_module(inner)
        raise


class _Iterator:
    """So that an iterator stays here, even if it is also a list or an array."""

    def __init__(self, items: Any) -> None:
        self.__next = iter(items).__next__

    def __iter__(self) -> "_Iterator":
        return self

    def __next__(self) -> Any:
        return self.__next()


OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in _BINARY.split()},
    **{function.__name__: function for function in (len, str, float, int, dir, setattr, delattr, isinstance)},
    **{function.__name__: function for function in (load_weights, replacing, spying)},
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "iter": _Iterator,
    "next": lambda iterator: tuple(islice(iterator, 1)),
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager: manager.__exit__(None, None, None),
}
