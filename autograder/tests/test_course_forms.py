"""Assignments as courses write them: packages, globs, files as answers, placeholders, and rules on style."""

import zipfile

import pytest
from conftest import SHAPES, STATS, mlgrade, write_files

from mlgrade.authoring.markers import make_stencil
from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError
from mlgrade.intake.source import first_edit_outside_todos, open_todos
from mlgrade.result import Status

LISTED = 'editable = ["stats.py", "shapes.py"]'


def one_test(course, body, fixtures="student"):
    course.add_tests({"public/test_area.py": f"import io\n@weight(2)\ndef test_area({fixtures}):\n    {body}\n"})


@pytest.mark.parametrize("init", [{}, {"pkg/__init__.py": ""}])
def test_a_package_is_reached_from_above_and_from_within(course, init):
    files = {
        "pkg/stats.py": STATS,
        "pkg/deep/shapes.py": f"from ..units import ONE\n{SHAPES}",
        "pkg/units.py": "ONE = 1",
    }
    write_files(course.solution, {"stats.py": None, "shapes.py": None, **files, **init})
    course.configure(replace=(LISTED, 'editable = ["pkg/stats.py", "pkg/**/*.py"]'))
    one_test(course, "assert student.pkg.deep.shapes.area(3, 4) == 12 * student.pkg.units.ONE")
    assert course.grade().score == 9
    wrong = write_files(course.folder.parent / "up", files | {"pkg/deep/shapes.py": "def area(*_): return 1"})
    assert course.grade(wrong).checks_of("area")[0].location.file == "pkg/deep/shapes.py"


def test_globs_take_no_answer_file_and_no_data_and_hold_in_the_student_zip(course, tmp_path):
    write_files(course.solution, {"notes.txt": "n", "lock.txt": "l", "scores.txt": "1", "data/x.txt": "x", "a.py": ""})
    lists = 'editable = ["*.py"]\ngiven = ["**/*.txt"]\nlocked = ["lock.txt"]'
    course.configure('[[hand_in.required]]\npattern = "scores.txt"', replace=(LISTED, lists))
    files = Assignment.find("toy", course.folder).config.files
    assert (files.editable, files.given, files.locked) == (
        ["shapes.py", "stats.py"],
        ["notes.txt", "a.py"],
        ["lock.txt"],
    )
    one_test(course, "assert student.shapes.area(1, 2) and handed_in.read('scores.txt') == b'1'", "student, handed_in")
    assert course.run("package", "toy").returncode == 0
    zipfile.ZipFile(course.folder / "dist/toy-student.zip").extractall(tmp_path / "mine")
    work = next((tmp_path / "mine").rglob("shapes.py")).parent
    assert not list(work.rglob("scores.txt"))
    refused = mlgrade("submit", cwd=work)
    assert refused.returncode and "The tests that read it would fail" in refused.stdout
    write_files(work, {"shapes.py": SHAPES, "scores.txt": "1"})
    assert "Public points: 2/2" in mlgrade("check", "area", cwd=work).stdout
    assert mlgrade("submit", cwd=work).returncode == 0
    assert "scores.txt" in zipfile.ZipFile(work / "hand-in.zip").namelist()
    course.configure(replace=(LISTED, 'editable = ["*.ipynb"]'))
    assert "no file of" in course.run("stencil", "toy").stderr


RIGHT = "1\n2\n3\n"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"predictions.csv": RIGHT}, ""),
        ({"out/Predictions (1).csv": RIGHT, "predictions.csv": RIGHT}, ""),
        ({}, "The hand-in has no predictions.csv"),
        ({"predictions.csv": "1\n" * 10**4}, "the limit is 0.01 MB"),
        ({"predictions.csv": "id,label\n"}, "predictions.csv could not be used"),
        ({"predictions.csv": b"\xff\xfe"}, "predictions.csv could not be used"),
        ({"predictions.csv": RIGHT, "old/predictions.csv": "0\n"}, "Cannot tell which file is predictions.csv"),
    ],
)
def test_an_answer_file_costs_only_its_own_tests(course, files, words):
    course.configure('[[hand_in.required]]\npattern = "predictions.csv"\nmax_mb = 0.01')
    write_files(course.solution, {"predictions.csv": RIGHT})
    one_test(course, "assert_close(np.loadtxt(io.BytesIO(handed_in.read('predictions.csv'))), [1, 2, 3])", "handed_in")
    result = course.grade(course.upload(files))
    assert (result.score, result.status) == (7 if words else 9, Status.GRADED)
    assert words in result.checks_of("area")[0].problem


def test_a_changed_answer_of_the_reference_is_recorded_again(course):
    course.configure('[[hand_in.required]]\npattern = "*.txt"')
    one_test(
        course,
        "assert student.run(read := lambda: open('a.txt').read()) == reference.run(read)",
        "student, reference",
    )
    for answer, score in [("1", 9), ("2", 7)]:
        write_files(course.solution, {"a.txt": answer})
        assert course.grade(course.upload({"a.txt": "1"})).score == score


def region(code, indent=4):
    return "".join(f"{' ' * indent}{line}\n" for line in ["# BEGIN SOLUTION: go", *code.split("\n"), "# END SOLUTION"])


RAISES = 'raise NotImplementedError("TODO: go")'


