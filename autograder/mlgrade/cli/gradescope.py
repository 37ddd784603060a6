"""mlgrade gradescope: one run inside Gradescope's container."""

import os
import time
import traceback
from argparse import Namespace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from mlgrade.cli.common import opened
from mlgrade.course.config import Late
from mlgrade.course.late import apply_policy
from mlgrade.result import Result

_STARTED = time.monotonic()
_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class _Dates(msgspec.Struct):
    due_date: _Moment | None = None


class _User(msgspec.Struct):
    assignment: _Dates | None = None


class _Metadata(msgspec.Struct):
    created_at: _Moment | None = None
    assignment: _Dates | None = None
    users: list[_User] | None = None

    @property
    def due(self) -> datetime | None:
        """A student's own date has their extension. A group gets the latest of its members'."""
        common = self.assignment.due_date if self.assignment else None
        own = [(user.assignment and user.assignment.due_date) or common for user in self.users or []]
        return max(filter(None, own), default=common)


def _with_lateness(result: Result, policy: Late, path: Path) -> Result:
    try:
        metadata = msgspec.json.decode(path.read_bytes(), type=_Metadata)
    except (OSError, ValueError) as error:
        metadata = _Metadata()
        result.staff_notes.append(f"Lateness was not checked, because {path.name} cannot be read: {error}")
    return apply_policy(result, policy, metadata.created_at, metadata.due, "the autograded points")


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
    with opened(arguments) as (assignment, grader):
        from mlgrade.judge.options import Options

        secrets = [root / "submission", root / "submission_metadata.json", root / "results"]
        gaps = grader.check_boundary(secrets, on_gradescope=True)
        upload = assignment.solution if arguments.prove else root / "submission"
        deadline = _deadline(assignment.config.limits.total_seconds)
        result = grader.grade(upload, Options(deadline=deadline, name_is_known=False))
    result.staff_notes += [f"The sandbox is incomplete here: student code can {gap}." for gap in gaps]
    if assignment.config.late and not arguments.prove:
        return _with_lateness(result, assignment.config.late, root / "submission_metadata.json")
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
