import random
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from conftest import write_files
from scipy import stats

from mlgrade.authoring.calibrate import Spread
from mlgrade.authoring.cost import Cost
from mlgrade.course.config import Config
from mlgrade.failure import Failure
from mlgrade.gradescope.sizes import choose_container
from mlgrade.judge.grade import Grade


def measure(draw, direction="at_least", **band):
    grade = Grade({}, derive=False, recording=False)
    try:
        getattr(grade, direction)(lambda _: draw(), **band)
    except Failure:
        return grade.measurements[0], True
    return grade.measurements[0], grade.fraction < 1


def spread_of(values, **band):
    return Spread("solution", "test", [measure(lambda value=value: value, **band)[0] for value in values])


@pytest.mark.parametrize("values", [[0.95, 0.97], [0.91, 0.95, 0.93, 0.96, 0.99], np.linspace(0.8, 0.94, 40)])
def test_the_chance_of_one_attempt_is_students_t(values):
    scale = np.std(values, ddof=1) * np.sqrt(1 + 1 / len(values))
    expected = stats.t.cdf(0.9, len(values) - 1, np.mean(values), scale)
    assert spread_of(values, full=0.9).chance_of_miss == pytest.approx(expected, rel=1e-3)
    assert spread_of(values, direction="at_most", full=0.9).chance_of_miss == pytest.approx(1 - expected, rel=1e-3)


@pytest.mark.parametrize(
    "band",
    [
        {"attempts": 1},
        {"attempts": 3},
        {"attempts": 5, "partial": 9.8, "margin": 0.01},
        {"attempts": 3, "partial": 9, "retry_within": 0.2},
    ],
)
def test_the_chance_agrees_with_how_often_grading_misses(band):
    dice = random.Random(0)
    graded = [measure(lambda: dice.gauss(10.3, 0.6), full=10, **band) for _ in range(5000)]
    estimate = Spread("solution", "test", [measured for measured, _ in graded]).chance_of_miss
    assert estimate == pytest.approx(np.mean([missed for _, missed in graded]), abs=0.015)


def test_a_metric_that_never_varies_is_certain():
    assert [spread_of([value] * 3, full=0.1).chance_of_miss for value in (0.05, 0.1, 0.2)] == [1, 0, 0]


@pytest.mark.parametrize(
    ("cost", "limits", "cpus", "minutes", "remark"),
    [
        (Cost(10, 150, 50), {"memory_mb": 200}, 0.5, 10, ""),
        (Cost(10, 150, 50), {}, 1, 10, ""),
        (Cost(10, 500, 200), {"memory_mb": 512}, 1, 10, ""),
        (Cost(150, 150, 50), {}, 1, 10, ""),
        (Cost(300, 150, 50), {}, 1, 10, "raise limits.total_seconds to 900"),
        (Cost(900, 150, 50), {"total_seconds": 9000}, 1, 40, "make the suite quicker"),
        (Cost(10, 500, 1000), {"memory_mb": 1500, "total_seconds": 90}, 2, 2, "over half of limits.memory_mb"),
        (Cost(10, 500, 5000), {"memory_mb": 16000}, 4, 10, "even this one"),
    ],
)
def test_the_smallest_container_with_room_is_chosen(cost, limits, cpus, minutes, remark):
    table = {"title": "T", "files": {"editable": ["a.py"]}, "questions": [{"name": "a", "points": 1}], "limits": limits}
    container = choose_container(msgspec.convert(table, Config), [Cost(1, 1, 1), cost])
    assert (container.cpus, container.minutes) == (cpus, minutes)
    assert remark in str(container) if remark else not container.remarks


NOISY = """
    @weight(2)
    def test_area(student, grade, seed):
        value = student.shapes.area(3, 4) + (seed %% 2) / 10
        grade.at_most(value, full=%s, partial=25, name="area <b> & more", fixed=True)
"""


def test_a_wide_band_passes_with_a_plot_and_advice(course):
    course.add_tests({"public/test_area.py": NOISY % 20})
    write_files(course.suite, {"right/same/variant.toml": 'only = ["area"]'})
    done = course.run("calibrate", "toy", "--seeds", "4", "--jobs", "1")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["right/same", "12.05", "0.05", "12", "12.1", "0.00%"] in rows
    assert {"mean", "centre", "area"} <= {row[0] for row in rows if len(row) == 4}
    assert "the container with 0.5 CPU and 0.75 GB, and a timeout of 10 minutes" in done.stdout
    plot = ElementTree.parse(course.folder / "dist/toy-calibration.svg")
    assert len(plot.findall("{*}circle")) == 8
    assert "test_area: area <b> & more" in [text.text for text in plot.findall("{*}text")]


def test_a_band_that_seeds_miss_fails_and_names_them(course):
    course.add_tests({"public/test_area.py": NOISY % 12.05})
    done = course.run("calibrate", "toy", "--seeds", "2", "--jobs", "1", "--only", "area")
    assert done.returncode == 1
    assert ["solution", "1", "of", "2", "50.00%"] in [line.split() for line in done.stdout.splitlines()]
    assert "solution, seed 1: test_area (partial)" in done.stdout
    assert "On Gradescope" not in done.stdout


def test_a_suite_can_tell_that_it_is_being_calibrated(course):
    course.add_tests({"public/test_area.py": NOISY.replace("(seed %% 2) / 10", "grade.is_calibrating") % 20})
    assert course.grade().checks_of("area")[0].measurements[0].value == 12
    done = course.run("calibrate", "toy", "--seeds", "2", "--jobs", "1", "--only", "area")
    assert ["solution", "13", "0", "13", "13", "0.00%"] in [line.split() for line in done.stdout.splitlines()]
