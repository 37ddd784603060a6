"""A hand-in's contents, for whichever view needs them."""

from functools import lru_cache
from typing import NamedTuple

from flask import Blueprint, Response, send_file
from markupsafe import Markup, escape
from werkzeug.exceptions import NotFound

from mlgrade.intake.members import Refusal
from mlgrade.review import markup
from mlgrade.review.class_folder import ClassState, Entry
from mlgrade.review.pdf import MAX_PAGES, Unreadable
from mlgrade.review.web import class_folder
from mlgrade.review.work import Opened, Shown, opened

views = Blueprint("showing", __name__)


class Pdf(NamedTuple):
    """`sizes` is empty if it cannot be read."""

    path: str
    sizes: list[tuple[int, int]]
    is_cut: bool


class Contents(NamedTuple):
    shown: list[Shown]
    pdfs: list[Pdf] = []
    paths: list[str] = []


def open_work(state: ClassState, entry: Entry) -> Opened:
    """Raises Refusal."""
    if not entry.hand_in:
        raise Refusal("Nothing was handed in.")
    return opened(state, entry.hand_in, class_folder().out)


def _pdf(path: str, content: bytes) -> Pdf:
    try:
        sizes = class_folder().pdf_pages.sizes(content)
    except Unreadable:
        sizes = []
    return Pdf(path, sizes[:MAX_PAGES], len(sizes) > MAX_PAGES)


@lru_cache(maxsize=16)
def contents_of(state: ClassState, entry: Entry, question: str | None) -> Contents:
    """For one manual question, or else everything."""
    try:
        work = open_work(state, entry)
    except Refusal as refusal:
        return Contents([Shown("blank", escape(str(refusal)))])
    shown = work.answer(question) if question else list(work.everything())
    pdfs = [_pdf(file.path, file.content) for file in work.pdfs]
    nothing = [] if shown or pdfs else [Shown("blank", Markup("There is nothing here that the page can show."))]
    return Contents(shown or nothing, pdfs, work.paths)


@views.get("/pdf/<handle>/<version>/<int:number>/<int:page>.png")
def pdf_page(handle: str, version: str, number: int, page: int) -> Response:
    """`version` keeps a browser from showing an earlier hand-in's page."""
    state = class_folder().state()
    try:
        png = class_folder().pdf_pages.png(open_work(state, state.entry(handle)).pdfs[number].content, page)
    except (Refusal, Unreadable, IndexError):
        raise NotFound("This page cannot be drawn.") from None
    return Response(png, mimetype="image/png", headers={"Cache-Control": "private, max-age=3600"})


@views.get("/hand-in/<handle>.zip")
def hand_in(handle: str) -> Response:
    kept = class_folder().state().entry(handle).hand_in
    if not (kept and kept.file):
        raise NotFound("There is no copy of this hand-in.")
    return send_file((class_folder().out / kept.file).resolve(), as_attachment=True, download_name=f"{handle}.zip")


@views.get("/code.css")
def code_style() -> Response:
    return Response(markup.code_style(), mimetype="text/css")
