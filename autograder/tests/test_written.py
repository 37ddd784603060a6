"""Finding a written answer in a notebook whose cells were edited, moved or stripped of their marks."""

import json

import pytest
from conftest import write_files

from mlgrade.course.config import Config, Files, Question
from mlgrade.intake.take_in import take_in
from mlgrade.notebook.written import Written, prompts_of

MARK, ASK, TODO = "<!-- ANSWER CELL: Why PCA -->\n", "**Comment:** Why is it faster?\n\n", "*TODO: write here*"
PLOT, END = ("code", "def plot(): pass", "plot"), ("markdown", "## Next part", "next")


def notebook(*cells):
    cells = [{"cell_type": kind, "source": source, "id": id} for kind, source, id in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 5, "cells": cells}).encode()


def text(source, id=""):
    return "markdown", source, id


STENCIL = notebook(PLOT, text(MARK + ASK + TODO, "why"), END)


@pytest.mark.parametrize(
    ("cells", "answer"),
    [
        ([PLOT, text(MARK + ASK + "Fewer numbers."), END], "Fewer numbers."),
        ([PLOT, END, text(MARK + "Fewer numbers.")], "Fewer numbers."),
        ([PLOT, END, text("Fewer numbers.", "why")], "Fewer numbers."),
        ([PLOT, END, text(ASK.strip() + " Fewer numbers.")], "Fewer numbers."),
        ([PLOT, text("Fewer numbers."), END], "Fewer numbers."),
        ([PLOT, text(MARK + ASK + TODO), text("Fewer numbers."), END, text("Other.")], "Fewer numbers."),
        ([PLOT, text(MARK + ASK + TODO), ("code", "# Fewer numbers.", ""), END], "# Fewer numbers."),
        ([PLOT, text(MARK + ASK + "Fewer numbers."), END, text(MARK + ASK + TODO)], "Fewer numbers."),
        ([PLOT, text(MARK + ASK + TODO + " 차원이 적다"), END], "차원이 적다"),
        ([PLOT, text(MARK + ASK + TODO), END], ""),
        ([PLOT, text(MARK + ASK + "**"), ("code", "x = 1", ""), END], ""),
        ([PLOT, END], ""),
    ],
)
def test_the_answer_is_found_or_said_to_be_blank(tmp_path, cells, answer):
    written, (prompt,) = Written(notebook(*cells), STENCIL), prompts_of(STENCIL)
    assert "".join(written.answer(prompt).values()) == answer and written.code_beside(prompt)[0] == 0
    config = Config("A", Files(["a.ipynb"]), [Question("Q", 1)])
    notes = take_in(write_files(tmp_path, {"a.ipynb": notebook(*cells)}), config, {"a.ipynb": STENCIL}).notes
    assert ['"Why PCA" is still blank' in note.text for note in notes] == [True] * (not answer)
