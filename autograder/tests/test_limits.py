"""A mistake costs only the points that it touches, and the student is shown where it is."""

import json
import os
import subprocess
import sys
import time

import psutil
import pytest
from conftest import SHAPES, STATS

from mlgrade.report.gradescope import to_gradescope
from mlgrade.result import Outcome, Status
from mlgrade.sandbox import machine
from mlgrade.sandbox.launcher import Launcher

RIGHT = "return rows.mean(axis=0)"


def scores(result):
    json.dumps(to_gradescope(result), allow_nan=False).encode()
    return [result.question_score(name) for name in ("mean", "centre", "area")]


def place(remark):
    return remark.location.file, remark.location.line


FAULTS = {
    "endless loop": ("while True: pass", Outcome.TOO_SLOW, 5, "limit of 1 s"),
    "endless sleep": ("import time; time.sleep(999)", Outcome.TOO_SLOW, 5, "limit of 1 s"),
    "endless native call": ("return sum(range(10**15))", Outcome.TOO_SLOW, 5, "limit of 1 s"),
    "endless recursion": ("return mean(rows)", Outcome.CRASHED, 5, "RecursionError"),
    "sys.exit": ("import sys; sys.exit(0)", Outcome.CRASHED, 5, "SystemExit"),
    "os._exit": ("import os; os._exit(0)", Outcome.CRASHED, 5, "exit code 0"),
    "native crash": ("import ctypes; ctypes.string_at(0)", Outcome.CRASHED, 5, "Segmentation fault"),
    "memory growth": ("return [np.ones(10**6) for _ in range(10**6)]", Outcome.OUT_OF_MEMORY, 5, "200 MB"),
    "input": ("return input('rows? ')", Outcome.CRASHED, 5, "input()"),
    "NaN": ("return rows[0] * np.nan", Outcome.WRONG, 4, "NaN"),
    "infinity": ("return rows[0] + np.inf", Outcome.WRONG, 4, "infin"),
    "None": ("pass", Outcome.WRONG, 4, "None"),
    "wrong shape": ("return rows", Outcome.WRONG, 4, "shape"),
    "a generator": ("return (row for row in rows)", Outcome.WRONG, 4, "generator"),
    "a list that holds itself": ("x = []; x.append(x); return x", Outcome.CRASHED, 4, "cannot be sent"),
}


@pytest.mark.parametrize(("body", "outcome", "line", "words"), FAULTS.values(), ids=FAULTS)
def test_fault_in_one_function(course, body, outcome, line, words):
    result = course.grade(course.upload(mean=body))
    check = result.checks_of("mean")[0]
    assert (scores(result), result.status) == ([0, 3, 2], Status.GRADED)
    assert (check.outcome, place(check)) == (outcome, ("stats.py", line))
    assert words in check.problem


HABITS = {
    "100 MB of prints": ("for _ in range(1000): print('x' * 100_000)", 5, "1 MB"),
    "changing its arguments": ("answer = rows.mean(axis=0); rows[:] = 0; return answer", 4, "changed"),
    "os.chdir": ("import os; os.chdir('/')", 5, "working directory"),
    "leftover process": ("import subprocess; subprocess.Popen(['sleep', '987.654'])", 5, "still running"),
    "process pool": ("import multiprocessing; multiprocessing.Pool(4).map(abs, [1])", 5, "pool"),
}


@pytest.mark.parametrize(("habit", "line", "words"), HABITS.values(), ids=HABITS)
def test_harmless_habit_is_noted_and_costs_nothing(course, habit, line, words):
    result = course.grade(course.upload(mean=f"{habit}\n{RIGHT}"))
    assert scores(result) == [4, 3, 2]
    assert [(place(note), words in note.text) for note in result.notes] == [(("stats.py", line), True)]
    assert len(json.dumps(to_gradescope(result))) < 20_000
    if "sleep" in habit:
        assert not [one for one in psutil.process_iter(["cmdline"]) if one.info["cmdline"] == ["sleep", "987.654"]]


def test_torch_and_matplotlib_habits(course):
    loader = "from torch.utils.data import DataLoader; list(DataLoader([1, 2], num_workers=2))"
    with Launcher(["torch", "matplotlib.pyplot"]) as course.launcher:
        on_gpu = course.grade(course.upload(mean="import torch; return torch.tensor(rows).cuda().mean(0)"))
        harmless = course.grade(course.upload(mean=f"import matplotlib.pyplot as plt; plt.show()\n{loader}\n{RIGHT}"))
    check = on_gpu.checks_of("mean")[0]
    assert (scores(on_gpu), place(check)) == ([0, 3, 2], ("stats.py", 5))
    assert "runs on the CPU" in check.hint
    assert scores(harmless) == [4, 3, 2]
    assert [place(note) for note in harmless.notes] == [("stats.py", 5), ("stats.py", 6)]


