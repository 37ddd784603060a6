"""Decorators, prerequisites, thresholds and results.json."""

import gc
import json

import psutil
import pytest
from conftest import STATS, write_files

from mlgrade.course.suite import Recording
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.judge.grade import Grade
from mlgrade.report.gradescope import to_gradescope
from mlgrade.result import Outcome
from mlgrade.sandbox.machine import private_mb

DECORATED = '''
    import pytest

    @weight(1)
    @number("2.1")
    @tags("easy")
    @visibility("after_due_date")
    def test_marked():
        """Marked."""

    @pytest.mark.parametrize("score", [0.25, None])
    @partial_credit(0.5)
    def test_partly(score, set_score=None):
        """Partly."""
        if score:
            set_score(score)

    @hide_errors("Think again")
    def test_quiet(student):
        """Quiet."""
        assert student.shapes.area(777, 1) == 0

    @leaderboard("area", "asc")
    def test_board(student, set_leaderboard_value=None):
        set_leaderboard_value(student.shapes.area(2, 3))

    @leaderboard("broken")
    def test_board_with_nan(set_leaderboard_value=None):
        set_leaderboard_value(np.nan)
'''


def test_gradescope_decorators(course):
    course.add_tests({"public/test_area.py": DECORATED})
    report = to_gradescope(course.grade())
    marked, partly, wholly, quiet = (entry for entry in report["tests"] if entry["name"].startswith("area"))
    assert marked.items() >= {"score": 1, "number": "2.1", "tags": ["easy"], "visibility": "after_due_date"}.items()
    assert [(entry["score"], entry["status"]) for entry in (partly, wholly)] == [(0.25, "failed"), (0.5, "passed")]
    assert (quiet["output"], "score" in quiet) == ("Think again", False)
    assert report["leaderboard"] == [
        {"name": "area", "value": 6, "order": "asc"},
        {"name": "broken", "value": None, "order": "desc"},
    ]


def test_results_file(course, tmp_path):
    upload = course.upload(mean="raise ValueError('<b>\\0\\ud800\\x1b[31m')")
    graded = course.run("grade", "toy", upload, "--trust", "--json", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_bytes())
    assert (graded.returncode, report["score"]) == (0, 5)
    assert [entry["visibility"] for entry in report["tests"][:2]] == ["visible", "after_published"]
    assert "ValueError: <b>\n" in report["tests"][0]["output"]
    assert report["output_format"] == report["test_output_format"] == "text"


def test_failed_prerequisite_is_named_once(course):
    test = '@weight(2)\n@needs("test_mean")\ndef test_area(student): assert student.shapes.area(1, 1) == 1'
    course.add_tests({"public/test_area.py": test})
    (check,) = course.grade(course.upload(mean="return 0")).checks_of("area")
    assert (check.outcome, check.problem) == (Outcome.BLOCKED, 'Not run: fix "mean averages the rows" first.')
    assert "Score: 2/9" in course.run("grade", "toy", "solution/toy", "--only", "area").stdout


def test_time_limit_of_one_test(course):
    course.add_tests({"public/test_area.py": "@weight(2)\n@time_limit(9)\ndef test_area(student): student.shapes.f()"})
    assert course.grade(course.upload({"shapes.py": "import time\ndef f(): time.sleep(1.5)"})).score == 9


def test_expected_outputs_follow_the_reference(course):
    before = course.upload()
    assert course.grade(before).score == 9
    write_files(course.solution, {"stats.py": STATS.replace("np.min", "np.max")})
    assert course.grade(before).score == 6


def test_recording_of_a_later_format_is_refused(course):
    course.grader()
    stored = course.folder / "data/toy/real/recorded.bin"
    stored.write_bytes(stored.read_bytes().replace(b'"format",2', b'"format",3'))
    with pytest.raises(UsageError, match="format"):
        Recording.read(stored)


@pytest.mark.parametrize(
    ("values", "fraction", "tried"),
    [([0.95], 1, 1), ([0.9, 0.94, 0.96], 1, 3), ([0.9, 0.8, 0.86], 0.5, 3), ([0.8, 0.85, 0.7], 0.5, 3)],
)
def test_near_miss_gets_further_attempts(values, fraction, tried):
    grade = Grade({}, derive=False, recording=False)
    grade.at_least(values.__getitem__, full=0.95, partial=0.85, attempts=3)
    assert (grade.fraction, len(grade.measurements[0].attempts)) == (fraction, tried)


@pytest.mark.parametrize(("direction", "sign"), [("at_least", 1), ("at_most", -1)])
@pytest.mark.parametrize(("first", "fraction"), [(0.94, 1), (0.92, 0.5)])
def test_a_suite_can_say_how_near_a_miss_must_be(direction, sign, first, fraction):
    grade, values = Grade({}, derive=False, recording=False), [sign * first, sign * 0.96]
    getattr(grade, direction)(values.__getitem__, sign * 0.95, sign * 0.85, attempts=2, retry_within=0.02)
    assert grade.fraction == fraction


@pytest.mark.parametrize("value", [0.3, float("nan"), float("inf"), None, "0.99"])
def test_far_miss_or_invalid_metric_fails_at_once(value):
    with pytest.raises(Failure):
        Grade({}, derive=False, recording=False).at_least([value, 1].__getitem__, 0.95, 0.85, attempts=2)


def test_thresholds_on_other_data_come_from_the_reference(course):
    dataset = """
        HANDOUT_CHECKSUM = "of other data"
        def prepare(source, target): (target / "n").write_text(source.read_text())
        def load(folder): return int((folder / "n").read_text())
    """
    test = "@weight(2)\ndef test_area(student, data, grade): grade.at_least(student.shapes.area(data, 1), 999, 900)"
    write_files(course.folder, {"data/toy/dataset.py": dataset, "ten": "10", "twenty": "20"})
    course.add_tests({"public/test_area.py": test})
    assert "--from PATH" in course.run("grade", "toy", "solution/toy").stderr
    for file, bands in (("ten", (9.5, 8.5)), ("twenty", (19, 17))):
        course.run("data", "toy", "--from", file)
        result = course.grade(course.upload({"shapes.py": "def area(side, _): return 0.9 * side"}))
        (measured,) = result.checks_of("area")[0].measurements
        assert ((measured.full, measured.partial), result.question_score("area")) == (bands, 1)


def test_large_fixtures_do_not_pile_up_over_gradings(course):
    test = """
        import pytest

        @pytest.fixture(scope="session")
        def table():
            cycle = [np.ones(12_500_000)]
            cycle.append(cycle)
            return cycle

        @weight(2)
        def test_area(student, table):
            assert student.shapes.area(3, 4) == 12
    """
    course.add_tests({"public/test_area.py": test})
    gc.collect()
    before = private_mb(psutil.Process())
    for _ in range(4):
        assert course.grade().score == 9
        assert private_mb(psutil.Process()) < before + 50


def test_arrays_that_crossed_are_freed_without_waiting_for_the_garbage_collector(course):
    test = """
        import gc, tracemalloc

        @weight(2)
        def test_area(workers):
            gc.disable()
            tracemalloc.start()
            try:
                workers.map(lambda student, _: student.run(lambda a: a + 1, np.ones(10**6)).sum(), range(6))
                held, _ = tracemalloc.get_traced_memory()
            finally:
                tracemalloc.stop()
                gc.enable()
            assert held < 15e6  # the last call's 8 MB stay, for a failure's message
    """
    course.add_tests({"public/test_area.py": test})
    (check,) = course.grade().checks_of("area")
    assert check.score == 2, check
