"""Forbidden and required calls, and the rules of the hand-in."""

import pytest
from conftest import SHAPES, STATS, write_files

from mlgrade.files import read_tree, zip_bytes
from mlgrade.report.gradescope import to_gradescope

BAN = """
    [[rules]]
    name = "by_hand"
    questions = ["mean"]
    forbid = ["numpy.mean", "statistics", "fractions.Fraction"]
    penalty = "zero"
"""
BY_HAND = "return rows.sum(axis=0) / len(rows)"

CAUGHT = {
    "plain": "return np.mean(rows, axis=0)",
    "alias": "from numpy import mean as m; return m(rows, axis=0)",
    "getattr": "return getattr(np, 'me' + 'an')(rows, axis=0)",
    "importlib": "import importlib; return importlib.import_module('numpy').mean(rows, axis=0)",
    "partial": "import functools; return functools.partial(np.mean, axis=0)(rows)",
    "map": "return list(map(np.mean, rows.T))",
    "eval": "return eval('np.mean(rows, axis=0)')",
    "handed to a library": "return np.apply_along_axis(np.mean, 0, rows)",
    "whole module": "import statistics; return [statistics.fmean(column) for column in rows.T]",
    "subclass": f"import fractions\nclass Mine(fractions.Fraction): pass\nMine(1, 2)\n{BY_HAND}",
    "helper file": "import helper; return helper.average(rows)",
    "star import": "import starred; return starred.average(rows)",
    "error swallowed": f"try: np.mean(rows, axis=7)\nexcept Exception: pass\n{BY_HAND}",
}
HELPERS = {
    "helper.py": "import numpy\ndef average(rows): return numpy.mean(rows, axis=0)",
    "starred.py": "from numpy import *\ndef average(rows): return mean(rows, axis=0)",
}
ALLOWED = {
    "comment and string": f"# np.mean(rows)\n'np.mean(rows)'\n{BY_HAND}",
    "unused import": f"import statistics; from numpy import mean\n{BY_HAND}",
    "own function of that name": "def fmean(x): return x.sum(axis=0) / len(x)\nreturn fmean(rows)",
    "inside a library": f"np.median(rows)\n{BY_HAND}",
    "never reached": f"if False: np.mean(rows)\n{BY_HAND}",
}


@pytest.mark.parametrize("body", CAUGHT.values(), ids=CAUGHT)
def test_forbidden_call_is_caught(course, body):
    course.configure(BAN)
    result = course.grade(course.upload(HELPERS, mean=body))
    (deduction,) = result.deductions
    assert (result.score, result.earned, deduction.question) == (5, 9, "mean")
    assert deduction.location.file in ("stats.py", *HELPERS)


@pytest.mark.parametrize("body", ALLOWED.values(), ids=ALLOWED)
def test_ban_does_not_misfire(course, body):
    course.configure(BAN)
    assert course.grade(course.upload(HELPERS, mean=body)).is_perfect


def test_ban_holds_only_in_its_question(course):
    course.configure(BAN)
    shapes = "import numpy\ndef area(width, height): return numpy.mean([width * height])"
    assert course.grade(course.upload({"shapes.py": shapes})).is_perfect


@pytest.mark.parametrize(
    ("rule", "body", "score"),
    [
        ('require = ["numpy.sum"]', "return np.sum(rows, axis=0) / 3", 9),
        ('require = ["numpy.sum"]', "return np.mean(rows, axis=0)", 7.5),
        ('call = "numpy.sum"\narguments = { axis = 0 }', "return np.sum(rows, 0) / 3", 9),
        ('call = "numpy.sum"\narguments = { axis = 0 }', "return np.sum(rows, **{'axis': 0}) / 3", 9),
        ('call = "numpy.sum"\narguments = { axis = 0 }', "return np.sum(rows.T, axis=1) / 3", 7.5),
    ],
)
def test_required_calls_and_arguments(course, rule, body, score):
    course.configure(f'[[rules]]\nname = "sums"\nquestions = ["mean"]\npenalty = 1.5\n{rule}')
    assert course.grade(course.upload(mean=body)).score == score


MAIN = "import os\nimport sys\n\nSIZE = 3\n\n\ndef main():\n    print('go', os, sys, (1, 2))\n"
HAND_IN = """
    [hand_in]
    archive = ["hw_{id}_{name}.zip"]
    required = [{ pattern = "*.pdf", penalty = 2 }]
    format_penalty = 1
    locked_penalty = "zero"
    outside_todo_penalty = 0.5
"""


@pytest.fixture
def strict(course):
    write_files(course.solution, {"main.py": MAIN})
    course.configure(HAND_IN, replace=("[files]", '[files]\nlocked = ["main.py"]\nsettings = ["SIZE"]'))
    return course


@pytest.mark.parametrize(
    "main",
    [
        MAIN.replace("\n", "  \r\n"),
        f"\ufeff# mine\n{MAIN}",
        MAIN.replace("'go'", '"go"').replace("(1, 2))", "(\n1,\n2,\n),\n)"),
        MAIN.replace("import os\nimport sys", "import sys\nimport os"),
        MAIN.replace("SIZE = 3", "SIZE = 40"),
    ],
)
def test_saving_or_formatting_is_no_modification(strict, main):
    assert strict.grade(strict.upload({"main.py": main.encode(), "a.pdf": "x"})).is_perfect


def test_modified_locked_file_zeroes_and_still_shows_the_work(strict):
    result = strict.grade(strict.upload({"main.py": MAIN.replace("go", "stop"), "a.pdf": "x"}))
    assert (result.score, result.earned) == (0, 9)


def test_each_deduction_is_its_own_line(strict, tmp_path):
    strict.run("stencil", "toy")
    files = {"stats.py": STATS.replace("def mean(rows)", "def mean(rows, extra=0)"), "shapes.py": None}
    upload = strict.upload(files | {"Shapes.py": SHAPES})
    result = strict.grade(write_files(tmp_path, {"work.zip": zip_bytes(read_tree(upload))}) / "work.zip")
    assert sorted((lost.rule, lost.points) for lost in result.deductions) == [
        ("format", 1),
        ("format", 1),
        ("outside_todo", 0.5),
        ("required", 2),
    ]
    report = to_gradescope(result)
    assert (report["score"], sum(entry["name"].startswith("-") for entry in report["tests"])) == (4.5, 4)


@pytest.mark.parametrize(
    ("name", "is_known", "score"),
    [
        ("hw_2027_kim.zip", True, 9),
        ("hw_2027_김민수 (1).zip", True, 9),
        ("kimminsu_LATE_12_345_hw_2027_kim-1.zip", True, 9),
        ("Kim Minsu_77_assignsubmission_file_hw_2027_kim.zip", True, 9),
        ("homework.zip", True, 8),
        ("homework.zip", False, 9),
    ],
)
def test_archive_name_counts_only_when_known(strict, tmp_path, name, is_known, score):
    write_files(tmp_path, {name: zip_bytes(read_tree(strict.upload({"a.pdf": "x"})))})
    assert strict.grade(tmp_path / name, name_is_known=is_known).score == score
