"""What the views share: the folder, names, and reading forms."""

from flask import current_app, request
from werkzeug.exceptions import Conflict

from mlgrade.batch.marking import Comment, Marking, one_line
from mlgrade.batch.table import read_number
from mlgrade.errors import UsageError
from mlgrade.files import checksum
from mlgrade.review.class_folder import ClassFolder, Entry


def class_folder() -> ClassFolder:
    folder: ClassFolder = current_app.extensions["folder"]
    return folder


def hides_names() -> bool:
    return request.cookies.get("mlgrade-hide-names") == "1"


def who(entry: Entry) -> str:
    if hides_names():
        return f"Student {entry.handle[:5]}"
    return " and ".join(f"{one.name} ({one.id})" if one.name else one.id for one in entry.students)


def revision_of(state: object) -> str:
    return checksum({"": ascii(state).encode()})[:12]


def require_unchanged(state: object) -> None:
    """A form says what it was showing, so that nobody overwrites what they have not seen."""
    if request.form.get("revision") != revision_of(state):
        raise Conflict("Somebody else has just changed this, so your change was not saved. This is how it is now.")


def typed_text(field: str) -> str:
    return one_line(request.form.get(field, ""))


def typed_points(low: float, high: float) -> float | None:
    text = typed_text("points").replace("\N{MINUS SIGN}", "-")
    if not text:
        return None
    if (points := read_number(text)) is None or not low <= points <= high:
        raise UsageError(f"{text!r} is not a number from {low:g} to {high:g}.")
    return round(points, 2)


def typed_comment(question: str, most: float) -> Comment:
    if not typed_text("text"):
        raise UsageError("Write the comment or reason, which the student will see.")
    return Comment(question, typed_points(-most, most) or 0, typed_text("text"))


def add_comment(marking: Marking, comment: Comment) -> str:
    """Returns its id, which is that of an equal comment if there is one."""
    new = f"c{max((int(id[1:]) for id in marking.comments), default=0) + 1}"
    id = next((id for id, other in marking.comments.items() if other == comment), new)
    marking.comments[id] = comment
    return id


def change_comment(marking: Marking, id: str, most: float) -> None:
    """For all who have it. One that nobody has can be deleted."""
    require_unchanged(old := marking.comments.get(id))
    if old and request.form.get("do") != "delete":
        marking.comments[id] = typed_comment(old.question, most)
    elif any(id in mark.comments for marks in marking.marks.values() for mark in marks.values()):
        raise UsageError("Some students have this comment, so it cannot be deleted.")
    else:
        marking.comments.pop(id, None)
