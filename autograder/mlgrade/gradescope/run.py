"""One run inside Gradescope's container."""

import os
import time
import traceback
from pathlib import Path

from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.course.suite import RECORDING, Recording, Suite
from mlgrade.gradescope.limits import Quota
from mlgrade.gradescope.metadata import read_submissions, with_lateness
from mlgrade.result import Result
from mlgrade.sandbox.launcher import Launcher

_STARTED = time.monotonic()


def _close_to_others(root: Path) -> None:
    """Gradescope makes submission/ and results/ anew for each run, so this cannot be done at set-up."""
    for name in ("source", "submission", "results", "submission_metadata.json"):
        if (root / name).exists():
            (root / name).chmod(0o700)


def _deadline(total_seconds: float) -> float:
    """Gradescope replaces the results with a zero at its limit, so we stop well before it."""
    theirs = os.environ.get("TIMEOUT_SECONDS", "")
    limit = min(total_seconds, float(theirs)) if theirs.isdigit() else total_seconds
    return _STARTED + limit - min(limit / 2, 5 + 0.05 * limit)


def _grade(name: str, root: Path, stand_in: bool, prove: bool) -> Result:
    _close_to_others(root)
    assignment, metadata = Assignment.find(name), root / "submission_metadata.json"
    with Launcher(assignment.config.environment.preload) as launcher:
        # Imported here, while the fork server is busy with its own imports.
        from mlgrade.judge.options import Options
        from mlgrade.judge.run import Grader

        data = open_data(assignment, stand_in)
        if assignment.solution.exists() and not prove:  # a course folder, since setup.sh deletes the solution
            from mlgrade.authoring.record import load_suite

            load_suite(assignment, data, launcher)
        grader = Grader(Suite.of(assignment, data, Recording.read(data.home / RECORDING)), launcher)
        gaps = grader.check_boundary([root / "submission", metadata, root / "results"], on_gradescope=True)
        options = Options(deadline=_deadline(assignment.config.limits.total_seconds), name_is_known=False)
        result = grader.grade(assignment.solution if prove else root / "submission", options)
    result.staff_notes += [f"The sandbox is incomplete here: student code can {gap}." for gap in gaps]
    return with_lateness(result, assignment.config.late, metadata) if assignment.config.late and not prove else result


def _quota(name: str, root: Path) -> Quota | None:
    config = Assignment.find(name).config
    if not config.submissions:
        return None
    now, previous = read_submissions(root / "submission_metadata.json")
    return Quota.of(config.submissions, now, config.late.zone if config.late else None, previous)


def run_in_container(name: str, root: Path, stand_in: bool, prove: bool) -> bool:
    """Whether the work is perfect. With `prove`, the reference is graded and no results.json is written."""
    from mlgrade.report import gradescope

    results, quota, staff_notes = root / "results" / "results.json", None, []
    try:
        if (quota := None if prove else _quota(name, root)) and quota.is_over:
            gradescope.write_report(quota.kept(), results)
            return False
    except Exception as error:  # no student goes ungraded over this
        quota, staff_notes = None, [f"The limits on submissions were not checked: {error}"]
    try:
        result = _grade(name, root, stand_in, prove)
    except Exception:
        result = Result(assignment=name, error=traceback.format_exc())
    result.staff_notes += staff_notes
    if not prove:
        report = gradescope.to_gradescope(result)
        gradescope.write_report(quota.graded(report) if quota else report, results)
    from mlgrade.report import terminal

    terminal.show(result, reveal=True)  # only staff see this log
    return result.is_perfect
