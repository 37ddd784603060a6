"""A regrade runs only what changed, and gives what a full grading gives."""

import random

import msgspec
import pytest
from conftest import HEAD, SHAPES, write_files

from mlgrade.authoring.fingerprints import settings_key
from mlgrade.authoring.unchanged import earlier_settings
from mlgrade.judge.events import Started
from mlgrade.judge.options import Options
from mlgrade.judge.reuse import Earlier

RULES = """
[[rules]]
name = "own"
questions = ["mean"]
forbid = ["numpy.average"]
penalty = 1

[[rules]]
name = "by_min"
questions = ["centre"]
require = ["numpy.min"]
penalty = 1
"""
HELPER = "import numpy as np\nRNG = np.random.default_rng(0)\nLIMIT = {limit}\n"
CONFTEST = """
import pytest

@pytest.fixture(scope="session")
def floor(workers):
    with workers.start() as student:
        return [student.shapes.area({side}, 3)]
"""
MEAN = """
import helper
SCALE = {scale}

def check(student, grade, rows):
    with grade.allowing_slips():
        assert_close(student.stats.mean(rows), rows.mean(0), "it", mistakes={{"The sum.": rows.sum(0)}})

@weight({weight})
def test_first(student, grade):
    check(student, grade, ROWS[:{count}] * SCALE)

@weight(1)
@time_limit({seconds})
def test_second(student, grade):
    check(student, grade, ROWS + {shift})

@weight(1)
def test_drawn(student):
    rows = helper.RNG.normal(size=({draws}, 1))
    assert np.shape(student.stats.mean(rows)) == (1,)

@weight(1)
def test_drawn_next(student):
    rows = helper.RNG.normal(size=(3, 1))
    assert student.stats.mean(rows)[0] == pytest.approx(rows.mean(), abs={tolerance})
"""
HIDDEN = """
import helper

@weight(1)
@needs("test_first")
def test_large(student):
    assert abs(student.stats.mean(ROWS)[0] - ROWS.mean(0)[0]) < helper.LIMIT
"""
CENTRE = """
@weight(1)
def test_empty(student):
    assert len(student.stats.centre(ROWS[:{centred}])) == {centred}

@weight(1)
def test_other(student):
    assert student.shapes.area(1, 1) == {unit}
"""
AREA = """
@weight(1)
def test_floor(floor):
    floor.append({extra})
    assert floor[0] > 0

@weight(1)
def test_floor_again(floor):
    assert floor[0] % 2 == floor[-1] % 2

@weight(1)
def test_sides(student):
    assert student.shapes.area({width}, 2) == {width} * 2
"""
CHOICES = {
    "limit": [1e-6, 100],
    "side": [2, 3],
    "scale": [1, -1],
    "weight": [1, 2],
    "count": [1, 3],
    "seconds": [0.9, 1.1],
    "shift": [0, 50],
    "draws": [2, 5],
    "tolerance": [1e-6, 0.4],
    "centred": [1, 3],
    "unit": [1, 2],
    "extra": [0, 1],
    "width": [2, 3],
}
MEANS = [
    "return rows.mean(0)",
    "return rows.sum(0)",
    "return np.abs(rows).mean(0)",
    "return np.average(rows, 0) if rows.max() > 50 else rows.mean(0)",
]


def write_suite(course, values):
    tests = {"public/test_mean.py": MEAN, "hidden/test_mean.py": HIDDEN, "public/test_centre.py": CENTRE}
    files = {name: f"import pytest\n{HEAD}{text}" for name, text in (tests | {"public/test_area.py": AREA}).items()}
    files |= {"helper.py": HELPER, "conftest.py": CONFTEST}
    write_files(course.suite, {name: text.format(**values) for name, text in files.items()})


def without_timings(result):
    checks = [msgspec.structs.replace(check, seconds=0, peak_mb=0, time_share=0) for check in result.checks]
    return msgspec.structs.replace(result, checks=checks, seconds=0, keepable=[])


