"""The student's loop, on the toy assignment's zip."""

import os
import subprocess
import sys
import zipfile
from itertools import takewhile

import nbformat
import pytest
from conftest import SHAPES, STATS, mlgrade, write_files

from mlgrade.course.assignment import Assignment
from mlgrade.files import read_tree
from mlgrade.gradescope.package import student_files
from mlgrade.report.html import render_html
from mlgrade.result import Exhibit

SOLVED = {"stats.py": STATS, "shapes.py": SHAPES}
WRONG_AXIS = STATS.replace("np.sum(rows, axis=0)", "np.sum(rows, axis=1)")


def unpack(course):
    files = student_files(Assignment.find("toy", course.folder), course.grader().suite)
    return write_files(course.folder.parent / "과제 1", files)


@pytest.fixture
def folder(course):
    return unpack(course)


def test_zip_has_nothing_hidden(folder):
    assert not any(b"31337" in content or b"mean_of_others" in content for content in read_tree(folder).values())


def test_list_of_questions(folder):
    half = (folder / "stats.py").read_text().replace('raise NotImplementedError("TODO: average the rows")', "return 0")
    checked = mlgrade("check", cwd=write_files(folder, {"stats.py": half, "shapes.py": SHAPES}))
    lines = [" ".join(line.split()) for line in checked.stdout.splitlines()]
    assert {"mean failing 0/2", "centre not started 0/3", "area done 2/2"} <= set(lines)
    assert "Next TODO: stats.py, line 11: subtract each column's smallest value" in lines
    assert "public tests. Hidden tests of these questions hold 2 more points" in checked.stdout
    area = mlgrade("check", "area", cwd=folder / "checks")
    assert (checked.returncode, area.returncode) == (1, 0)
    assert "These questions have no hidden points." in area.stdout


def test_portable_workers_in_an_ascii_locale(folder):
    write_files(folder, SOLVED | {"shapes.py": "def area(*_):\n    print('넓이')\n    raise ValueError('é')"})
    settings = {"MLGRADE_PORTABLE": "1", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    checked = mlgrade("check", "--html", "report.html", cwd=folder, env=os.environ | settings)
    assert (checked.stdout.count("done"), checked.stderr) == (2, "")
    assert "shapes.py, line 3" in checked.stdout
    assert "넓이" in (folder / "report.html").read_text("utf-8")


def test_plain_pytest(folder):
    write_files(folder, SOLVED | {"stats.py": WRONG_AXIS})
    for arguments, summary in (([], "1 failed, 2 passed"), (["checks/public/test_mean.py::test_mean"], "1 failed in")):
        run = subprocess.run([sys.executable, "-m", "pytest", *arguments], cwd=folder, capture_output=True, text=True)
        assert summary in run.stdout and "stats.py, line 4" in run.stdout


def test_one_call_in_a_notebook(folder):
    call = [sys.executable, "-c", "import mlgrade; mlgrade.check('area')"]
    assert "not started" in subprocess.run(call, cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("line", ["breakpoint()", "np.zeros(2).reshape(3)"])
def test_debugger_stops_in_the_students_code(folder, line):
    write_files(folder, {"shapes.py": f"import numpy as np\ndef area(width, height):\n    {line}\n    return 12"})
    debugged = mlgrade(
        "check", "area", "--debug", cwd=folder, input="p width * 1111\n!__import__('time').sleep(1.2)\nc\n"
    )
    assert "(Pdb) 3333" in debugged.stdout
    assert "too slow" not in debugged.stdout


def test_watch_runs_only_what_a_save_touches(folder):
    write_files(folder, SOLVED)
    command = [sys.executable, "-m", "mlgrade", "check", "--watch"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as watcher:

        def after_saving(files):
            write_files(folder, files)
            lines = "".join(takewhile(lambda line: not line.startswith("Waiting for your next save"), watcher.stdout))
            return lines.splitlines()[0], lines.count(" done "), lines.count(" failing ")

        try:
            assert after_saving({}) == ("Checking mean, centre, area", 3, 0)
            assert after_saving({"stats.py": f"# moved down\n{STATS}"}) == ("No test is touched by this change.", 3, 0)
            assert after_saving({"stats.py": WRONG_AXIS}) == ("Checking mean", 2, 1)
            assert after_saving({"shapes.py": SHAPES.replace("*", "+")}) == ("Checking area", 1, 2)
            assert after_saving({"stats.py": f"{STATS}def ("}) == ("Checking mean, centre, area", 0, 3)
        finally:
            watcher.kill()


def test_submit_refuses_to_lose_points_and_leaves_the_work_alone(course):
    course.configure("""
        [hand_in]
        archive = ["A2-{id}.zip"]
        required = [{ pattern = "*.pdf", penalty = 2 }]
        [[rules]]
        name = "by_hand"
        questions = ["mean"]
        forbid = ["numpy.mean"]
        penalty = 1
    """)
    folder = write_files(unpack(course), SOLVED | {"stats.py": STATS.replace("np.sum", "3 * np.mean"), "tools.py": ""})
    assert "--id" in mlgrade("submit", cwd=folder, input="").stderr
    refused = mlgrade("submit", "--id", "77", cwd=folder)
    assert (refused.returncode, "numpy.mean" in refused.stdout, "*.pdf" in refused.stdout) == (2, True, True)
    before = read_tree(write_files(folder, SOLVED | {"report.pdf": "%PDF", ".venv/x.py": "", "model.pt": "big"}))
    assert mlgrade("submit", "--id", "77", cwd=folder).returncode == 0
    assert zipfile.ZipFile(folder / "A2-77.zip").namelist() == ["report.pdf", "shapes.py", "stats.py", "tools.py"]
    assert course.grade(folder / "A2-77.zip").is_perfect
    assert read_tree(folder).items() - before.items() == {("A2-77.zip", (folder / "A2-77.zip").read_bytes())}


@pytest.mark.parametrize(("name", "keeps_stencil"), [("shapes", True), ("shapes", False), ("my work", False)])
def test_work_done_in_a_notebook_is_checked_and_handed_in(course, folder, name, keeps_stencil):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SHAPES)])
    write_files(folder, {"stats.py": STATS, f"{name}.ipynb": nbformat.writes(notebook)})
    if not keeps_stencil:
        (folder / "shapes.py").unlink()
    assert mlgrade("check", cwd=folder).returncode == 0
    assert mlgrade("submit", cwd=folder).returncode == 0
    assert course.grade(folder / "hand-in.zip").is_perfect


def test_page_keeps_student_text_as_text(course):
    result = course.grade(course.upload(mean="print('<img src=x>'); raise ValueError('</pre><script>')"))
    result.checks[0].exhibits = [Exhibit("curve", "<i>", [[1, None, 1]]), Exhibit("confusion", "c", [[0]], ["<u>"])]
    page = render_html(result)
    assert "&lt;/pre&gt;&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<i>", "<u>"))


@pytest.mark.parametrize("body", ["raise NotImplementedError('mine')", "import numbers; numbers.Real.__float__(1)"])
def test_an_error_that_sounds_like_a_todo_is_shown(folder, body):
    checked = mlgrade("check", "area", cwd=write_files(folder, {"shapes.py": f"def area(*_):\n    {body}"}))
    assert "shapes.py, line 2" in checked.stdout and "failing" in checked.stdout
