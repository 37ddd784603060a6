"""The parts of the benchmark that have no peer: each command on each assignment, and unusually large inputs."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import nbformat
from measure import ROOT, Command, timed

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.verified import VERIFIED
from mlgrade.course.assignment import SUITES, Assignment
from mlgrade.course.data import open_data
from mlgrade.files import read_tree, write_tree, zip_bytes
from mlgrade.gradescope.package import student_files

MLGRADE = [sys.executable, "-m", "mlgrade"]
_TESTS = "import numpy as np, pytest\nfrom mlgrade import weight\n"
_ARRAY = """
@weight(1)
def test_array(student):
    assert student.work.total(np.ones(25_000_000)) == 25_000_000
"""
_MANY = """
@weight(0.002)
@pytest.mark.parametrize("size", range(500))
def test_many(student, reference, size):
    assert student.work.total(np.ones(size)) == reference.work.total(np.ones(size))
"""
_ONE = _MANY.replace("0.002", "1").replace("range(500)", "[3]")
_WORK = "def total(values):\n    # BEGIN SOLUTION: add them up\n    return float(values.sum())\n    # END SOLUTION\n"


def _time(title: str, folder: Path, arguments: str, says: str = "") -> None:
    run = timed(lambda: subprocess.run([*MLGRADE, *arguments.split()], cwd=folder, capture_output=True, text=True))
    if says not in run.score.stdout:
        raise SystemExit(f"{title} did not say {says!r}:\n{run.score.stdout}{run.score.stderr}")
    last = run.score.stdout.strip().rpartition("\n")[2]
    print(f"  {title:28}{run.seconds:7.2f} s {run.peak_mb:6.0f} MB  {last[:110]}", flush=True)


def _assignments() -> Iterator[tuple[Assignment, str]]:
    """Each with its full marks."""
    for suite in sorted((ROOT / SUITES).iterdir()):
        assignment = Assignment.find(suite.name, ROOT)
        print(f"\n{assignment.name}")
        yield assignment, f"{sum(question.points for question in assignment.config.autograded):g}"


def commands(folder: Path) -> None:
    for assignment, full in _assignments():
        name, data = assignment.name, open_data(assignment, stand_in=False)
        write_tree(work := folder / name, student_files(assignment, load_suite(assignment, data)))
        _time("stencil", ROOT, f"stencil {name}", "Wrote")
        _time("grade, stencil", ROOT, f"grade {name} stencil/{name}", "Score: 0/")
        _time("grade, reference", ROOT, f"grade {name} solution/{name}", f"Score: {full}/")
        _time("check, stencil", work, "check", "Next TODO")
        write_tree(work, read_tree(assignment.solution))
        _time("check, reference", work, "check", " done ")
        _time("submit", work, "submit --id 1 --name Kim", "Wrote")
        shutil.rmtree(work)


def packaging(_: Path) -> None:
    for assignment, full in _assignments():
        load_suite(assignment, data := open_data(assignment, stand_in=False))
        shutil.rmtree(data.home / VERIFIED, ignore_errors=True)
        _time("package, with its verify", ROOT, f"package {assignment.name}", "Wrote")
        _time("rehearse", ROOT, f"rehearse {assignment.name} --no-setup --cpus 2", f"would record {full} points")


def container(folder: Path) -> None:
    print("\npytorch in Gradescope's default container")
    _time("package", ROOT, "package pytorch", "Wrote")
    _time("rehearse", ROOT, "rehearse pytorch --no-setup", "would record 76 points")


def _notebook(output_mb: int) -> bytes:
    picture = nbformat.v4.new_output("display_data", {"image/png": "A" * 2**20})
    cells = [nbformat.v4.new_code_cell(_WORK, outputs=[picture] * output_mb)]
    return str(nbformat.writes(nbformat.v4.new_notebook(cells=cells))).encode()


def large(folder: Path) -> None:
    work = _WORK.encode()
    clutter = {f"hw/images/{number % 200}/{number}.{'jpg' if number % 10 else 'py'}": b"" for number in range(20_000)}
    cases = {
        "one small test": ("work.py", work, _ONE, {"work.py": work}),
        "200 MB array argument": ("work.py", work, _ARRAY, {"work.py": work}),
        "500 tests": ("work.py", work, _MANY, {"work.py": work}),
        "50 MB notebook": ("work.ipynb", _notebook(0), _ONE, {"work.ipynb": _notebook(50)}),
        "20,000 files": ("work.py", work, _ONE, clutter | {"hw/work.py": work}),
        "20,000 files, zipped": ("work.py", work, _ONE, {"hw.zip": zip_bytes(clutter | {"hw/work.py": work})}),
    }
    print("\nLarge inputs")
    for number, (title, (file, solution, tests, upload)) in enumerate(cases.items()):
        config = f'title = "Large"\nfiles.editable = ["{file}"]\nquestions = [{{ name = "total", points = 1 }}]\n'
        course = folder / str(number)
        write_tree(course / SUITES / "large", {"assignment.toml": config.encode()})
        write_tree(course / SUITES / "large", {"public/test_total.py": (_TESTS + tests).encode()})
        write_tree(course / "solution/large", {file: solution})
        write_tree(course / "upload", upload)
        Command([*MLGRADE, "grade", "large", "solution/large"], course).run()  # records the reference
        _time(title, course, "grade large upload", "Score: 1/1")
