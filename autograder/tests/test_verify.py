import pytest
from conftest import write_files

from mlgrade.authoring.verify import verify
from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError


def variant(old, new, **keys):
    head = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
    return f"{head}[[edits]]\nold = {old!r}\nnew = {new!r}\n"


def trials_of(course, *names):
    found = verify(Assignment.find("toy", course.folder), course.grader().suite, names, jobs=1)
    return {trial.name: trial for trial in found}


def test_a_sound_suite_prints_variants_against_questions(course):
    variants = {
        "right/method/variant.toml": variant("np.sum(rows, axis=0)", "rows.sum(0)"),
        "wrong/largest/variant.toml": variant(
            "np.min", "np.max", loses=["test_centre"], says=["centre"], only=["centre"]
        ),
    }
    write_files(course.suite, variants)
    done = course.run("verify", "toy", "--jobs", "1")
    assert done.returncode == 0, done.stdout
    assert [line.split()[:5] for line in done.stdout.splitlines()[1:6]] == [
        ["submission", "mean", "centre", "area", "total"],
        ["solution", "4", "3", "2", "9"],
        ["stencil", "0", "0", "0", "0"],
        ["right/method", "4", "3", "2", "9"],
        ["wrong/largest", "-", "0", "-", "0"],
    ]


def test_variants_that_do_not_score_as_stated_are_surprises(course):
    variants = {
        "right/is_wrong": variant("np.min", "np.max", only=["centre"]),
        "wrong/is_right": variant("keepdims=True", "keepdims=False", loses=["test_centre"], only=["centre"]),
        "wrong/loses_more": variant("/ len(rows)", "", loses=["test_mean"], only=["mean"]),
        "wrong/says_less": variant("np.min", "np.max", loses=["test_centre"], says=["largest"], only=["centre"]),
    }
    write_files(course.suite, {f"{name}/variant.toml": text for name, text in variants.items()})
    surprises = {name: trial.surprises for name, trial in trials_of(course, *variants).items()}
    assert surprises["right/is_wrong"][0].startswith("loses test_centre (wrong)")
    assert surprises["wrong/is_right"] == [
        "should lose test_centre, and does not",
        "is wrong, but still has full marks",
    ]
    assert surprises["wrong/loses_more"][0].startswith("loses test_mean_of_others")
    assert surprises["wrong/says_less"][0].startswith("should first say 'largest'")


def test_points_that_do_not_add_up_and_tests_that_the_stencil_passes(course):
    free = "@weight(1)\ndef test_free():\n    pass\n\ndef test_unweighted():\n    pass\n"
    course.add_tests({"hidden/test_area.py": free})
    done = course.run("verify", "toy", "--jobs", "1")
    assert done.returncode == 1
    assert "SURPRISE: the tests of area add up to 3 points, and the rubric says 2" in done.stdout
    assert "SURPRISE: earns points from test_free with no work done" in done.stdout
    assert "warning: passes test_unweighted" in done.stdout


def test_thin_margins_are_warned_of_on_both_sides(course):
    tests = """
        @weight(2)
        def test_area(student, grade):
            grade.at_least(student.shapes.area(3, 4), full=11.99, fixed=True)
    """
    course.add_tests({"public/test_area.py": tests})
    edit = variant("float(height)", "float(height) - 0.02", loses=["test_area"], only=["area"]) + 'file = "shapes.py"'
    write_files(course.suite, {"wrong/barely/variant.toml": edit})
    for trial in trials_of(course, "solution", "barely").values():
        assert trial.surprises == []
        assert [warning.partition(":")[0] for warning in trial.warnings] == ["thin margin in test_area"]


def test_right_work_near_a_limit_is_warned_of(course):
    slow = "(keep := np.ones(120 * 2**17), __import__('time').sleep(0.6), rows)[2]"
    write_files(
        course.suite, {"right/heavy/variant.toml": variant("return rows -", f"return {slow} -", only=["centre"])}
    )
    trial = trials_of(course, "heavy")["right/heavy"]
    assert trial.surprises == []
    assert [warning.rpartition(" of its ")[2] for warning in trial.warnings] == ["time limit", "200 MB"]


def test_an_unknown_variant_is_refused(course):
    with pytest.raises(UsageError, match="no variant 'typo'"):
        trials_of(course, "typo")


@pytest.mark.parametrize(
    ("rule", "test", "words"),
    [
        ('forbid = ["numpy.linalg.lstqs"]', "", "names 'numpy.linalg.lstqs'"),
        ('require = ["numpy.sum", "sklern"]', "", "names 'sklern'"),
        (
            "",
            "@leaderboard('best')\ndef test_b(student, set_leaderboard_value=None): student.shapes.area(1, 'x')",
            "best",
        ),
        ("", "@leaderboard('best')\ndef test_b(student, set_leaderboard_value=None): pass", "Its value is None"),
        (
            "",
            "def test_b(student): student.shapes.area(1, 1), student.shapes.area(np.random.rand(), 1)",
            "other inputs",
        ),
    ],
)
def test_a_suite_that_cannot_work_is_a_surprise(course, rule, test, words):
    sound = 'forbid = ["sorted", "email.mime.text", "numpy.ndarray.mean", "shapes.area"]'
    course.configure(f'[[rules]]\nname = "r"\nquestions = ["mean"]\npenalty = 1\n{rule or sound}')
    course.add_tests({"hidden/test_area.py": test})
    (surprise,) = trials_of(course, "solution")["solution"].surprises
    assert words in surprise