class Regrader:
    """Keeps each upload's result, as a class's folder does."""

    def __init__(self, course):
        self.course, self.stored, self.ran = course, {}, []

    def grade(self, upload):
        grader, self.ran = self.course.grader(), []
        settings = earlier_settings(grader.suite, {}, True).items()
        known = (Earlier(self.stored[key, upload], tests) for key, tests in settings if (key, upload) in self.stored)
        result = grader.grade(upload, Options(on_event=self.note), next(known, None))
        self.stored[settings_key(grader.suite, {}, True), upload] = result
        return result

    def note(self, event):
        if isinstance(event, Started):
            self.ran.append(event.run.test.item.originalname)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_after_random_edits_a_regrade_equals_a_full_grading(course, seed):
    rng, regrader, saved = random.Random(seed), Regrader(course), 0
    course.configure(RULES)
    squared = {"shapes.py": SHAPES.replace("float(height)", "float(width)")}
    uploads = [course.upload(squared if rng.random() < 0.5 else {}, mean) for mean in rng.sample(MEANS, 3)]
    values = {name: rng.choice(choices) for name, choices in CHOICES.items()}
    for name in ["unit", *rng.sample(list(CHOICES), 7)]:
        values[name] = next(choice for choice in CHOICES[name] if choice != values[name])
        write_suite(course, values)
        for upload in rng.sample(uploads, 2):
            result, full = regrader.grade(upload), course.grade(upload)
            assert without_timings(result) == without_timings(full), (name, values)
            saved += len(regrader.ran) < len(full.checks)
    assert saved >= 3


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"width": 3}, {"test_sides"}),
        ({"count": 3}, {"test_first", "test_large"}),
        ({"extra": 2}, {"test_floor", "test_floor_again"}),
        ({"scale": -1}, {"test_first", "test_second", "test_drawn", "test_drawn_next", "test_large"}),
        ({"tolerance": 0.4}, None),  # alone, it would draw other rows
        ({"limit": 100}, None),
    ],
)
def test_what_runs_again(course, change, runs):
    regrader, values = Regrader(course), {name: choices[0] for name, choices in CHOICES.items()}
    write_suite(course, values)
    everything = {check.name.rpartition("::")[2] for check in regrader.grade(course.solution).checks}
    write_suite(course, values | change)
    assert regrader.grade(course.solution).is_perfect
    assert set(regrader.ran) == (runs or everything)


@pytest.mark.parametrize(("change", "keeps_failures"), [({"width": 3}, True), ({"unit": 2}, False)])
def test_failures_are_kept_while_what_changed_still_passes(course, change, keeps_failures):
    regrader, values = Regrader(course), {name: choices[0] for name, choices in CHOICES.items()}
    write_suite(course, values)
    assert not regrader.grade(upload := course.upload(mean="return rows.sum(0)")).is_perfect
    write_suite(course, values | change)
    assert without_timings(regrader.grade(upload)) == without_timings(course.grade(upload))
    assert ("test_first" not in regrader.ran) == keeps_failures


def test_verify_keeps_what_scored_as_expected_until_something_changes(course):
    def verify():
        log.write_text("")
        return course.run("verify", "toy", "--jobs", "1").returncode, log.read_text()

    log = course.folder / "log"
    test = f"@weight(2)\ndef test_area(student):\n    open({str(log)!r}, 'a').write('x')\n    "
    course.add_tests({"public/test_area.py": test + "assert student.shapes.area(3, 4) == 12"})
    variant = 'loses = ["test_area"]\nedits = [{ file = "shapes.py", old = ") * float", new = ") + float" }]'
    write_files(course.suite, {"wrong/added/variant.toml": variant})
    assert verify() == (0, "xxxx") and verify() == (0, "")
    write_files(course.suite, {"wrong/added/variant.toml": variant.replace(") + float", ") * 1 * float")})
    assert verify() == (1, "x") == verify()
