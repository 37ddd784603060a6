"""Replacing one of the student's functions for a while, or watching its calls."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlgrade.values.classify import loaded_class
from mlgrade.values.kind import Remote
from mlgrade.worker.protocol import SUBMISSION

_ABSENT = object()


def _swap_in_modules(old: object, new: object) -> None:
    """As after `from utils import helper`."""
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if SUBMISSION in (file := str(names.get("__file__"))) and SUBMISSION in Path(file).parts:
            names.update({name: new for name, value in names.items() if value is old})


@contextmanager
def _replaced(owner: Any, name: str, new: Callable[..., Any]) -> Iterator[None]:
    old, own = getattr(owner, name), vars(owner).get(name, _ABSENT)

    @wraps(old, updated=())
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        return new(*args, **kwargs)

    is_bound = isinstance(inspect.getattr_static(owner, name, None), staticmethod | classmethod)
    setattr(owner, name, staticmethod(stand_in) if is_bound and isinstance(owner, type) else stand_in)
    _swap_in_modules(old, stand_in)
    try:
        yield
    finally:
        _swap_in_modules(stand_in, old)
        delattr(owner, name) if own is _ABSENT else setattr(owner, name, own)


def replacing(owner: Any, name: str, new: Callable[..., Any]) -> AbstractContextManager[None]:
    """Within `with`, the student's code gets `new` for this function of a module, a class or an object."""
    if isinstance(owner, Remote):
        return owner._operate("replacing", name, new)  # type: ignore[no-any-return]
    return _replaced(owner, name, new)


class SeenCall(NamedTuple):
    """`arguments` are by the parameters' names, in their order, however the caller passed them."""

    arguments: dict[str, Any]
    result: Any


class SeenCalls:
    """Not a list, so that a test which holds it sees the calls that come later."""

    def __init__(self) -> None:
        self.calls: list[SeenCall] = []

    def __len__(self) -> int:
        return len(self.calls)

    def __getitem__(self, index: int) -> SeenCall:
        return self.calls[index]

    def __iter__(self) -> Iterator[SeenCall]:
        return iter(self.calls)


def _as_now(value: Any) -> Any:
    if isinstance(value, loaded_class("torch.Tensor") or ()):
        return value.detach().clone()
    return value.copy() if isinstance(value, np.ndarray | list | dict) else value


@contextmanager
def _spied(owner: Any, name: str) -> Iterator[SeenCalls]:
    real, seen = getattr(owner, name), SeenCalls()

    def spy(*args: Any, **kwargs: Any) -> Any:
        arguments = {**{str(place): value for place, value in enumerate(args)}, **kwargs}
        with suppress(TypeError, ValueError):  # a native function may have no signature
            (bound := inspect.signature(real).bind(*args, **kwargs)).apply_defaults()
            arguments = bound.arguments
        arguments = {key: _as_now(value) for key, value in arguments.items()}
        seen.calls.append(SeenCall(arguments, _as_now(result := real(*args, **kwargs))))
        return result

    with _replaced(owner, name, spy):
        yield seen


def spying(owner: Any, name: str) -> AbstractContextManager[SeenCalls]:
    """`with spying(module, "f") as calls` notes each call of f, which goes on working."""
    if isinstance(owner, Remote):
        return owner._operate("spying", name)  # type: ignore[no-any-return]
    return _spied(owner, name)
