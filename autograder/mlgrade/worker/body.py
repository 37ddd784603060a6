"""Running the body of a `@same_as_reference` test."""

import builtins
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mlgrade.worker.protocol import SUBMISSION

_SEEDING = ("seed", "manual_seed")
_TORCH_DRAWS = ("rand", "normal", "bernoulli", "multinomial", "poisson")
State = tuple[Any, Any, Any]


def _state() -> State:
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state()


def _set_state(state: State) -> None:
    random.setstate(state[0])
    np.random.set_state(state[1])
    if state[2] is not None:
        sys.modules["torch"].set_rng_state(state[2])


class _OwnStream:
    """The test's random inputs must not depend on what the student's code has seeded or drawn."""

    def __init__(self) -> None:
        self._state = _state()

    @contextmanager
    def drawing(self) -> Iterator[None]:
        theirs = _state()
        _set_state(self._state)
        try:
            yield
        finally:
            self._state = _state()
            _set_state(theirs)

    def seen_through(self, value: Any) -> Any:
        is_random = isinstance(value, ModuleType) and value.__name__ in ("random", "numpy", "numpy.random", "torch")
        return _Library(value, self) if is_random else value

    def importing(self, name: str, *args: Any) -> Any:
        before = _state()
        try:
            return self.seen_through(builtins.__import__(name, *args))
        finally:
            _set_state(before)
            if self._state[2] is None and (torch := sys.modules.get("torch")):
                self._state = *self._state[:2], torch.Generator().manual_seed(0).get_state()


class _Library:
    def __init__(self, module: ModuleType, stream: _OwnStream) -> None:
        vars(self).update(_module=module, _stream=stream)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._module, name, value)

    def __getattr__(self, name: str) -> Any:
        value, home = getattr(self._module, name), self._module.__name__
        is_draw = home.endswith("random") or (home == "torch" and name.startswith((*_TORCH_DRAWS, *_SEEDING)))
        if not (is_draw and callable(value)) or isinstance(value, type):
            return self._stream.seen_through(value)

        def draw(*args: Any, **kwargs: Any) -> Any:
            if name in _SEEDING:  # for the student's code too
                value(*args, **kwargs)
            with self._stream.drawing():
                return value(*args, **kwargs)

        return draw


def _adapt(function: FunctionType, stream: _OwnStream, seen: set[int]) -> None:
    """The suite's functions came with globals of their own, which can be changed without touching any module."""
    names = function.__globals__
    if id(names) not in seen and names is not getattr(sys.modules.get(function.__module__), "__dict__", None):
        seen.add(id(names))
        for name, value in list(names.items()):
            names[name] = stream.seen_through(value)
            if isinstance(value, FunctionType):
                _adapt(value, stream, seen)


def run_body(body: Any, arguments: dict[str, Any]) -> Any:
    _adapt(body, stream := _OwnStream(), set())
    names = body.__globals__ | {"__builtins__": vars(builtins) | {"__import__": stream.importing}}
    adapted = FunctionType(body.__code__, names, body.__name__, body.__defaults__, body.__closure__)
    adapted.__kwdefaults__ = body.__kwdefaults__
    return adapted(**arguments)


def function_behind(body: Callable[..., Any], arguments: dict[str, Any], key: Any) -> str:
    """The student's function that returned this result, or else the last that the test called."""
    calls: list[tuple[str, Any]] = []
    outermost: list[FrameType] = []

    def notice(frame: FrameType, event: str, value: Any) -> None:
        if event == "call" and not outermost and SUBMISSION in Path(frame.f_code.co_filename).parts:
            outermost.append(frame)
        elif event == "return" and frame in outermost:
            outermost.clear()
            if frame.f_code.co_name != "<module>":
                calls.append((f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}", value))

    wanted = None
    sys.setprofile(notice)
    try:
        with suppress(Exception):
            wanted = run_body(body, arguments)
            wanted = wanted if key is None else wanted[key]
    finally:
        sys.setprofile(None)
    returning = [
        name
        for name, value in calls
        if wanted is not None and any(part is wanted for part in [value, *(value if isinstance(value, tuple) else ())])
    ]
    acting = [name for name, _ in calls if not name.endswith("__init__")]
    return returning[0] if returning else (acting or [name for name, _ in calls] or [""])[-1]
