"""From what a worker says of an imported test to what the student reads."""

import math
from pathlib import PurePosixPath

from mlgrade.failure import Failure, grader_error
from mlgrade.judge.explain import explain_error
from mlgrade.judge.grading import Grading
from mlgrade.result import Check
from mlgrade.worker.imported.messages import Verdict


def _lacks_a_package(verdict: Verdict, grading: Grading) -> bool:
    """The test itself imports something that is not there, and that no student was to write."""
    raised = verdict.raised
    theirs = {part.removesuffix(".py") for name in grading.suite.config.files.all for part in PurePosixPath(name).parts}
    is_missing = raised and raised.family == "ModuleNotFoundError" and not raised.place
    return bool(is_missing) and verdict.missing_module.partition(".")[0] not in theirs


def failure_of(verdict: Verdict, check: Check, grading: Grading) -> Failure | None:
    """Whatever comes from the test's text is in `detail`, which hidden tests withhold."""
    where = verdict.line and f"In the test: {verdict.line}"
    if verdict.score is not None and not math.isfinite(verdict.score):
        return Failure("The test could not give this result a score.", detail=f"It came to {verdict.score}.")
    if verdict.ending == "passed":
        return None
    if verdict.ending == "skipped":
        return Failure("The test was skipped, which earns nothing.", detail=verdict.message)
    if verdict.ending == "failed" or not (raised := verdict.raised):
        if check.visibility == "visible" and not check.public:  # students may read its message, and not its source
            return Failure(f"The result is wrong. {verdict.message}".strip(), detail=where)
        is_told = verdict.line.startswith("assert") and "assert " in verdict.message
        return Failure(
            "The result is wrong.", detail="\n".join(filter(None, [verdict.message, "" if is_told else where]))
        )
    if raised.cause == "full disk" or _lacks_a_package(verdict, grading):
        return grader_error(f"{raised.kind}: {raised.message}", f"{raised.kind} at {raised.trace}")
    location = grading.submission.locate(*raised.place) if raised.place else None
    failure = explain_error(raised, location, grading.suite.config)
    failure.hint = grading.submission.in_text_cell(raised.missing_name) or failure.hint
    if where and not location:
        failure.detail = f"{failure.detail}\n{where}".strip()
    return failure
