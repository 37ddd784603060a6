"""`@same_as_reference`: a test that is one function, run beside the student's code and beside the reference."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial, wraps
from typing import Any, overload

from mlgrade.checks.nested import assert_close
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.judge.student import Student
from mlgrade.result import Outcome
from mlgrade.worker.body import function_behind, run_body

Body = Callable[..., Any]
Test = Callable[..., None]


def _named(returned: Any, expected: Any) -> list[tuple[Any, Any, Any]]:
    """The keys of a dictionary are the names of its results."""
    if isinstance(expected, Mapping) and isinstance(returned, Mapping) and returned.keys() == expected.keys():
        return [(key, returned[key], expected[key]) for key in expected]
    return [(None, returned, expected)]


@overload
def same_as_reference(body: Body, /) -> Test: ...
@overload
def same_as_reference(
    *, rtol: float | None = ..., atol: float | None = ..., hint: str = ...
) -> Callable[[Body], Test]: ...
def same_as_reference(
    body: Body | None = None, /, *, rtol: float | None = None, atol: float | None = None, hint: str = ""
) -> Any:
    """The function's parameters are fixtures or parametrised values, as in any test."""
    if body is None:
        return partial(_as_test, rtol=rtol, atol=atol, hint=hint)
    return _as_test(body, rtol, atol, hint)


def _as_test(body: Body, rtol: float | None, atol: float | None, hint: str) -> Test:
    @wraps(body)
    def test(student: Student, reference: Student, **arguments: Any) -> None:
        expected = reference.run(run_body, body, arguments)
        if expected is None or (isinstance(expected, Mapping | list | tuple) and not expected):
            raise UsageError(f"{body.__name__} returns nothing to compare with the reference.")
        for key, got, wanted in _named(student.run(run_body, body, arguments), expected):
            try:
                assert_close(got, wanted, "the result" if key is None else str(key), rtol=rtol, atol=atol, hint=hint)
            except Failure as failure:
                with suppress(Failure):
                    if failure.outcome is not Outcome.NOT_IMPLEMENTED:
                        failure.about = str(student.run(function_behind, body, arguments, key))
                raise

    fixtures = [*inspect.signature(test, follow_wrapped=False).parameters.values()][:2]
    own = [one.replace(kind=one.KEYWORD_ONLY) for one in inspect.signature(body).parameters.values()]
    if taken := {one.name for one in own} & {"student", "reference", "grade", "workers", "handed_in", "self"}:
        raise UsageError(
            f"{body.__name__} runs in the worker, so it cannot take `{taken.pop()}`. Import what it needs."
        )
    vars(test).update(__signature__=inspect.Signature(fixtures + own), __runs_in_worker__=True)
    return test
