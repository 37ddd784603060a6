"""What Gradescope's submission_metadata.json says about lateness and earlier submissions."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from mlgrade.course.config import Late
from mlgrade.course.late import apply_policy
from mlgrade.result import Result

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class _Dates(msgspec.Struct):
    due_date: _Moment | None = None


class _User(msgspec.Struct):
    assignment: _Dates | None = None


class Previous(msgspec.Struct):
    submission_time: _Moment
    score: float | str | None = None
    autograder_error: bool | None = False
    results: dict[str, Any] | None = None

    @property
    def points(self) -> float:
        return msgspec.convert(self.score or 0, float, strict=False)


class _Submissions(msgspec.Struct):
    created_at: _Moment
    previous_submissions: list[Previous] | None = None


def read_submissions(path: Path) -> tuple[datetime, list[Previous]]:
    """This one's time, and the others. Raises OSError and ValueError."""
    found = msgspec.json.decode(path.read_bytes(), type=_Submissions)
    return found.created_at, found.previous_submissions or []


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


def with_lateness(result: Result, policy: Late, path: Path) -> Result:
    try:
        metadata = msgspec.json.decode(path.read_bytes(), type=_Metadata)
    except (OSError, ValueError) as error:
        metadata = _Metadata()
        result.staff_notes.append(f"Lateness was not checked, because {path.name} cannot be read: {error}")
    return apply_policy(result, policy, metadata.created_at, metadata.due, "the autograded points")
