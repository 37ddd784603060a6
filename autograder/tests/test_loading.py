"""A student's file runs as Python would run it. What cannot finish costs only what depends on it."""

import os

import pytest
from conftest import SHAPES, STATS, write_files

from mlgrade.result import Outcome, Status
from mlgrade.sandbox.launcher import Launcher

BUSY = "import time\ndef busy(s):\n    s += time.process_time()\n    while time.process_time() < s: pass\n"
FROM_TABLE = "def area(width, height): return TABLE['unit'] * width * height\n"


@pytest.fixture(params=["forked", pytest.param("portable", marks=pytest.mark.slow)])
def either(request, course, monkeypatch):
    """Both kinds of worker give the same scores."""
    if request.param == "forked":
        yield course
        return
    monkeypatch.setenv("MLGRADE_PORTABLE", "1")
    with Launcher([]) as course.launcher:
        yield course


def area_check(course, shapes, **more):
    result = course.grade(course.upload({"shapes.py": shapes, **more}))
    assert (result.question_score("mean"), result.question_score("centre")) == (4, 3)
    return result.checks_of("area")[0], result


HARMLESS = {
    "a missing import": "import seaborn as sns, math\nfrom tensorflow.keras import layers",
    "a native crash": "import ctypes; ctypes.string_at(0)",
    "os._exit": "import os; os._exit(0)",
    "an endless native call": "sum(range(10**15))",
    "a loop that swallows everything": "while True:\n    try: sum(range(10**5))\n    except BaseException: pass",
    "a list that grows for ever": "kept = []\nwhile True: kept.append(bytearray(b'x') * 2**22)",
}


@pytest.mark.parametrize("script", HARMLESS.values(), ids=HARMLESS)
def test_script_above_the_definitions_is_noted_and_costs_nothing(either, script):
    check, result = area_check(either, f"{script}\ndef area(width, height):\n    return len(bytearray(2**26)) and 12")
    assert check.outcome is Outcome.PASSED
    assert result.notes and all(note.location.file == "shapes.py" for note in result.notes if "statement" in note.text)


@pytest.mark.parametrize(
    "table",
    [
        "TABLE = {'unit': busy(1.6) or 1}",
        "TABLE = {'unit': 0}\nfor _ in range(2):\n    busy(0.8)\n    TABLE['unit'] += 0.5",
        "try: TABLE = {'unit': busy(1.6) or 1}\nexcept BaseException: TABLE = {'unit': 0}",
        "while True: pass\nTABLE = {'unit': time.sleep(1.3) or 1}",
    ],
)
def test_a_slow_statement_that_the_answer_needs_gets_its_time(either, table):
    either.configure(replace=("test_seconds = 1", "test_seconds = 2.5"))
    check, result = area_check(either, f"{BUSY}{table}\n{FROM_TABLE}")
    assert check.outcome is Outcome.PASSED
    assert [note.location.code for note in result.notes if note.location] == ["while True: pass"] * ("True" in table)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("TABLE = eval(open('/home/me/table').read())", "That was as your file loaded"),
        ("from tensorflow import TABLE", "An import failed"),
        ("from helper import TABLE", "ZeroDivisionError"),
        ("TABLE = [1 for _ in iter(int, 1) if 0]", "needs a top-level statement that ran too long"),
        ("TABLE = {}\nfor key in ['unit']: TABLE[key] = 1 / 0", "may need the statement at shapes.py, line 2"),
    ],
)
def test_a_test_that_fails_for_want_of_a_statement_says_so(either, table, words):
    check, result = area_check(either, f"{table}\n{FROM_TABLE}", **{"helper.py": "TABLE = 1 / 0"})
    assert words in f"{check.problem} {check.hint}" and result.status is Status.GRADED


def test_top_level_code_runs_once_and_an_endless_run_is_cut_once(course):
    test = """
        import pytest
        @weight(0.5)
        @pytest.mark.parametrize("case", range(4))
        def test_area(student, case): print(student.shapes.stamp())
    """
    course.add_tests({"public/test_area.py": test})
    result = course.grade(
        course.upload({"shapes.py": "import time\nT = time.time_ns()\nwhile True: pass\nstamp = lambda: T"})
    )
    assert result.score == 9 and len({check.output for check in result.checks_of("area")}) == 1


LEAVING_A_MARK = {
    "a global": ("seen = []", "seen.append(1); return len(seen)"),
    "a new file": ("import os", "open(f'{len(os.listdir())}', 'x').close(); return len(os.listdir())"),
    "a changed file": (
        "import os\nPATH = os.path.abspath('n')\nopen(PATH, 'w').close()",
        "open(PATH, 'a').write('x'); return open(PATH).read()",
    ),
    "a deleted file": ("import os\nos.makedirs('a/b')", "os.removedirs('a/b'); return 1"),
    "an open file": ("lines = open(__file__, 'rb', 0)", "return lines.read(3)"),
    "random numbers": ("import random\nrandom.seed(5)", "return random.random()"),
    "shared memory": ("import mmap\nshared = mmap.mmap(-1, 1)", "shared[0] += 1; return shared[0]"),
    "a pipe": ("import os\nr, w = os.pipe()\nos.write(w, b'abc')", "return os.read(r, 1)"),
    "a thread": (
        "from concurrent.futures import *\npool = ThreadPoolExecutor(1)\npool.submit(int).result()",
        "return pool.submit(int).result()",
    ),
    "its own memory use": ("import psutil", "return psutil.Process().memory_info().rss > 0"),
}


