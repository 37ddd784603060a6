"""Marking one manual question for everybody, one answer after another."""

import time
from collections import Counter
from dataclasses import replace

from flask import Blueprint, redirect, render_template, request, url_for
from werkzeug.exceptions import Conflict, NotFound
from werkzeug.wrappers import Response

from mlgrade.batch.manual import MANUAL, set_cells
from mlgrade.batch.marking import Mark, Marking, marks_lock
from mlgrade.batch.staff_marks import version_of
from mlgrade.course.config import Question
from mlgrade.notebook.written import prompts_of
from mlgrade.review import web
from mlgrade.review.class_folder import ClassState, Entry
from mlgrade.review.showing import contents_of

views = Blueprint("by_question", __name__)
_IN_VIEW_SECONDS = 120
_in_view: dict[str, tuple[int, str, float]] = {}  # by browser tab: the question, the entry, and since when


class _Answers:
    """The answers to one question."""

    def __init__(self, number: int) -> None:
        self.state: ClassState = web.class_folder().state()
        manual = [question for question in self.state.class_.config.questions if question.manual]
        if not 1 <= number <= len(manual):
            raise NotFound("There is no such manual question.")
        self.number, self.marking = number, self.state.mark_files.read()
        self.question: Question = manual[number - 1]
        self.entries = [entry for entry in self.state.entries.values() if entry.hand_in]

    def entry(self, handle: str) -> Entry:
        if not (entry := self.state.entry(handle)).hand_in:
            raise NotFound("They handed in nothing.")
        return entry

    def mark(self, entry: Entry) -> Mark | None:
        return self.marking.shared_by(entry.students).get(self.question.name)

    def typed(self, entry: Entry) -> list[float]:
        """The points in manual.csv, which count if every member has some."""
        points = (self.state.class_.marks_of(one).points.get(self.question.name) for one in entry.students)
        return [one for one in points if one is not None]

    def is_stale(self, entry: Entry) -> bool:
        return bool((mark := self.mark(entry)) and mark.version not in ("", version_of(entry.hand_in)))

    def is_done(self, entry: Entry) -> bool:
        return len(self.typed(entry)) == len(entry.students) or bool(self.mark(entry) and not self.is_stale(entry))

    @property
    def done(self) -> int:
        return sum(map(self.is_done, self.entries))

    def next_open(self, after: Entry | None) -> Entry | None:
        """If there is a choice, not one that another marker is looking at."""
        start = self.entries.index(after) + 1 if after else 0
        waiting = [
            one for one in [*self.entries[start:], *self.entries[:start]] if one is not after and not self.is_done(one)
        ]
        others = (view for tab, view in list(_in_view.items()) if tab != request.headers.get("X-Mlgrade"))
        taken = {
            handle
            for number, handle, since in others
            if number == self.number and time.monotonic() < since + _IN_VIEW_SECONDS
        }
        return next((entry for entry in waiting if entry.handle not in taken), waiting[0] if waiting else None)

    def address(self, entry: Entry | None) -> str:
        if not entry:
            return url_for("by_question.overview")
        return url_for("by_question.answer", number=self.number, handle=entry.handle)


@views.get("/")
def overview() -> str:
    state = web.class_folder().state()
    manual = [question.name for question in state.class_.config.questions if question.manual]
    prompts = (one for name, content in state.stencil.items() if name.endswith(".ipynb") for one in prompts_of(content))
    strays = [prompt.question for prompt in prompts if not any(map(prompt.is_for, manual))]
    return render_template(
        "overview.html", by_question=[_Answers(index + 1) for index in range(len(manual))], strays=strays
    )


@views.get("/mark/<int:number>")
def next_answer(number: int) -> Response:
    answers = _Answers(number)
    after = answers.entry(request.args["after"]) if "after" in request.args else None
    return redirect(answers.address(answers.next_open(after) or (None if after else answers.entries[0])))