@pytest.mark.parametrize(
    ("solution", "gaps"),
    [
        (f"def f():\n{region('a = 1')}{region('b = 2')}    return a, b\n", [RAISES, "b = ..."]),
        (f"def f(b):\n{region('a = 1')}{region('b += 2')}    return a / b\n", [RAISES, "..."]),
        (f"def f():\n{region('a = 1')}{region('b = 2')}    return a + b\n", [RAISES, RAISES]),
        (f"def f():\n{region('a = 1')}{region('return a')}", [RAISES, RAISES]),
        (f"def f(x):\n    if x:\n{region('a = 1', 8)}    else:\n{region('a = 2', 8)}    return a\n", [RAISES, RAISES]),
        (f"def f():\n{region('a = 1')}def g():\n{region('a = 2')}", [RAISES, RAISES]),
        (f"class A:\n{region('a = 1')}", ["..."]),
        (f"def f():\n{region('# PLACEHOLDER: a = None' + chr(10) + 'a = 1')}    return a\n", ["a = None"]),
    ],
)
def test_what_stands_in_each_region(solution, gaps):
    stencil, _ = make_stencil(solution, "f.py")
    lines = [line.strip() for line in stencil.splitlines()]
    assert [lines[number + 1] for number, line in enumerate(lines) if line == "# TODO: go"] == gaps
    assert first_edit_outside_todos(stencil.encode(), solution.encode()) is None


@pytest.mark.parametrize(
    ("line", "gap"),
    [
        ("best_lr = 3e-4  # SOLUTION: tune it", "best_lr = ...  # TODO: tune it"),
        ("size: int = max(1, 2) # SOLUTION: tune it", "size: int = ...  # TODO: tune it"),
        ("a, b = '#', 2  # SOLUTION: tune it", "a, b = ..., ...  # TODO: tune it"),
    ],
)
def test_a_one_line_answer_keeps_its_name(line, gap):
    stencil, _ = make_stencil(f"x = 1\n{line}\ny = 2\n", "f.py")
    assert stencil == f"x = 1\n{gap}\ny = 2\n" and list(open_todos(stencil.encode())) == [(2, "tune it")]
    assert first_edit_outside_todos(stencil.encode(), f"x = 1\n{line}\ny = 2\n".encode()) is None


@pytest.mark.parametrize("text", ["x = [  # SOLUTION\n  1]\n", "x = 1  # SOLUTION NO PROMPT\n", "# SOLUTION\nx = 1\n"])
def test_a_one_line_marker_that_could_leave_the_answer_stops_the_build(text):
    with pytest.raises(UsageError, match="line 1"):
        make_stencil(text, "f.py")


def test_a_courses_own_placeholder(course):
    course.configure('[stencil]\nplaceholder = "# YOUR CODE HERE: {task}\\npass"\n[hand_in]\noutside_todo_penalty = 1')
    assert course.run("stencil", "toy").returncode == 0
    stencil = (course.folder / "stencil/toy/shapes.py").read_text()
    assert stencil == "def area(width, height):\n    # YOUR CODE HERE: multiply the sides\n    pass\n"
    assert course.grade().score == 9
    course.configure('[stencil]\nplaceholder = "YOUR CODE HERE"')
    assert "the placeholder must be Python" in course.run("stencil", "toy").stderr


LOOPING = "def total(rows):\n    return sum(row for row in rows)\n"


@pytest.mark.parametrize(
    ("rule", "top", "body", "is_broken"),
    [
        ("no_loops = true", "", "return sum([row for row in rows]) / 3", True),
        ("no_loops = true", "", "while True: return rows.mean(axis=0)", True),
        ("no_loops = true", "for _ in 'ab': pass", "return np.apply_along_axis(np.mean, 0, rows)  # for", False),
        ('no_loops = ["stats.mean"]', LOOPING, "return total(rows) / 3", True),
        ('no_loops = ["stats.centre"]', LOOPING, "return total(rows) / 3", False),
        ('only_imports = ["numpy"]', "import math, shapes", "from numpy import linalg; return rows.mean(0)", False),
        ('only_imports = ["numpy"]', "import xxhash", "return rows.mean(axis=0)", False),
        ('only_imports = ["numpy"]', "from xxhash import VERSION", "return VERSION and rows.mean(axis=0)", True),
        ('only_imports = ["numpy"]', "", "import xxhash; return rows.mean(axis=0)", True),
        (
            'only_imports = ["numpy"]',
            "import importlib",
            "importlib.import_module('xxhash'); return rows.mean(0)",
            True,
        ),
        ('only_imports = ["numpy"]', "", "__import__('xxhash'); return rows.mean(axis=0)", True),
        ('only_imports = ["numpy", "rich.text"]', "from rich import text", "return text and rows.mean(0)", False),
        ('only_imports = ["numpy", "rich.text"]', "from rich import box", "return box and rows.mean(0)", True),
    ],
)
def test_rules_on_loops_and_imports(course, rule, top, body, is_broken):
    course.configure(f'[[rules]]\nname = "r"\nquestions = ["mean"]\npenalty = 1\n{rule}')
    upload = course.upload(mean=body)
    write_files(upload, {"stats.py": f"{(upload / 'stats.py').read_text()}{top}\n"})
    result = course.grade(upload)
    assert result.score == 9 - is_broken and len(result.deductions) == is_broken
    assert all(deduction.location.file == "stats.py" for deduction in result.deductions)
