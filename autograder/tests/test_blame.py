"""The student pays only for their own faults, and staff hear of all others."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from conftest import SHAPES, STATS, write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.authoring import record
from mlgrade.judge.sketch import are_alike, sketch
from mlgrade.report.gradescope import to_gradescope
from mlgrade.result import Outcome, Status

TYPO = """
    @weight(2)
    def test_mean(student, grade):
        mean = student.stats.mean(ROWS)
        if not isinstance(mean, np.ndarray | None) or mean.dtype != float:
            grade.partial({"float32": 1}["flaot32"], "Single precision.")
        assert abs(mean @ [1, 1] - ROWS.mean(axis=0).sum()) < 1e-3
"""


@pytest.mark.parametrize("body", ["return rows.mean(axis=0).astype('f4')", "return list(rows.mean(axis=0))"])
def test_a_tests_own_error_is_ours(course, body):
    course.add_tests({"public/test_mean.py": TYPO})
    result = course.grade(course.upload(mean=body))
    (for_staff,) = (entry for entry in to_gradescope(result)["tests"] if entry["visibility"] == "hidden")
    assert result.status is Status.GRADER_ERROR
    assert "KeyError: 'flaot32' (KeyError at test_mean.py:10)" in for_staff["output"]


@pytest.mark.parametrize(
    ("body", "words"),
    [("pass", "gave None; expected an array of shape (2,)"), ("return rows[:, 0]", "gave an array of shape (3,)")],
)
def test_an_error_that_the_result_explains_is_theirs_and_says_so(course, body, words):
    course.add_tests({"public/test_mean.py": TYPO})
    result = course.grade(course.upload(mean=body))
    entries = to_gradescope(result)["tests"]
    assert result.status is Status.GRADED and words in entries[0]["output"]
    assert "Error at test_mean.py:" in entries[0]["extra_data"]["trace"]
    assert all(entry["visibility"] != "hidden" for entry in entries)


def test_a_missing_key_is_theirs(course):
    write_files(course.solution, {"shapes.py": SHAPES + "def sides(): return {'width': 3}"})
    course.add_tests({"public/test_area.py": "@weight(2)\ndef test_area(student): student.shapes.sides()['width']"})
    (check,) = course.grade(course.upload({"shapes.py": "def sides(): return {'w': 3}"})).checks_of("area")
    assert (check.outcome, "without the key 'width'" in check.problem) == (Outcome.WRONG, True)


def test_the_class_page_has_the_trace_either_way(course, tmp_path):
    course.add_tests({"public/test_mean.py": TYPO})
    for name, body in (("a", "pass"), ("b", "return rows.mean(axis=0).astype('f4')")):
        shutil.copytree(course.upload(mean=body), tmp_path / "class" / name)
    course.run("batch", "toy", tmp_path / "class", "--out", "out", "--jobs", "1", "--trust")
    page = (course.folder / "out/class.html").read_text()
    assert "AttributeError at test_mean.py:9" in page and "KeyError at test_mean.py:10" in page
    assert "test_mean.py:9" not in (course.folder / "out/feedback/a.html").read_text()


PROBES = """
def total(rows):
    import stats
    mean = stats.mean(rows)
    if mean.dtype != float:
        return {"float32": 1}["flaot32"]
    return mean.sum()
