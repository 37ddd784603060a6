"""Whose fault an error is. It is the student's only where their code, or what it returned, explains it."""

import traceback
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pytest

from mlgrade.course.suite import Recording
from mlgrade.errors import UsageError
from mlgrade.failure import Failure, grader_error
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.explain import assertion_words
from mlgrade.judge.outline import UNWRITTEN, Difference, difference
from mlgrade.judge.student import Call
from mlgrade.result import Outcome
from mlgrade.worker.protocol import Raised

# What a value of the wrong kind or shape can lead to. torch raises RuntimeError for shapes.
_FROM_A_VALUE = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RuntimeError, StopIteration)
_PLUMBING = ("pytest_runtest_call", "pytest_runtest_setup", "keeping_its_value")


def _trace(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = [frame for frame in frames if "site-packages" not in frame.filename and frame.name not in _PLUMBING]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-4:])
    return f"{type(error).__name__} at {places}"


def _unlike_the_reference(runs: Iterable[CheckRun], recording: Recording) -> Iterable[tuple[str, Difference]]:
    for run in runs:
        for name, results in reversed(run.calls.items()):
            # A fixture that tests share is recorded under the first of them, which may not be the first now.
            tests = [recording.calls.get(run.test.name, {}), *recording.calls.values()]
            recorded = next((calls[name] for calls in tests if name in calls), [])
            for (got, _), (wanted, _) in zip(results, recorded, strict=False):
                if found := difference(got, wanted):
                    yield name, found


def wrong_kind(runs: list[CheckRun], recording: Recording, is_about_keys: bool = False) -> Failure | None:
    """For a result of another kind or shape than the reference's."""
    for name, found in _unlike_the_reference(runs, recording):
        if found.is_in_keys or not is_about_keys:
            is_nothing = found.got == "None"
            if found.got == UNWRITTEN:
                return Failure("Not written yet.", outcome=Outcome.NOT_IMPLEMENTED)
            return Failure(
                "The result is None." if is_nothing and not found.path else "The result is not of the kind asked for.",
                "Is a `return` missing?" if is_nothing else "Compare what you return with the docstring.",
                f"{name}{found.path} gave {found.got}; expected {found.wanted}.",
            )
    return None


def blame_test_error(error: BaseException, runs: list[CheckRun], recording: Recording) -> Failure:
    """`runs` are the test's own, and the earlier ones that made the fixtures which it shares."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, UsageError):
        return grader_error(str(error))
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        return grader_error(f"A test with points was skipped ({error.msg}). Take its weight away, or let it run.")
    words = f"{type(error).__name__}: {str(error)[:1000]}"
    if isinstance(error, AssertionError | pytest.fail.Exception) and any(
        run.last_call or run.files_read for run in runs
    ):
        if (unlike := wrong_kind(runs, recording)) and unlike.outcome is Outcome.NOT_IMPLEMENTED:
            return unlike
        return Failure("The result is wrong.", detail=assertion_words(str(error)))
    if isinstance(error, _FROM_A_VALUE) and (unlike := wrong_kind(runs, recording, isinstance(error, KeyError))):
        return replace(unlike, staff_note=words, trace=_trace(error))
    if files := runs[0].files_read if runs[0].test.name in recording.passed else []:
        return unreadable_file(files[-1], words, _trace(error))
    return grader_error(words, _trace(error))


def unreadable_file(name: str, words: str, trace: str) -> Failure:
    hint = "Check that it is whole, and saved in the form that the handout describes."
    return Failure(f"{name} could not be used.", hint, words, staff_note=words, trace=trace)


def suite_fault(raised: Raised, call: Call, recording: Recording | None) -> Failure | None:
    """For an error in a worker. Where the student's code was not running, the reference must get past that point."""
    words, trace = f"{raised.kind}: {raised.message}", f"{raised.kind} at {raised.trace}"
    if raised.cause == "full disk":
        return grader_error(f"The disk was full. {words}")
    if raised.origin == "suite" and not raised.suite_place:
        return grader_error(f"{raised.message}.", f"in the call of {call.key}")
    if raised.origin == "student" or raised.family == "MemoryError" or not recording or recording.format == 1:
        return None
    if raised.origin == "suite" and raised.suite_place:
        file, line = raised.suite_place
        return None if line in recording.suite_lines.get(file, ()) else grader_error(words, trace)
    if any(call.entry in calls for calls in recording.calls.values()):
        return None
    return grader_error(f"The reference does not answer {call.key} either. {words}", trace)
