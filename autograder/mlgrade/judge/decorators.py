"""The decorators of a test: gradescope-utils' own, with types, and ours. Also reading both kinds off a test."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, Literal, Protocol, TypeVar

from gradescope_utils.autograder_utils import decorators as gradescope

from mlgrade.result import Visibility

Test = TypeVar("Test", bound=Callable[..., Any])


class Decorator(Protocol):
    def __call__(self, test: Test, /) -> Test: ...


class _Tags(Protocol):
    def __call__(self, *tags: str) -> Decorator: ...


class _HideErrors(Protocol):
    def __call__(self, val: str = ...) -> Decorator: ...


class _Leaderboard(Protocol):
    def __call__(self, column_name: str, sort_order: Literal["asc", "desc"] = ...) -> Decorator: ...


weight: Callable[[float], Decorator] = gradescope.weight
partial_credit: Callable[[float], Decorator] = gradescope.partial_credit
number: Callable[[str | float], Decorator] = gradescope.number
visibility: Callable[[Visibility], Decorator] = gradescope.visibility
tags: _Tags = gradescope.tags
hide_errors: _HideErrors = gradescope.hide_errors
leaderboard: _Leaderboard = gradescope.leaderboard


def _mark(name: str, value: object) -> Decorator:
    def decorate(test: Test) -> Test:
        setattr(test, f"__{name}__", value)
        return test

    return decorate


def question(name: str) -> Decorator:
    """The question that a test counts for, when its file is not called test_<question>.py."""
    return _mark("question", name)


def needs(*tests: str | Callable[..., Any]) -> Decorator:
    """Run only if these tests, given by function or by name, earned something."""
    return _mark("needs", [test if isinstance(test, str) else test.__name__ for test in tests])


def time_limit(seconds: float) -> Decorator:
    """What each worker of this test may use, in place of `limits.test_seconds`."""
    return _mark("time_limit", seconds)


def head_start(work: Callable[[Any, Any], Any]) -> Decorator:
    """`work(student, data)` gives the `prepared` fixture. With a core to spare, it runs beside the earlier tests."""
    return _mark("head_start", work)


def about(definition: str) -> Decorator:
    """The student's function that a test judges, as "module.function": a wrong result points there."""
    return _mark("about", definition)


def _layers(test: Any) -> Iterator[Any]:
    """gradescope-utils' setters store their value on their own wrapper, which may be an inner one."""
    test = test.__func__ if inspect.ismethod(test) else test
    while test is not None:
        yield test
        test = getattr(test, "__wrapped__", None)


def read(test: Any, name: str, default: Any = None) -> Any:
    key = f"__{name}__"
    return next((getattr(layer, key) for layer in _layers(test) if hasattr(layer, key)), default)


def take(test: Any, name: str) -> Any:
    """Read a value that the test set while it ran, and clear it for the next parametrised case."""
    value = read(test, name)
    for layer in _layers(test):
        vars(layer).pop(f"__{name}__", None)
    return value
