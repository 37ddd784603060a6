"""Filling in a check from how its test ended."""

import re
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.judge import marks
from mlgrade.judge.explain import UNUSABLE_VALUE
from mlgrade.judge.grade import Grade
from mlgrade.judge.plan import Step, is_points
from mlgrade.judge.workers import Turn
from mlgrade.result import Outcome

GRADER_ERROR = "The autograder failed here, through no fault of yours. Please tell the course staff."
_OUTPUT_LINES, _OUTPUT_CHARACTERS = 8, 1500


def _staff_trace(error: BaseException) -> str:
    if isinstance(error, UsageError):
        return str(error)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-4:])
    return f"{type(error).__name__}: {str(error)[:1000]} ({places})"


def as_failure(error: BaseException, turn: Turn) -> Failure:
    """Whose fault an exception is. Before the student's code has returned anything, it is ours."""
    if isinstance(error, Failure):
        return error
    if turn.has_values and isinstance(error, AssertionError | pytest.fail.Exception):
        # Of pytest's account, keep the author's message, or else the comparison; the rest is the test's source.
        message, *comparison = re.split(r"(?:^|\n)(?=assert )", str(error).strip(), maxsplit=1)
        return Failure("The result is wrong.", detail=(message or "".join(comparison).partition("\n")[0])[:1000])
    if turn.has_values and isinstance(error, UNUSABLE_VALUE):
        hint = "Compare the type and shape of what you return with the docstring."
        detail = f"{type(error).__name__}: {str(error)[:300]}"
        return Failure("The result is not of the kind asked for.", hint, detail, staff_note=_staff_trace(error))
    return Failure(GRADER_ERROR, outcome=Outcome.GRADER_ERROR, staff_note=_staff_trace(error))


def plain_number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def decide(step: Step, turn: Turn, grade: Grade, failure: Failure | None, printed: str) -> None:
    check, weight = step.check, step.check.max_score or 0
    score = plain_number(marks.take(step.test, "score"))
    if score is None:
        score = 0 if failure else weight * grade.fraction
    elif not is_points(score) or score > weight:
        note = f"set_score({score!r}) is not a score between 0 and {weight}."
        failure, score = Failure(GRADER_ERROR, outcome=Outcome.GRADER_ERROR, staff_note=note), 0
    if not failure and grade.deferred:
        failure = Failure(grade.deferred, outcome=Outcome.UNFINISHED)
    if not failure and (score < weight or grade.fraction < 1):
        outcome = Outcome.PARTIAL if score else Outcome.WRONG
        failure = Failure(grade.problem or "The result is not fully right.", grade.hint, outcome=outcome)
    check.score = round(score, 4)
    check.measurements, check.peak_mb = grade.measurements, round(turn.peak_mb)
    check.time_share = round(turn.time_share, 3)
    if check.public:
        check.exhibits, check.output = grade.exhibits, printed[-_OUTPUT_CHARACTERS:]
    check.outcome = failure.outcome if failure else Outcome.PASSED
    if failure:
        _explain(step, turn, failure)


def _explain(step: Step, turn: Turn, failure: Failure) -> None:
    check = step.check
    check.problem, check.hint, check.location = failure.problem, failure.hint, failure.location
    check.staff_note = failure.staff_note
    if failure.outcome in (Outcome.GRADER_ERROR, Outcome.BLOCKED):
        return
    call = failure.call or str(turn.last_call or "")
    output = "\n".join((failure.output or turn.output).splitlines()[-_OUTPUT_LINES:])[-_OUTPUT_CHARACTERS:]
    if check.public:
        check.problem, check.call, check.output = str(failure), call, check.output + output
    if replacement := marks.read(step.test, "hide_errors"):
        check.problem, check.hint, check.call, check.location = str(replacement), "", "", None
    if check.problem != str(failure):
        check.staff_note = " ".join(filter(None, [call, str(failure), failure.staff_note]))