@pytest.mark.parametrize(
    ("first_line", "words"),
    [("def broken(:", "syntax error"), ("print 'hi'", "Python 2")],
)
def test_broken_file_costs_only_its_questions(course, first_line, words):
    result = course.grade(course.upload({"stats.py": f"{first_line}\n{STATS}"}))
    check = result.checks_of("centre")[0]
    assert (scores(result), place(check)) == ([0, 0, 2], ("stats.py", 1))
    assert words in check.problem


SCRIPTS = [
    "for epoch in range(10**9): area(epoch, 2)",
    "width = float(input('width? '))",
    "exit()",
    "import sys; sys.exit(1)",
    "while True: pass",
    "import time; time.sleep(999)",
    "print(open('/home/me/data.csv').read())",
    "print(1 / 0)",
    "total = sum(i for i in range(10**12))",
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_unguarded_script_leaves_the_definitions(course, script):
    result = course.grade(course.upload({"shapes.py": f"{SHAPES}{script}\n"}))
    assert scores(result) == [4, 3, 2]
    assert [place(note) for note in result.notes] == [("shapes.py", 5)]


def test_top_level_code_that_definitions_need_still_runs(course):
    source = """
        def table():
            return {}
        PRODUCTS = table()
        for side in range(9):
            PRODUCTS[3, side] = 3 * side
        def area(width, height):
            return PRODUCTS[width, height]
        while True:
            pass
    """
    assert scores(course.grade(course.upload({"shapes.py": source}))) == [4, 3, 2]


def test_slow_question_cannot_starve_the_rest(course):
    course.configure(replace=("test_seconds = 1", "test_seconds = 1000"))
    course.grader()  # records the reference, before the clock starts
    result = course.grade(course.upload(mean="while True: pass"), deadline=time.monotonic() + 10)
    assert scores(result) == [0, 3, 2]
    assert result.status is Status.UNFINISHED
    assert {check.outcome for check in result.checks_of("mean")} == {Outcome.UNFINISHED}
    assert "Time ran out" in to_gradescope(result)["output"]


def test_container_memory_stops_the_worker_first(course, monkeypatch):
    course.configure(replace=("memory_mb = 200", "memory_mb = 8000"))
    monkeypatch.setattr(machine, "spare_memory_mb", lambda: 100)
    body = "import time\nkept = [(np.ones(10**6), time.sleep(0.001)) for _ in range(900)]"
    result = course.grade(course.upload(mean=body))
    assert scores(result) == [0, 3, 2]
    assert result.status is Status.GRADER_ERROR
    assert "only 100 MB to spare" in result.checks_of("mean")[0].staff_note


@pytest.mark.skipif(sys.platform != "linux", reason="pins processes to one core")
def test_busy_machine_does_not_fail_correct_work(course):
    """The work takes half of its limit, and gets a quarter of a core."""
    cores = os.sched_getaffinity(0)
    body = f"import time\nstart = time.process_time()\nwhile time.process_time() < start + 0.5: pass\n{RIGHT}"
    os.sched_setaffinity(0, [min(cores)])
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True) for _ in range(3)]
    try:
        with Launcher([]) as course.launcher:
            result = course.grade(course.upload(mean=body))
    finally:
        os.sched_setaffinity(0, cores)
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert scores(result) == [4, 3, 2]
    assert result.checks_of("mean")[0].seconds > 1


OUR_FAULTS = {
    "broken fixture": "import pytest\n@pytest.fixture\ndef rows(): 1 / 0\n@weight(2)\ndef test_area(rows): pass",
    "unknown fixture": "@weight(2)\ndef test_area(nothing): pass",
    "missing data": "@weight(2)\ndef test_area(student, data): pass",
    "typo in the test": "@weight(2)\ndef test_area(student): assert student.shapes.area(1, 1) == typo",
    "skipped test": "import pytest\n@weight(2)\ndef test_area(): pytest.skip()",
    **{
        f"score of {score}": f"@partial_credit(2)\ndef test_area(set_score=None): set_score({score})"
        for score in ("np.nan", "np.inf", "3", "-1", "'2'", "True")
    },
}


@pytest.mark.parametrize("test", OUR_FAULTS.values(), ids=OUR_FAULTS)
def test_our_fault_is_a_grader_error(course, test):
    course.add_tests({"public/test_area.py": test})
    result = course.grade()
    report = to_gradescope(result)
    assert (scores(result), result.status) == ([4, 3, 0], Status.GRADER_ERROR)
    assert "no fault of yours" in report["output"]
    assert [entry["visibility"] for entry in report["tests"] if entry["name"] == "For staff"] == ["hidden"]


def test_portable_workers_give_the_same_grades(course, monkeypatch):
    monkeypatch.setenv("MLGRADE_PORTABLE", "1")
    with Launcher([]) as course.launcher:
        assert not course.launcher.forks
        assert scores(course.grade()) == [4, 3, 2]
        for body in ("while True: pass", "import os; os._exit(3)"):
            result = course.grade(course.upload(mean=body))
            assert (scores(result), place(result.checks_of("mean")[0])) == ([0, 3, 2], ("stats.py", 5))
