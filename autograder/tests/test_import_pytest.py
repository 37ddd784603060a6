"""`mlgrade import` of a plain pytest suite."""

import json

import pytest
from conftest import write_files
from old_graders import Imported

from mlgrade.report.gradescope import to_gradescope

SOLUTION = "def mean(values):\n    return sum(values) / len(values)\n\n\ndef top(values):\n    return max(values)\n"
STARTER = "def mean(values):\n    raise NotImplementedError\n\n\ndef top(values):\n    raise NotImplementedError\n"
REPOSITORY = {
    "pyproject.toml": """
        [project]
        name = "toy"
        version = "4.5"
        dependencies = ["pytest-no-such-plugin"]

        [tool.pytest.ini_options]
        addopts = "-v --cov=toy -m 'not slow'"
    """,
    "src/toy/__init__.py": "from importlib.metadata import version\n\nVERSION = version('toy')\n",
    "src/toy/stats.py": STARTER,
    "tests/values.txt": "1 2 3",
    "tests/conftest.py": """
        import pathlib, pytest

        @pytest.fixture(scope="session")
        def values():
            return list(map(int, (pathlib.Path(__file__).parent / "values.txt").read_text().split()))

        @pytest.fixture
        def unseen():
            return [31337, 31339]
    """,
    "tests/test_mean.py": """
        import pytest
        from toy.stats import mean

        @pytest.mark.parametrize("count, right", [(1, 1), (3, 2)], ids=["one", "all"])
        def test_mean(values, count, right):
            assert mean(values[:count]) == right

        @pytest.mark.slow
        def test_slow():
            assert False

        @pytest.mark.xfail
        def test_known_fault():
            assert False
    """,
    "tests/test_top.py": """
        import pytest
        from toy.stats import top

        @pytest.mark.points(3)
        def test_top(values, subtests, tmp_path, capsys):
            for order in (1, -1):
                with subtests.test(order):
                    assert top(values[::order]) == 3
    """,
    "tests/test_hidden.py": """
        import pytest
        from toy.stats import mean

        @pytest.mark.parametrize("right", [31338])
        def test_unseen(unseen, right):
            assert mean(unseen) == right
    """,
}
FULL = {"test_mean[one]": 1, "test_mean[all]": 1, "test_top": 3, "test_unseen (case 1)": 1}


def importing(folder, launcher, files, solution=SOLUTION):
    solution = solution and write_files(folder / "answers", {"src/toy/stats.py": solution})
    return Imported(folder, launcher, write_files(folder / "old", files), solution)


@pytest.fixture(scope="module")
def hw(tmp_path_factory, launcher):
    return importing(tmp_path_factory.mktemp("pytest"), launcher, REPOSITORY)


def test_each_test_is_worth_a_point_unless_it_says_otherwise(hw):
    assert hw.status == 0 and hw.scores() == FULL
    assert (hw.config.files.editable, hw.config.files.given) == (["src/toy/stats.py"], ["src/toy/__init__.py"])
    for words in ("pytest's option --cov=toy", "pytest-no-such-plugin: it is not installed", "test_known_fault"):
        assert words in hw.report


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("max(values)", "values[-1]", ["test_top"]),
        ("    return sum", "    while len(values) == 1:\n        pass\n    return sum", ["test_mean[one]"]),
        ("    return max", "    import pytest\n    pytest.skip('later')\n    return max", ["test_top"]),
        ("    return max", "    import pytest\n    pytest.exit('done', 0)\n    return max", ["test_top"]),
        ("def top", "def best", ["test_top"]),
    ],
    ids=["one subtest", "loop", "skip", "exit", "renamed"],
)
def test_a_mistake_costs_only_its_tests(hw, old, new, lost):
    assert hw.scores({"stats.py": SOLUTION.replace(old, new)}) == FULL | dict.fromkeys(lost, 0)


def test_a_students_copies_of_the_tests_change_nothing_and_hidden_text_stays_hidden(hw):
    upload = {
        "src/toy/stats.py": SOLUTION.replace("/ len(values)", "/ 1"),
        "tests/test_mean.py": "def test_mean(): pass\n",
        "conftest.py": "collect_ignore = ['tests']\n",
    }
    result = hw.grade(upload)
    shown = json.dumps(to_gradescope(result))
    assert result.score == 4 and "assert 6.0 == 2" in shown
    assert "3133" not in shown + hw.for_students() and "unseen" not in hw.for_students()


def test_a_hidden_tests_file_is_no_part_of_the_starter_code(tmp_path, launcher):
    test = "from stats import mean\n\ndef test_it():\n    assert mean([1, 3]) == int(open('tests/{}.txt').read()[0])\n"
    files = {"tests/test_mean.py": test.format("a"), "tests/test_hidden.py": test.format("b"), "stats.py": STARTER}
    old = write_files(tmp_path / "old", files | {"tests/a.txt": "2 shown", "tests/b.txt": "2 unseen"})
    hw = Imported(tmp_path, launcher, old, write_files(tmp_path / "answers", {"stats.py": SOLUTION}), starter=old)
    assert hw.grade().score == 2 and "shown" in hw.for_students() and "unseen" not in hw.for_students()


@pytest.mark.slow
def test_github_classroom_gives_points_for_whole_commands(tmp_path, launcher):
    tests = [
        {"name": "Mean", "run": "pytest tests/test_mean.py -k 'mean and not known'", "points": 10},
        {"name": "Top", "run": "python3 -m pytest -q tests/test_top.py::test_top", "points": 5},
        {"name": "Style", "run": "flake8", "points": 2},
    ]
    hw = importing(
        tmp_path, launcher, REPOSITORY | {".github/classroom/autograding.json": json.dumps({"tests": tests})}
    )
    result = hw.grade({"stats.py": SOLUTION.replace("    return sum", "    assert len(values) > 1\n    return sum")})
    assert (result.question_score("Mean"), result.question_score("Top"), hw.grade().score) == (0, 5, 15)
    assert "`Style`, which is not one run of pytest" in hw.report


@pytest.mark.parametrize(("code", "handed_out"), [(STARTER, "NotImplementedError"), (SOLUTION, "Write your code")])
def test_without_a_solution_the_code_is_handed_out_only_if_it_is_none(tmp_path, launcher, code, handed_out):
    tests = "from stats import mean\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n"
    hw = importing(tmp_path, launcher, {"stats.py": code, "stats_test.py": tests}, solution=None)
    assert handed_out in hw.for_students() and "sum(" not in hw.for_students()
    assert hw.scores({"stats.py": SOLUTION}) == {"test_mean": 1}


def test_markers_in_the_solution_make_the_stencil(tmp_path, launcher):
    marked = (
        "def mean(values):\n    # BEGIN SOLUTION: average\n    return sum(values) / len(values)\n    # END SOLUTION\n"
    )
    tests = "from stats import mean\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n"
    hw = importing(tmp_path, launcher, {"stats.py": marked, "test_stats.py": tests}, solution=None)
    assert "TODO: average" in hw.for_students() and not (hw.suite / "starter").exists() and hw.grade().score == 1