@views.get("/mark/<int:number>/<handle>")
def answer(number: int, handle: str) -> str:
    answers = _Answers(number)
    entry, name, is_whole = answers.entry(handle), answers.question.name, "whole" in request.args
    if (tab := request.headers.get("X-Mlgrade")) and "X-Prefetch" not in request.headers:
        _in_view[tab] = number, handle, time.monotonic()
    index, mark = answers.entries.index(entry), answers.mark(entry)
    marks = (marks[name] for marks in answers.marking.marks.values() if name in marks)
    return render_template(
        "answer.html",
        answers=answers,
        entry=entry,
        mark=mark,
        revision_of=web.revision_of,
        comments={id: comment for id, comment in answers.marking.comments.items() if comment.question == name},
        uses=Counter(id for mark in marks for id in mark.comments),
        contents=contents_of(answers.state, entry, None if is_whole else name),
        is_whole=is_whole,
        position=index + 1,
        before=answers.entries[index - 1],
        after=answers.entries[(index + 1) % len(answers.entries)],
    )


def _changed(mark: Mark, marking: Marking, question: Question) -> Mark:
    do, _, id = request.form.get("do", "").partition(":")
    mark = replace(mark, points=web.typed_points(0, question.points), note=web.typed_text("note"))
    if do == "add":
        if id not in marking.comments or marking.comments[id].question != question.name:
            raise Conflict("Somebody else has just deleted that comment.")
        return replace(mark, comments=tuple(dict.fromkeys([*mark.comments, id])))
    if do == "remove":
        return replace(mark, comments=tuple(one for one in mark.comments if one != id))
    return replace(mark, points=0) if do == "zero" else mark


def _put(marking: Marking, entry: Entry, question: str, mark: Mark | None) -> None:
    for student in entry.students:
        marking.marks.get(student.id, {}).pop(question, None)
    if mark:
        marking.marks.setdefault(entry.students[0].id, {})[question] = replace(mark, version=version_of(entry.hand_in))


@views.post("/mark/<int:number>/<handle>")
def save_mark(number: int, handle: str) -> Response:
    answers, do = _Answers(number), request.form.get("do")
    entry, question = answers.entry(handle), answers.question
    with answers.state.mark_files.changing() as answers.marking:
        web.require_unchanged((mark := answers.mark(entry), entry.hand_in and entry.hand_in.checksum))
        _put(
            answers.marking,
            entry,
            question.name,
            None if do == "clear" else _changed(mark or Mark(), answers.marking, question),
        )
    return redirect(answers.address(answers.next_open(entry) if do == "next" else entry), 303)


@views.post("/mark/<int:number>/<handle>/comment")
def new_comment(number: int, handle: str) -> Response:
    answers = _Answers(number)
    entry, question = answers.entry(handle), answers.question
    with answers.state.mark_files.changing() as answers.marking:
        id, mark = (
            web.add_comment(answers.marking, web.typed_comment(question.name, question.points)),
            answers.mark(entry) or Mark(),
        )
        _put(answers.marking, entry, question.name, replace(mark, comments=tuple(dict.fromkeys([*mark.comments, id]))))
    return redirect(answers.address(entry), 303)


@views.post("/mark/<int:number>/<handle>/comment/<id>")
def edit_comment(number: int, handle: str, id: str) -> Response:
    answers = _Answers(number)
    with answers.state.mark_files.changing() as marking:
        web.change_comment(marking, id, answers.question.points)
    return redirect(answers.address(answers.entry(handle)), 303)


@views.post("/mark/<int:number>/<handle>/take-over")
def take_over(number: int, handle: str) -> Response:
    """Moves the points from manual.csv to the page. They are in both before they leave one."""
    answers, out = _Answers(number), web.class_folder().out
    entry, class_, name = answers.entry(handle), answers.state.class_, answers.question.name
    with answers.state.mark_files.changing() as answers.marking:
        if typed := answers.typed(entry):
            _put(answers.marking, entry, name, answers.mark(entry) or Mark(typed[0]))
    with marks_lock(out):
        set_cells(out / MANUAL, class_.config, class_.students, {one: {name: ""} for one in entry.students})
    return redirect(answers.address(entry), 303)
