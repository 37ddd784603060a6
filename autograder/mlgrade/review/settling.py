"""Settling the rest: those listed for a look, a regrade's changes, and writing the files for the LMS."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from flask import Blueprint, Response, redirect, render_template, request, send_file, url_for
from werkzeug.exceptions import Conflict, NotFound
from werkzeug.wrappers import Response as Redirect

from mlgrade.batch import lms
from mlgrade.batch.assess import Assessed, assess, class_notices
from mlgrade.batch.changes import CHANGES, Change, Ledger
from mlgrade.batch.grades import GRADES, Row, for_student
from mlgrade.batch.manual import MANUAL, cells_by_student, set_cells
from mlgrade.batch.marking import marks_lock, one_line
from mlgrade.batch.roster import Person
from mlgrade.batch.staff_marks import version_of
from mlgrade.report import text
from mlgrade.report.html import render_html
from mlgrade.review import web
from mlgrade.review.class_folder import ClassState, Entry
from mlgrade.review.showing import contents_of

views = Blueprint("settling", __name__)
_FILES = [*(name for system in lms.SYSTEMS.values() for name in system.import_files), GRADES, CHANGES]
_COLUMNS = ["override", "waive", "due", "submitted", "partner", "reason", "notes"]


class _Single(NamedTuple):
    """A student on their own. `entry` has only them, and `address` is that of their page."""

    entry: Entry
    address: str


class _Look(NamedTuple):
    """`key` is its row in marks/settled.csv; None if accepting it would settle nothing."""

    single: _Single
    row: Row
    key: tuple[str, str, str] | None


def _singles(state: ClassState) -> dict[str, _Single]:
    return {
        student.id: _Single(replace(entry, students=[student]), f"/student/{entry.handle}/{index}")
        for entry in state.entries.values()
        for index, student in enumerate(entry.students)
    }


def _looks(one: Assessed, single: _Single) -> Iterator[tuple[str, _Look]]:
    for reason in one.row.concerns:
        key = (one.row.student.id, reason, version_of(single.entry.hand_in))
        yield reason, _Look(single, one.row, None if reason in one.row.unfinished else key)


def _change_key(change: Change) -> tuple[str, str, str]:
    return change.id, one_line(f"On {change.when}, from {change}"), ""


class _Rest:
    """All that is still to settle."""

    def __init__(self) -> None:
        folder = web.class_folder()
        self.state = folder.state()
        self.class_, self.singles, self.ledger = self.state.with_marks(), _singles(self.state), Ledger.read(folder.out)
        self.assessed = list(assess(self.class_, folder.result_of))
        self.looks: dict[str, list[_Look]] = defaultdict(list)
        for one in self.assessed:
            for reason, look in _looks(one, self.singles[one.row.student.id]):
                self.looks[reason].append(look)
        settled = self.class_.marking.settled
        self.changes = [one for one in self.ledger.changes if not (one.is_by_staff or _change_key(one) in settled)]

    def acceptable(self) -> Iterator[list[tuple[str, str, str]]]:
        """What each button accepts. A button names them by their revision, so it accepts only what was shown."""
        for keys in [*([look.key for look in looks] for looks in self.looks.values()), map(_change_key, self.changes)]:
            yield (known := [key for key in keys if key])
            yield from ([key] for key in known)


@views.get("/settle")
def overview() -> str:
    rest, folder = _Rest(), web.class_folder()
    rows = [one.row for one in rest.assessed]
    upload = lms.SYSTEMS[rest.class_.lms].write(rest.class_.config, rows, rest.class_.sheet)
    untimed = sum(one.is_untimed for one in rest.assessed)
    return render_template(
        "settle.html",
        rest=rest,
        looks=sorted(rest.looks.items(), key=lambda pair: (not any(look.row.is_held for look in pair[1]), pair[0])),
        statuses=Counter(row.status for row in rows).most_common(),
        exported=sum(row.exported is not None and bool(row.student.lms_id) for row in rows),
        notices=[*rest.class_.notices, *class_notices(rest.class_, untimed), *upload.notices],
        unwritten=rest.ledger.compare({one.row.student.id: one.standing for one in rest.assessed}),
        files=[name for name in _FILES if (folder.out / name).exists()] if "written" in request.args else [],
        revision_of=web.revision_of,
        change_key=_change_key,
    )


@views.post("/settle/accept")
def accept() -> Redirect:
    rest = _Rest()
    keys = next((keys for keys in rest.acceptable() if web.revision_of(keys) == request.form.get("do")), None)
    if keys is None:
        raise Conflict("That has just changed, so nothing was accepted. This is how it is now.")
    with rest.state.mark_files.changing() as marking:
        marking.settled.update(keys)
    single = rest.singles.get(keys[0][0]) if keys and "student" in request.args else None
    return redirect(single.address if single else url_for("settling.overview"), 303)


@views.post("/settle/write")
def write() -> Redirect:
    web.class_folder().write_files()
    return redirect(url_for("settling.overview", written=1), 303)


@views.get("/files/<name>")
def written_file(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("There is no such file.")
    return send_file((web.class_folder().out / name).resolve(), as_attachment=True)


def _student(handle: str, index: int) -> tuple[ClassState, Entry, Person]:
    state = web.class_folder().state()
    if index >= len((entry := state.entry(handle)).students):
        raise NotFound("That student is no longer in this group.")
    return state, entry, entry.students[index]


def _cells(state: ClassState, student: Person) -> dict[str, str]:
    class_ = state.class_
    cells = cells_by_student(web.class_folder().out / MANUAL, class_.config, class_.students).get(student, {})
    return {name: cells.get(name, "") for name in [*_COLUMNS, *(question.name for question in class_.config.questions)]}


def _assessed(state: ClassState, student: Person) -> Assessed:
    found = assess(state.with_marks(), web.class_folder().whole_result_of, only=student)
    return next(one for one in found if one.row.student is student)


@views.get("/student/<handle>/<int:index>")
def student_page(handle: str, index: int) -> str:
    state, entry, student = _student(handle, index)
    one, single = _assessed(state, student), _singles(state)[student.id]
    return render_template(
        "student.html",
        single=single,
        entry=entry,
        one=one,
        looks=list(_looks(one, single)),
        cells=_cells(state, student),
        config=state.class_.config,
        changes=[change for change in Ledger.read(web.class_folder().out).changes if change.id == student.id],
        contents=contents_of(state, entry, None),
        revision_of=web.revision_of,
        text=text,
    )


@views.post("/student/<handle>/<int:index>")
def save_student(handle: str, index: int) -> Redirect:
    with marks_lock(out := web.class_folder().out):
        state, _, student = _student(handle, index)
        web.require_unchanged(old := _cells(state, student))
        typed = {name: web.typed_text(f"cell:{name}") for name in old if f"cell:{name}" in request.form}
        changed = {name: cell for name, cell in typed.items() if cell != one_line(old[name])}
        set_cells(out / MANUAL, state.class_.config, state.class_.students, {student: changed})
    return redirect(_singles(web.class_folder().state())[student.id].address, 303)


@views.get("/student/<handle>/<int:index>/feedback")
def feedback(handle: str, index: int) -> Response:
    """As the student will get it, with the marks as they are now."""
    state, _, student = _student(handle, index)
    if not (final := _assessed(state, student).final):
        raise NotFound("They have no grade, and so no feedback.")
    policy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    return Response(render_html(for_student(final)), headers={"Content-Security-Policy": policy})
