"""From a test's run to its check. Nothing here changes its arguments."""

from typing import Any

import numpy as np
import pytest
from msgspec.structs import replace

from mlgrade.failure import Failure, grader_error
from mlgrade.judge import decorators
from mlgrade.judge.blame import blame_test_error
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.grading import Grading
from mlgrade.judge.plan import is_points
from mlgrade.result import EARLIEST_FIRST, Check, Outcome

_OUTPUT_LINES, _OUTPUT_CHARACTERS = 8, 1500


def plain_number(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def is_left_out(run: CheckRun) -> bool:
    return isinstance(run.error, pytest.skip.Exception) and not run.test.blank.max_score


def _blocked(check: Check, cause: Check) -> Failure:
    is_secret = EARLIEST_FIRST.index(cause.visibility) > EARLIEST_FIRST.index(check.visibility)
    name = "a test that is not shown yet" if is_secret else f'"{cause.title}"'
    if cause.outcome.is_provisional:
        return Failure(f"Not run, because {name} was not graded.", outcome=cause.outcome)
    return Failure(
        f"Not run, because of {name}." if is_secret else f"Not run: fix {name} first.", outcome=Outcome.BLOCKED
    )


def _how_it_ended(run: CheckRun, sources: list[CheckRun], grading: Grading) -> Failure | None:
    if run.blocked_by:
        return _blocked(run.test.blank, run.blocked_by)
    error, returned = run.error, plain_number(run.returned)
    if returned is False:
        error = error or AssertionError("The test returned False.")
    if error and not is_left_out(run):
        return blame_test_error(error, [run, *sources], grading.suite.recording)
    if returned is None or returned is True:
        return None
    return grader_error(f"The test returned a {type(returned).__name__}, which says neither pass nor fail. Assert it.")


def _score(run: CheckRun, failure: Failure | None) -> tuple[float, Failure | None]:
    weight, grade, score = run.test.blank.max_score or 0, run.grade, plain_number(run.set_score)
    if score is None:
        score = 0 if failure else weight * grade.fraction
    elif decorators.read(run.test.function, "imported"):
        pass  # the tools that such tests come from allow bonus points and penalties
    elif not is_points(score) or score > weight:
        return 0, grader_error(f"set_score({score!r}) is not a score between 0 and {weight}.")
    if not failure and grade.deferred:
        failure = Failure(grade.deferred, outcome=Outcome.UNFINISHED)
    if not failure and (score < weight or grade.fraction < 1):
        outcome = Outcome.PARTIAL if score else Outcome.WRONG
        failure = Failure(grade.problem or "The result is not fully right.", grade.hint, grade.detail, outcome)
    if failure and not failure.outcome.is_provisional:
        failure = run.trouble or grade.interruption or failure
    return round(score, 4), failure


def _about_loading(run: CheckRun, check: Check, subject: str, grading: Grading) -> str:
    """What happened at the top level to the names that a failing test used."""
    submission, roots = grading.submission, grading.suite.config.roots_of(run.test.question)
    if advice := submission.what_became_of(roots, subject, check.outcome is Outcome.NOT_IMPLEMENTED):
        return advice
    lacking = [
        submission.locate(*key[:2])
        for key in run.lacks
        if key in run.abandoned and run.abandoned[key].reason != "optional"
    ]
    if lacking and lacking[0] and check.location not in lacking and check.outcome is not Outcome.NOT_IMPLEMENTED:
        return f"This test may need the statement at {lacking[0]}, which did not finish as your file loaded."
    return ""


def _about_arguments(run: CheckRun, check: Check) -> str:
    if not (run.overwriting and check.outcome in (Outcome.WRONG, Outcome.PARTIAL)):
        return ""
    return f"{run.overwriting.name} changed an argument, which may be the cause. Work on a copy."


def _explained(check: Check, run: CheckRun, failure: Failure, grading: Grading) -> Check:
    check = replace(check, problem=failure.problem, staff_note=failure.staff_note, trace=failure.trace)
    if run.blocked_by or failure.outcome is Outcome.GRADER_ERROR:
        return replace(check, blocked_by=run.blocked_by.title if run.blocked_by else "")
    call = failure.call or str(run.last_call or "")
    subject = (
        decorators.read(run.test.function, "about") or failure.about or (run.last_call.name if run.last_call else "")
    )
    roots = grading.suite.config.roots_of(run.test.question)
    check.location = failure.location or grading.submission.find_definition(roots, subject)
    more = " ".join(filter(None, [_about_arguments(run, check), _about_loading(run, check, subject, grading)]))
    stop = "." if more and failure.hint[-1:].isalnum() else ""
    check.hint, check.call = f"{failure.hint}{stop} {more}".strip(), subject
    if check.public:
        printed = (failure.output or run.output).splitlines()[-_OUTPUT_LINES:]
        check.problem, check.call = failure.text, call or subject
        check.output += "\n".join(printed)[-_OUTPUT_CHARACTERS:]
    if replacement := decorators.read(run.test.function, "hide_errors"):
        check.problem, check.hint, check.call, check.location = str(replacement), "", "", None
    if check.problem != failure.text:
        check.staff_note = " ".join(filter(None, [call, failure.text, failure.staff_note]))
    return check


def check_of(run: CheckRun, sources: list[CheckRun], grading: Grading) -> Check:
    """`sources` are the earlier runs that made the fixtures which this one shares."""
    score, failure = _score(run, _how_it_ended(run, sources, grading))
    check = replace(
        run.test.blank,
        score=score,
        outcome=failure.outcome if failure else Outcome.PASSED,
        measurements=run.grade.measurements,
        seconds=round(run.ended - run.started, 3),
        peak_mb=round(run.peak_mb),
        time_share=round(run.time_share, 3),
    )
    if check.public:
        check.exhibits, check.output = run.grade.exhibits, run.printed.getvalue()[-_OUTPUT_CHARACTERS:]
    return _explained(check, run, failure, grading) if failure else check
