"""Decorators for what gradescope-utils has none for, and reading both kinds off a test."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Test = TypeVar("Test", bound=Callable[..., Any])


def _mark(name: str, value: object) -> Callable[[Test], Test]:
    def decorate(test: Test) -> Test:
        setattr(test, f"__{name}__", value)
        return test

    return decorate


def question(name: str) -> Callable[[Test], Test]:
    """The question that a test counts for, when its file is not called test_<question>.py."""
    return _mark("question", name)


def needs(*tests: str | Callable[..., Any]) -> Callable[[Test], Test]:
    """Run only if these tests, given by function or by name, earned something."""
    return _mark("needs", [test if isinstance(test, str) else test.__name__ for test in tests])


def time_limit(seconds: float) -> Callable[[Test], Test]:
    """What each worker of this test may use, in place of `limits.test_seconds`."""
    return _mark("time_limit", seconds)


def head_start(work: Callable[[Any, Any], Any]) -> Callable[[Test], Test]:
    """`work(student, data)` gives the `prepared` fixture. With a core to spare, it runs beside the earlier tests."""
    return _mark("head_start", work)


def about(definition: str) -> Callable[[Test], Test]:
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
