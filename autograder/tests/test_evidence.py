"""A pass needs evidence: whatever pytest collects is judged rightly, or refused when the suite loads."""

import numpy as np
import pytest
from conftest import failure_of, write_files

from mlgrade import assert_close
from mlgrade.errors import UsageError
from mlgrade.result import Outcome, Status

WRONG_AREA = {"shapes.py": "def area(width, height):\n    return 7\n"}


def with_area_test(course, test):
    course.add_tests({"public/test_area.py": f"import pytest, unittest\n{test}"})
    return course


REFUSED = {
    "TestCase": "class TestOld(unittest.TestCase):\n    @weight(2)\n    def test_it(self): self.assertEqual(1, 2)",
    "async": "@weight(2)\nasync def test_area(student): assert False",
    "async.*never run": "@partial_credit(2)\nasync def test_area(student, set_score=None): assert False",
    "yield": "@weight(2)\ndef test_area(student):\n    yield\n    assert False",
    "xfail": "@weight(2)\n@pytest.mark.xfail\ndef test_area(student): assert False",
    "marked `xfail`": "@pytest.mark.parametrize('n', [pytest.param(1, marks=pytest.mark.xfail)])\ndef test_a(n): pass",
}


@pytest.mark.parametrize(("words", "test"), REFUSED.items(), ids=REFUSED)
def test_a_form_that_cannot_be_judged_is_refused(course, words, test):
    with pytest.raises(UsageError, match=words):
        with_area_test(course, test).grader()


JUDGED = {
    "a returned bool": "@weight(2)\ndef test_area(student): return student.shapes.area(3, 4) == 12",
    "a NumPy bool": "@weight(2)\ndef test_area(student): return np.isclose(student.shapes.area(3, 4), 12)",
    "a method": "class TestIt:\n    @weight(2)\n    def test_it(self, student): assert student.shapes.area(3, 4) == 12",
    "subtests": """
@weight(2)
def test_area(student, subtests):
    for sides in ((7, 1), (3, 4), (1, 7)):
        with subtests.test():
            assert student.shapes.area(*sides) == np.prod(sides)
""",
    "a shared fixture": """
@pytest.fixture(scope="module")
def area(workers):
    with workers.start() as student:
        return student.shapes.area(3, 4)
def test_first(area): pass
@weight(2)
def test_area(area): assert area == 12
""",
    "a skipif that is false": """
@weight(2)
@pytest.mark.skipif(False, reason="no")
def test_area(student): assert student.shapes.area(3, 4) == 12
""",
}


@pytest.mark.parametrize("test", JUDGED.values(), ids=JUDGED)
def test_other_forms_tell_right_from_wrong(course, test):
    assert with_area_test(course, test).grade().score == 9
    wrong = course.grade(course.upload(WRONG_AREA))
    assert (wrong.score, wrong.status) == (7, Status.GRADED)


@pytest.mark.parametrize(
    "test",
    [
        "@weight(2)\ndef test_area(student): return student.shapes.area(3, 4) - 12",
        "@weight(2)\ndef test_area(student): return (False for _ in 'x')",
        "@weight(2)\n@pytest.mark.skip\ndef test_area(student): pass",
        "@weight(2)\n@pytest.mark.parametrize('n', [])\ndef test_area(student, n): pass",
        "@weight(2)\ndef test_area(student): student.shapes.area(1, 1), pytest.xfail()",
        "@weight(2)\ndef test_area(student): pytest.exit('enough', 0)",
    ],
)
def test_points_without_a_verdict_are_a_grader_error(course, test):
    result = with_area_test(course, test).grade()
    assert (result.score, result.checks_of("area")[0].outcome) == (7, Outcome.GRADER_ERROR)


def test_a_skipped_test_without_points_is_left_out(course):
    tests = "@pytest.mark.skip\ndef test_later(): assert False\n@weight(2)\n@needs(test_later)\ndef test_area(): pass"
    result = with_area_test(course, tests).grade()
    assert result.is_perfect and len(result.checks_of("area")) == 1


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (123457, 123456),
        (123457.0, 123456),
        ([5, 123457], np.array([5.0, 123456.0])),
        (2**62 + 1, 2**62),
        (3e-7, 1e-9),
        (0, 1e-9),
        ([2e-30, 1e-30], [1e-30, 2e-30]),
    ],
)
def test_default_tolerance_refuses(actual, expected):
    got, wanted = failure_of(assert_close, actual, expected).detail.split(", expected ")
    assert not wanted.startswith(got.removeprefix("Got ") + ".")


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (np.float32(0.1) * 10 - 1e-7, 1, {}),
        (1.00001e-9, 1e-9, {}),
        (3e-8, 0, {}),
        ([-2e-17, 0], [5.6e-17, 1.1e-16], {}),
        ([0.5, 3e-8], [0.5, 0], {}),
        (123457, 123456, {"rtol": 1e-4}),
        (3e-7, 1e-9, {"atol": 1e-6}),
    ],
)
def test_rounding_and_the_authors_own_tolerance_pass(actual, expected, options):
    assert_close(actual, expected, **options)
    failure_of(assert_close, np.add(actual, 50), expected, **options)


@pytest.mark.parametrize(
    ("stated", "written", "full"),
    [
        ("", "full=9", 9),
        ("HANDOUT_CHECKSUM = None", "full=9", 9),
        ("HANDOUT_CHECKSUM = 'x'", "full=9", 19),
        (None, "", 19),
    ],
)
def test_a_threshold_is_derived_only_where_it_cannot_hold_as_written(course, stated, written, full):
    if stated is not None:
        write_files(course.folder / "data/toy", {"dataset.py": stated, "real/files/rows": "1"})
    test = f"@weight(2)\ndef test_area(student, grade): grade.at_least(student.shapes.area(4, 5), {written})"
    assert with_area_test(course, test).grade().checks_of("area")[0].measurements[0].full == full
