"""@head_start: long work runs beside earlier tests, and the result is what one core would give."""

import psutil
import pytest

from mlgrade.judge.options import Options
from mlgrade.result import Outcome
from mlgrade.sandbox import machine

PROBES = """
import os, time

def stamp():
    return time.monotonic(), os.getpid()
"""
LAST = """
def average(student, data):
    return student.run(probes.stamp), student.stats.mean(ROWS + 31337)

@weight(2)
@needs("test_area")
@head_start(average)
def test_mean_of_others(student, prepared):
    (_, pid), mean = prepared
    assert student.run(probes.stamp)[1] == pid
    assert_close(mean, ROWS.mean(axis=0) + 31337, "the mean")
"""
RULE = """
[[rules]]
name = "own_mean"
questions = ["{}"]
forbid = ["numpy.average"]
penalty = 1
"""
ON_HIDDEN_ROWS = "if rows.max() > 30000:\n    {}\nreturn np.sum(rows, axis=0) / len(rows)"
WRONG_AREA = {"shapes.py": "def area(width, height):\n    return 0\n"}


@pytest.fixture
def course(course):
    (course.suite / "probes.py").write_text(PROBES)
    course.add_tests({"hidden/test_mean.py": LAST})
    return course


def last(result):
    return next(check for check in result.checks if not check.public)


def verdicts(result):
    checks = [(one.name, one.outcome, one.score, one.problem, one.location, one.output) for one in result.checks]
    return checks, result.deductions, result.notes, result.error


@pytest.mark.parametrize(("jobs", "spare_mb", "is_early"), [(2, 9000, True), (1, 9000, False), (2, 300, False)])
def test_work_starts_early_only_with_a_core_and_memory_to_spare(course, monkeypatch, jobs, spare_mb, is_early):
    shared = "import threading\nbegun = threading.Event()\n"
    first = """
        from shared import begun

        @weight(2)
        def test_area(student):
            print("early" if begun.wait(WAIT) else "late")
    """
    noting = LAST.replace("    return student.run", "    begun.set()\n    return student.run")
    (course.suite / "shared.py").write_text(shared)
    course.add_tests(
        {
            "public/test_area.py": first.replace("WAIT", "5" if is_early else "0.2"),
            "hidden/test_mean.py": f"from shared import begun\n{noting}",
        }
    )
    grader = course.grader()
    monkeypatch.setattr(machine, "spare_memory_mb", lambda: spare_mb)
    result = grader.grade(course.solution, Options(jobs=jobs))
    assert result.is_perfect
    assert result.checks_of("area")[0].output.strip() == ("early" if is_early else "late")


@pytest.mark.parametrize(
    ("mistake", "outcome"),
    [
        ("print(rows); return rows", Outcome.WRONG),
        ("raise ValueError(rows)", Outcome.CRASHED),
        ("while True: pass", Outcome.TOO_SLOW),
        ("import os; os._exit(0)", Outcome.CRASHED),
        ("return np.average(rows, axis=0)", Outcome.RULE_BROKEN),
        ("rows += 0.5; return rows.mean(axis=0) - 0.5", Outcome.PASSED),
    ],
)
@pytest.mark.parametrize("is_blocked", [False, True])
def test_one_core_and_two_give_the_same_result(course, mistake, outcome, is_blocked):
    course.configure(RULE.format("mean"))
    upload = course.upload(WRONG_AREA if is_blocked else {}, mean=ON_HIDDEN_ROWS.format(mistake))
    alone, beside = course.grade(upload, jobs=1), course.grade(upload, jobs=2)
    assert verdicts(beside) == verdicts(alone)
    assert last(beside).outcome is (Outcome.BLOCKED if is_blocked else outcome)
    assert bool(beside.notes) == (outcome is Outcome.PASSED and not is_blocked)


def test_the_rules_are_those_of_its_own_question(course):
    course.configure(RULE.format("centre"))
    assert course.grade(course.upload(mean="return np.average(rows, axis=0)"), jobs=2).is_perfect


def test_work_for_a_blocked_test_is_stopped(course):
    course.configure(replace=("test_seconds = 1", "test_seconds = 250"))
    result = course.grade(course.upload(WRONG_AREA, mean=ON_HIDDEN_ROWS.format("while True: pass")), jobs=2)
    assert last(result).outcome is Outcome.BLOCKED
    assert not psutil.Process(course.launcher._server.pid).children()


def test_other_fixtures_get_the_worker_after_the_work(course):
    test = """
        import pytest

        @pytest.fixture
        def afterwards(student):
            return student.run(probes.stamp)

        @weight(2)
        @head_start(lambda student, data: (__import__("time").sleep(0.3), student.run(probes.stamp))[1])
        def test_order(afterwards, prepared):
            assert prepared < afterwards
    """
    course.add_tests({"hidden/test_mean.py": test})
    assert course.grade(jobs=1).is_perfect and course.grade(jobs=2).is_perfect


def test_a_suite_may_have_its_own_fixture_called_prepared(course):
    fixture = "import pytest\n@pytest.fixture\ndef prepared(): return 7"
    course.add_tests({"hidden/test_mean.py": f"{fixture}\n@weight(2)\ndef test_own(prepared): assert prepared == 7"})
    assert course.grade().is_perfect


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("@head_start(average)", "", "is for tests with @head_start"), ("(student, prepared)", "()", "must take")],
)
def test_half_of_the_pair_is_the_authors_error(course, old, new, words):
    course.add_tests({"hidden/test_mean.py": LAST.replace(old, new)})
    run = course.run("grade", "toy", course.solution)
    assert run.returncode and words in run.stdout + run.stderr
