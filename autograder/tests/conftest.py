"""A tiny course without torch, on which the harness is tested."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from mlgrade.authoring.record import load_suite
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.failure import Failure
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader
from mlgrade.sandbox.launcher import Launcher

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[2]

CONFIG = """
title = "Toy"

[files]
editable = ["stats.py", "shapes.py"]

[[questions]]
name = "mean"
points = 4

[[questions]]
name = "centre"
points = 3

[[questions]]
name = "area"
points = 2

[limits]
test_seconds = 1
memory_mb = 200
"""

STATS = """\
import numpy as np


def mean(rows):
    # BEGIN SOLUTION: average the rows
    return np.sum(rows, axis=0) / len(rows)
    # END SOLUTION


def centre(rows):
    # BEGIN SOLUTION: subtract each column's smallest value
    return rows - np.min(rows, axis=0, keepdims=True)
    # END SOLUTION
"""

SHAPES = """\
def area(width, height):
    # BEGIN SOLUTION: multiply the sides
    return float(width) * float(height)
    # END SOLUTION
"""

HEAD = "import numpy as np\nfrom mlgrade import *\n\nROWS = np.arange(6.0).reshape(3, 2) ** 2\n"

SUITE = {
    "public/test_mean.py": '''
        @weight(2)
        def test_mean(student, reference):
            """mean averages the rows."""
            assert_close(student.stats.mean(ROWS), reference.stats.mean(ROWS), "the mean")
    ''',
    "hidden/test_mean.py": '''
        @weight(2)
        def test_mean_of_others(student, reference):
            """mean works on other rows."""
            rows = ROWS + 31337
            assert_close(student.stats.mean(rows), reference.stats.mean(rows), "the mean")
    ''',
    "public/test_centre.py": '''
        @weight(3)
        def test_centre(student, reference):
            """centre starts each column at zero."""
            assert_close(student.stats.centre(ROWS + 1), reference.stats.centre(ROWS + 1), "the rows")
    ''',
    "public/test_area.py": '''
        @weight(2)
        def test_area(student):
            """area multiplies."""
            assert_close(student.shapes.area(3, 4), 12, "the area")
    ''',
}


def write_files(folder, files):
    """Text is dedented, bytes are written as they are, and None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return Path(folder)


def failure_of(check, *args, **kwargs):
    with pytest.raises(Failure) as raised:
        check(*args, **kwargs)
    return raised.value


def mlgrade(*arguments, cwd, **options):
    """The real command, in its own process."""
    command = [sys.executable, "-m", "mlgrade", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace", **options)


class Course:
    """The assignment `toy`: 9 points in three questions and two files. Tests change it, then grade."""

    def __init__(self, folder, launcher):
        self.folder, self.launcher, self._uploads = folder / "course", launcher, 0
        self.suite, self.solution = self.folder / "autograder/suites/toy", self.folder / "solution/toy"
        write_files(self.solution, {"stats.py": STATS, "shapes.py": SHAPES})
        self.configure()
        self.add_tests(SUITE)

    def configure(self, more="", replace=("", "")):
        write_files(self.suite, {"assignment.toml": CONFIG.replace(*replace) + textwrap.dedent(more)})

    def add_tests(self, files):
        write_files(self.suite, {name: text and HEAD + textwrap.dedent(text) for name, text in files.items()})

    def upload(self, files=None, mean=None):
        """The solution with some files replaced. `mean` is a new body for that function, from line 5 on."""
        work = {"stats.py": STATS, "shapes.py": SHAPES}
        if mean is not None:
            before, rest = STATS.split("    # BEGIN SOLUTION: average the rows\n")
            body = textwrap.indent(textwrap.dedent(mean).strip(), "    ")
            work["stats.py"] = before + body + rest.split("    # END SOLUTION", 1)[1]
        self._uploads += 1
        return write_files(self.folder.parent / f"upload{self._uploads}", work | (files or {}))

    def grader(self, layers=None):
        assignment = Assignment.find("toy", self.folder)
        return Grader(load_suite(assignment, open_data(assignment, False), self.launcher), self.launcher, layers)

    def grade(self, upload=None, **options):
        return self.grader().grade(upload or self.solution, Options(**options))

    def run(self, *arguments, **options):
        return mlgrade(*arguments, cwd=self.folder, **options)


@pytest.fixture(scope="session")
def launcher():
    with Launcher([]) as launcher:
        yield launcher


@pytest.fixture
def course(tmp_path, launcher):
    return Course(tmp_path, launcher)
