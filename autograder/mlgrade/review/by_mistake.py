"""Reviewing a class by mistake: each group's code, one comment or adjustment for all, and filing a variant."""

from collections import Counter
from dataclasses import replace

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug.exceptions import NotFound
from werkzeug.wrappers import Response

from mlgrade.batch.manual import MANUAL, set_cells
from mlgrade.batch.marking import Mark, Marking, marks_lock
from mlgrade.batch.staff_marks import version_of
from mlgrade.errors import UsageError
from mlgrade.intake.members import Refusal
from mlgrade.intake.take_in import take_in
from mlgrade.notebook.document import NotANotebook
from mlgrade.report import text
from mlgrade.result import Result
from mlgrade.review import web
from mlgrade.review.class_folder import ClassState, Entry
from mlgrade.review.filing import file_variant
from mlgrade.review.mistakes import Mistake, find_mistakes
from mlgrade.review.showing import open_work
from mlgrade.review.side_by_side import side_by_side

views = Blueprint("by_mistake", __name__)
_LISTED = 100
_last: list[tuple[list[tuple[Entry, Result]], list[Mistake[Entry]]]] = []


def _mistakes(state: ClassState) -> list[Mistake[Entry]]:
    """Found again only when a result has changed."""
    results = [(one, web.class_folder().result_of(one.hand_in)) for one in state.entries.values() if one.hand_in]
    if not (_last and _last[0][0] == results):
        _last[:] = [(results, find_mistakes(results))]
    return _last[0][1]


def _find(id: str) -> tuple[ClassState, Mistake[Entry]]:
    state = web.class_folder().state()
    if not (mistake := next((one for one in _mistakes(state) if one.id == id), None)):
        raise NotFound("Nobody has this mistake any more.")
    return state, mistake


def _comments(mistake: Mistake[Entry], marking: Marking) -> Counter[str]:
    """How many members have each."""
    marks = ((marking.shared_by(entry.students), checks) for entry, checks in mistake.checks.items())
    return Counter(id for own, checks in marks for one in checks for id in own.get(one.name, Mark()).comments)


def _waived(state: ClassState, mistake: Mistake[Entry]) -> int:
    lost = mistake.deductions.items()
    return sum(all(one.rule in state.class_.marks_of(who).waived for who in entry.students) for entry, one in lost)


def _state(mistake: Mistake[Entry], marking: Marking) -> object:
    return [entry.handle for entry in mistake.members], sorted(_comments(mistake, marking).items())


def _most(state: ClassState, mistake: Mistake[Entry]) -> float:
    return sum(one.points for one in state.class_.config.questions if one.name == mistake.question)


@views.get("/mistakes")
def overview() -> str:
    state = web.class_folder().state()
    mistakes, marking = _mistakes(state), state.mark_files.read()
    listed = mistakes if "all" in request.args else mistakes[:_LISTED]
    return render_template(
        "mistakes.html",
        mistakes=listed,
        more=len(mistakes) - len(listed),
        is_answered={one: bool(_comments(one, marking) or _waived(state, one)) for one in listed},
        text=text,
    )


@views.get("/mistakes/<id>")
def group(id: str) -> str:
    return _page(*_find(id), request.args.get("member"))


def _page(state: ClassState, mistake: Mistake[Entry], handle: str | None, **more: object) -> str:
    """Those who fail nothing else come first, as the clearest examples."""
    members, assignment = list(dict.fromkeys([*mistake.only_this, *mistake.members])), state.assignment
    entry, marking = next((one for one in members if one.handle == handle), members[0]), state.mark_files.read()
    causes = [*mistake.checks[entry], *filter(None, [mistake.deductions.get(entry)])]
    try:
        reference = take_in(assignment.solution, assignment.config, state.stencil)
        locations = [one.location for one in causes if one.location]  # type: ignore[attr-defined]
        pairs, problem = side_by_side(open_work(state, entry).submission, reference, locations), ""
    except Refusal as refusal:
        pairs, problem = [], str(refusal)
    return render_template(
        "mistake.html",
        mistake=mistake,
        members=members,
        entry=entry,
        pairs=pairs,
        problem=problem,
        marking=marking,
        given=_comments(mistake, marking),
        waived=_waived(state, mistake),
        revision=web.revision_of(_state(mistake, marking)),
        revision_of=web.revision_of,
        name=assignment.name,
        text=text,
        **more,
    )


def _back(id: str) -> Response:
    return redirect(url_for("by_mistake.group", id=id, member=request.args.get("member")), 303)


def _take_back(marking: Marking, mistake: Mistake[Entry], id: str) -> None:
    test = marking.comments[id].question
    for own in (marking.marks.get(one.id, {}) for entry in mistake.members for one in entry.students):
        if left := tuple(one for one in own.get(test, Mark()).comments if one != id):
            own[test] = replace(own[test], comments=left)
        else:
            own.pop(test, None)


def _give(marking: Marking, mistake: Mistake[Entry], id: str) -> None:
    test = marking.comments[id].question
    for entry, checks in mistake.checks.items():
        mark = marking.shared_by(entry.students).get(test, Mark())
        version = version_of(entry.hand_in, next(check for check in checks if check.name == test))
        mark = replace(mark, comments=tuple(dict.fromkeys([*mark.comments, id])), version=version)
        marking.marks.setdefault(entry.students[0].id, {})[test] = mark


@views.post("/mistakes/<id>")
def answer_group(id: str) -> Response:
    state, mistake = _find(id)
    do, _, comment = request.form.get("do", "").partition(":")
    with state.mark_files.changing() as marking:
        web.require_unchanged(_state(mistake, marking))
        if comment in _comments(mistake, marking):
            (_take_back if do == "remove" else _give)(marking, mistake, comment)
        elif not comment and not mistake.deductions:
            test = mistake.checks[mistake.members[0]][0].name
            _give(marking, mistake, web.add_comment(marking, web.typed_comment(test, _most(state, mistake))))
    return _back(id)


@views.post("/mistakes/<id>/comment/<comment>")
def edit_comment(id: str, comment: str) -> Response:
    state, mistake = _find(id)
    with state.mark_files.changing() as marking:
        web.change_comment(marking, comment, _most(state, mistake))
    return _back(id)


@views.post("/mistakes/<id>/waive")
def waive(id: str) -> Response:
    if not (reason := web.typed_text("text")):
        raise UsageError("Write the reason, which the students will see.")
    with marks_lock(out := web.class_folder().out):
        (state, mistake), cells = _find(id), {}
        for entry, lost in mistake.deductions.items():
            for student in (one for one in entry.students if lost.rule not in state.class_.marks_of(one).waived):
                marks = state.class_.marks_of(student)
                cells[student] = {
                    "waive": ", ".join([*marks.waived, lost.rule]),
                    "reason": f"{marks.reason} {reason}".strip(),
                }
        set_cells(out / MANUAL, state.class_.config, state.class_.students, cells)
    return _back(id)


@views.post("/mistakes/<id>/variant")
def file_member(id: str) -> str:
    state, mistake = _find(id)
    entry, is_right = state.entry(request.args["member"]), request.form.get("do") == "right"
    if entry not in mistake.checks or not entry.hand_in:
        raise NotFound("They no longer have this mistake.")
    try:
        work, result = open_work(state, entry), web.class_folder().result_of(entry.hand_in)
        filed = file_variant(state.assignment, state.stencil, work, entry.students, mistake, result, is_right)
    except (Refusal, NotANotebook) as error:
        raise UsageError(f"This hand-in cannot be filed: {error}") from None
    return _page(state, mistake, entry.handle, filed=filed)
