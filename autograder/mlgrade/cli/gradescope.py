"""mlgrade gradescope: one run inside Gradescope's container."""

import os
import time
import traceback
from argparse import Namespace
from pathlib import Path

from mlgrade.cli.common import opened
from mlgrade.result import Result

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


def _grade(arguments: Namespace, root: Path) -> Result:
    _close_to_others(root)
    with opened(arguments) as (assignment, _, grader):
        from mlgrade.judge.plugin import Options

        secrets = [root / "submission", root / "submission_metadata.json", root / "results"]
        gaps = grader.check_boundary(secrets, on_gradescope=True)
        upload = assignment.solution if arguments.prove else root / "submission"
        deadline = _deadline(assignment.config.limits.total_seconds)
        result = grader.grade(upload, Options(deadline=deadline, name_is_known=False))
    result.staff_notes += [f"The sandbox is incomplete here: student code can {gap}." for gap in gaps]
    return result


def run(arguments: Namespace) -> int:
    root = arguments.root.resolve()
    try:
        result = _grade(arguments, root)
    except Exception:
        result = Result(assignment=arguments.name, error=traceback.format_exc())
    from mlgrade.report import gradescope, terminal

    if not arguments.prove:
        gradescope.write_results(result, root / "results" / "results.json")
    terminal.show(result, reveal=True)  # only staff see this log
    return int(arguments.prove and not result.is_perfect)