@pytest.mark.parametrize(("top", "body"), LEAVING_A_MARK.values(), ids=LEAVING_A_MARK)
def test_no_test_sees_anothers_changes(course, top, body):
    test = """
        import pytest
        @weight(1)
        @pytest.mark.parametrize("case", [1, 2])
        def test_area(student, case): print(student.shapes.f())
    """
    write_files(course.solution, {"shapes.py": f"{SHAPES}def f(): return 1"})
    course.add_tests({"public/test_area.py": test})
    first, second = course.grade(course.upload({"shapes.py": f"{top}\ndef f(): {body}"})).checks_of("area")
    assert (first.outcome, second.outcome, first.output) == (Outcome.PASSED, Outcome.PASSED, second.output)


def test_loading_is_not_taken_from_a_tests_time(either):
    assert area_check(either, f"{BUSY}busy(0.7)\ndef area(*_): return busy(0.7) or 12")[0].outcome is Outcome.PASSED


@pytest.mark.parametrize(
    ("top", "mean", "is_broken"),
    [
        ("trial = np.average([1, 2])", "rows.mean(axis=0)", False),
        ("ONE = np.average([1, 1])", "ONE * rows.mean(axis=0)", True),
        ("def one(): return np.average([1])\nT = {}\nT[1] = one()\nONE = T[1]", "ONE * rows.mean(axis=0)", True),
        ("from helper import ONE", "ONE * rows.mean(axis=0)", True),
        ("ONE = np.average([1, 1])\nONE = 1", "ONE * rows.mean(axis=0)", False),
    ],
)
def test_a_top_level_call_breaks_a_rule_only_where_its_result_is_used(either, top, mean, is_broken):
    either.configure('[[rules]]\nname = "r"\nquestions = ["mean"]\nforbid = ["numpy.average"]\npenalty = 1')
    stats = STATS.replace("np.sum(rows, axis=0) / len(rows)", mean) + top
    upload = either.upload({"stats.py": stats, "helper.py": "import numpy\nONE = numpy.average([1])"})
    assert either.grade(upload).score == 9 - is_broken


def test_workers_read_only_the_data_that_the_suite_gives_them(either):
    dataset = "def readable(folder): return {'train.txt': folder / 'train.txt', 'test.txt': '0'}"
    write_files(
        either.folder / "data/toy", {"dataset.py": dataset, "real/files/train.txt": "12", "real/files/test.txt": "7"}
    )
    write_files(either.solution, {"shapes.py": f"FOLDER = 'data'\n{SHAPES}"})
    shapes = """
        FOLDER = r"C:\\me\\data"
        NUMBERS = [int(open(f"{FOLDER}/{part}.txt").read()) for part in ("train", "test")]
        def area(*_): return sum(NUMBERS)
    """
    check, result = area_check(either, shapes)
    assert check.outcome is Outcome.PASSED and any("the starter code's was used" in note.text for note in result.notes)


HABITS = {
    "OpenCV windows": "import cv2\ncv2.imshow('a', 0)\nwhile cv2.waitKey(0) != ord('q'): pass\ncv2.destroyAllWindows()",
    "a Tk backend": "import matplotlib.pyplot as plt, matplotlib\nmatplotlib.use('TkAgg')\nplt.plot([1]); plt.show()",
    "Colab": "from google.colab.patches import cv2_imshow\nimport google.colab as c\ncv2_imshow(c.drive.mount(0))",
    "asking for Colab": "try: import google.colab\nexcept ImportError: pass\nelse: return 0",
    "notebook bars": "from tqdm.notebook import tqdm, trange\nlist(tqdm(trange(2)))",
    "a rewrapped stdout": "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint('x')",
    "a closed stdout": "import os, sys\nsys.stdout.close(); sys.stderr.close(); os.close(1); os.close(2)\nprint('x')",
    "processes": """
import multiprocessing as mp
queue, count = mp.get_context('spawn').Queue(), mp.Value('i', 0)
def work():
    with count.get_lock(): count.value += 1
    queue.put(4)
workers = [mp.Process(target=work) for _ in range(2)]
[worker.start() for worker in workers]
assert queue.get() + queue.get() + count.value == 10
[worker.join() for worker in workers]""",
}


@pytest.mark.parametrize("habit", HABITS.values(), ids=HABITS)
def test_a_habit_that_works_at_home_costs_nothing(course, habit):
    course.configure(replace=("test_seconds = 1\nmemory_mb = 200", "test_seconds = 20"))
    assert course.grade(course.upload(mean=f"{habit.strip()}\nreturn rows.mean(axis=0)")).score == 9


@pytest.mark.parametrize(("call", "score"), [("np.sum(np.ones(a * b))", 9), ("np.prod(np.array([a, b]))", 8)])
def test_numba_compiles_under_a_rule_that_still_holds(course, call, score):
    rule = '[[rules]]\nname = "r"\nquestions = ["area"]\nforbid = ["numpy.prod"]\npenalty = 1'
    course.configure(rule, replace=("test_seconds = 1\nmemory_mb = 200", "test_seconds = 60"))
    shapes = f"import numba, numpy as np\n@numba.njit\ndef area(a, b):\n    return {call} + len(range(0))"
    assert course.grade(course.upload({"shapes.py": shapes})).score == score


@pytest.mark.skipif(os.name != "posix", reason="forks")
def test_a_fork_can_train_after_its_parent_has(course):
    course.configure(replace=("test_seconds = 1\nmemory_mb = 200", "test_seconds = 60"))
    shapes = """
        import torch
        def area(width, height):
            side = torch.tensor(1.0 * width, requires_grad=True)
            (side * width * height).backward()
            return side.grad
        area(1, 1)
    """
    assert course.grade(course.upload({"shapes.py": shapes})).is_perfect