"""


@pytest.mark.parametrize(
    ("probe", "body", "outcome"),
    [
        ("total", "pass", Outcome.CRASHED),
        ("total", "return rows.mean(axis=0).astype('f4')", Outcome.GRADER_ERROR),
        ("totl", "return rows.mean(axis=0)", Outcome.GRADER_ERROR),
    ],
)
def test_an_error_in_a_probe_is_theirs_only_where_the_reference_gets_past_it(course, probe, body, outcome):
    write_files(course.suite, {"probes.py": PROBES})
    course.add_tests({"public/test_mean.py": f"@weight(2)\ndef test_mean(student): student.run(probes.{probe}, ROWS)"})
    check = course.grade(course.upload(mean=body)).checks[0]
    assert check.outcome is outcome and check.staff_note


def test_the_reference_answers_only_for_the_recorded_arguments(course):
    test = """
        @weight(2)
        def test_area(student, reference):
            side = student.shapes.area(1, 2)
            assert student.shapes.area(side, 2) == reference.shapes.area(side, 2)
    """
    course.add_tests({"public/test_area.py": test})
    (check,) = course.grade(course.upload({"shapes.py": "def area(*_): return 4.0"})).checks_of("area")
    assert check.outcome is Outcome.GRADER_ERROR and "other arguments" in check.staff_note


@given(st.integers(0, 2**32 - 1), st.integers(2, 9000), st.sampled_from([1e-6, 1.0, 1e9]))
def test_a_sketch_allows_for_rounding_and_nothing_else(seed, size, scale):
    rng = np.random.default_rng(seed)
    values, labels = rng.normal(size=size) * scale, np.arange(size)
    known = sketch([values, {"labels": labels, "rate": 1e-3}])
    assert are_alike(known, sketch([values.astype("f4"), {"rate": 1e-3 + 1e-18, "labels": labels.astype("i4")}]))
    for other in (
        [values * 1.01, {"labels": labels, "rate": 1e-3}],
        [values[:, None], {"labels": labels, "rate": 1e-3}],
        [values, {"labels": labels[::-1], "rate": 1e-3}],
        [values, {"labels": labels, "rate": 2e-3}],
    ):
        assert not are_alike(known, sketch(other))


def test_the_recording_follows_an_unlisted_helper_and_an_unlisted_package(course, monkeypatch, capsys):
    solution = STATS.replace("np.min(rows,", "__import__('helper').SHIFT - np.min(rows,") + "import tqdm\n"
    write_files(course.solution, {"stats.py": solution, "helper.py": "SHIFT = 1"})
    assert course.grade(course.upload()).score == 6
    write_files(course.solution, {"helper.py": "SHIFT = 0"})
    assert course.grade(course.upload()).score == 9
    capsys.readouterr()
    course.grader()
    assert not capsys.readouterr().err
    installed = record.version_of
    monkeypatch.setattr(record, "version_of", lambda name: "99" if name == "tqdm" else installed(name))
    course.grader()
    assert "Recording" in capsys.readouterr().err


def test_a_retry_that_meets_the_deadline_keeps_its_points_and_is_provisional(course):
    test = """
        @weight(2)
        @time_limit(100)
        def test_area(student, grade):
            grade.at_least(lambda attempt: student.shapes.area(3, 4 + attempt), 12, 10, attempts=2)
    """
    course.add_tests({"public/test_area.py": test})
    course.grader()
    upload = course.upload({"shapes.py": "def area(_, height):\n    while height > 4: pass\n    return 11"})
    result = course.grade(upload, deadline=time.monotonic() + 4)
    assert (result.question_score("area"), result.status) == (1, Status.UNFINISHED)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_killed_from_outside_is_our_fault_and_one_that_kills_itself_is_not(course, number):
    course.configure(replace=("test_seconds = 1", "test_seconds = 60"))
    server, is_over = psutil.Process(course.grader().launcher._server.pid), threading.Event()

    def kill_the_busy_worker():
        while not is_over.wait(0.05):
            for worker in server.children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if worker.cpu_times().user > 0.3:
                        worker.send_signal(number)

    threading.Thread(target=kill_the_busy_worker).start()
    try:
        killed = course.grade(course.upload(mean="while True: pass"))
    finally:
        is_over.set()
    assert (killed.score, killed.status) == (5, Status.GRADER_ERROR)
    own = course.grade(course.upload(mean=f"import os; os.kill(os.getpid(), {int(number)})"))
    assert (own.status, own.checks[0].outcome, own.checks[0].location.line) == (Status.GRADED, Outcome.CRASHED, 5)


def test_a_full_disk_is_our_fault_even_if_the_code_goes_on(course, monkeypatch):
    course.grader()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    assert course.grade().is_perfect
    assert course.grade(course.upload(mean="return 0")).status is Status.GRADER_ERROR


@pytest.mark.parametrize(
    "body",
    [
        "import io; io.IOBase().seek(0)",
        "import numbers; numbers.Real.__float__(1)",
        "raise ValueError('not implemented')",
    ],
)
def test_only_the_submissions_own_raise_is_an_open_todo(course, body):
    assert course.grade(course.upload(mean=body)).checks[0].outcome is Outcome.CRASHED


def test_a_file_that_was_left_out_is_not_started(course):
    graded = course.run("grade", "toy", course.upload({"shapes.py": None}), "--trust")
    assert "area: 0/2, not started" in graded.stdout and "crashed" not in graded.stdout


def test_the_next_run_removes_what_a_killed_one_left(course, tmp_path):
    course.configure(replace=("test_seconds = 1", "test_seconds = 60"))
    course.grader()
    (temporary := tmp_path / "tmp").mkdir()
    options = {"cwd": course.folder, "env": os.environ | {"TMPDIR": str(temporary)}}
    command = [sys.executable, "-m", "mlgrade", "grade", "toy", course.upload(mean="while True: pass"), "--trust"]
    with subprocess.Popen(command, **options) as run:
        while not list(temporary.rglob("stats.py")):
            time.sleep(0.05)
        course.run("grade", "toy", course.solution, "--json", "beside.json", env=options["env"])
        assert list(temporary.rglob("stats.py")), "a run that is going on keeps its folders"
        run.kill()
    course.run("grade", "toy", course.solution, env=options["env"])
    assert json.loads((course.folder / "beside.json").read_text())["score"] == 9 and not list(temporary.iterdir())
