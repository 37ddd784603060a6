"""`mlgrade import` of a gradescope-utils autograder."""

import json
import shutil

import pytest
from conftest import mlgrade, write_files
from old_graders import Imported, unzipped

from mlgrade.errors import UsageError
from mlgrade.files import read_tree
from mlgrade.judge.plan import Selection
from mlgrade.report.gradescope import to_gradescope
from mlgrade.result import Outcome

SOLUTION = """\
def mean(values):
    return sum(values) / len(values)


def spread(values):
    return max(values) - min(values)


def ask():
    return int(input("How many? "))


if __name__ == "__main__":
    print(mean([float(word) for word in input().split()]))
"""
STARTER = (
    "def mean(values):\n    pass\n\n\ndef spread(values):\n    raise NotImplementedError\n\n\ndef ask():\n    pass\n"
)
HEAD = """\
import io, json, subprocess, unittest
from unittest import mock
from gradescope_utils.autograder_utils.decorators import *
from gradescope_utils.autograder_utils.files import check_submitted_files
"""
RUNNER = """\
import unittest
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner

if __name__ == "__main__":
    suite = unittest.defaultTestLoader.discover("tests")
    with open("/autograder/results/results.json", "w") as file:
        JSONTestRunner(visibility="visible", stream=file, post_processor=print).run(suite)
    open("afterwards.txt", "w")
"""
TESTS = '''
import stats

# Worked out on paper.
SECRET_VALUES = [31337, 31339]


class TestStats(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with open("/autograder/source/data/values.json") as file:
            cls.values = json.load(file)

    @weight(2)
    @number("1.1")
    @tags("easy")
    def test_a(self):
        """mean"""
        print("Trying mean.")
        type(self).mean = stats.mean(self.values)
        self.assertEqual(self.mean, 2, "Divide by the count.")

    @weight(1)
    @visibility("after_published")
    def test_b(self):
        """hidden mean"""
        self.assertEqual((self.mean, stats.mean(SECRET_VALUES)), (2, 31338))

    @weight(3)
    def test_c(self):
        """spread"""
        for values in ([1, 5], [5, 1]):
            with self.subTest(values):
                self.assertEqual(stats.spread(values), 4)

    @partial_credit(2)
    def test_d(self, set_score=None):
        """bonus"""
        set_score(2.5 if isinstance(stats.spread([2, 1]), int) else 0.5)

    @weight(1)
    @hide_errors("Read a number.")
    def test_e(self):
        """input"""
        with mock.patch("sys.stdin", io.StringIO("4242\\n")):
            self.assertEqual(stats.ask(), 4242)

    @leaderboard("Mean", "asc")
    def test_f(self, set_leaderboard_value=None):
        with open("data/unseen.json") as file:
            set_leaderboard_value(stats.mean(json.load(file)))

    @unittest.skip("next year")
    @weight(9)
    def test_g(self):
        pass
'''
OTHER_TESTS = '''
class TestProgram(unittest.TestCase):
    @weight(1)
    def test_files(self):
        """files"""
        self.assertEqual(check_submitted_files(["stats.py", "notes.py"]), [])

    @weight(2)
    def test_program(self):
        """program"""
        done = subprocess.run("python3 /autograder/source/stats.py", shell=True, input=b"1 2", capture_output=True)
        self.assertEqual(done.stdout.split(), [b"1.5"])
'''
AUTOGRADER = {
    "setup.sh": "#!/bin/sh\napt-get install python3-pip\ntouch setup-ran\npip3 install -r source/requirements.txt\n",
    "requirements.txt": "gradescope-utils>=0.3\nnumpy==1.19.0\nno-such-package-at-all\n",
    "run_autograder": "#!/bin/bash\ncp submission/*.py source/\ncd /autograder/source\npython3 run_tests.py\n",
    "run_tests.py": RUNNER,
    "plot.R": "plot(1)\n",
    "stats.py": STARTER,
    "data/values.json": "[1, 2, 3]",
    "data/unseen.json": "[777001, 777003]",
    "solution/stats.py": SOLUTION,
    "solution/notes.py": "HOURS = 3\n",
    "tests/test_stats.py": HEAD + TESTS,
    "tests/test_program.py": HEAD + OTHER_TESTS,
}
FULL = {"files": 1, "program": 2, "mean": 2, "spread": 3, "bonus": 2.5, "hidden mean": 1, "input": 1}


def work(old="", new=""):
    assert old in SOLUTION
    return {"stats.py": SOLUTION.replace(old, new, 1), "notes.py": "HOURS = 1\n"}


def with_tests(body, files=(), head="import stats\n"):
    """A smaller autograder, whose one class of tests has this body."""
    tests = f"{HEAD}{head}\nclass Tests(unittest.TestCase):\n{body}"
    basics = {name: AUTOGRADER[name] for name in ("run_autograder", "stats.py", "solution/stats.py")}
    return basics | {"run_tests.py": RUNNER, "tests/test_all.py": tests} | dict(files)


MEAN = "    @weight(1)\n    def test_mean(self):\n        self.assertEqual(stats.mean([1, 3]), 2)\n"


@pytest.fixture(scope="module")
def hw(tmp_path_factory, launcher):
    folder = tmp_path_factory.mktemp("gradescope")
    write_files(folder / "old/wrapped", AUTOGRADER)
    shutil.make_archive(folder / "old", "zip", folder / "old")
    return Imported(folder, launcher, folder / "old.zip")


@pytest.fixture
def importing(tmp_path, launcher):
    return lambda files, **options: Imported(tmp_path, launcher, write_files(tmp_path / "old", files), **options)


def test_the_solution_gets_every_point_and_the_bonus(hw):
    result = hw.grade()
    assert hw.status == 0 and {check.title: check.score for check in result.checks} == FULL
    assert (result.score, result.max_score) == (12.5, 12)
    report = to_gradescope(result)
    assert report["leaderboard"] == [{"name": "Mean", "value": 777002, "order": "asc"}]
    (mean,) = (test for test in report["tests"] if test["name"] == "stats: mean")
    assert (mean["number"], mean["tags"], mean["output"]) == ("1.1", ["easy"], "Printed:\n  Trying mean.")


def test_the_old_tests_are_kept_byte_for_byte(hw):
    assert (hw.suite / "imported/hidden/tests/test_stats.py").read_text() == AUTOGRADER["tests/test_stats.py"]
    assert (hw.suite / "imported/public/tests/test_program.py").read_text() == AUTOGRADER["tests/test_program.py"]
    assert (hw.suite / "starter/stats.py").read_text() == STARTER


def test_what_is_not_carried_over_is_listed(hw):
    for words in [
        "setup.sh, line 3: touch setup-ran",
        "the version in numpy==1.19.0",
        "the requirement no-such-package-at-all: it is not installed",
        "plot.R: only Python",
        "post_processor",
        "run_tests.py, line 8: open(",
        "test_g: it is skipped (next year)",
        "no starter code for notes.py",
        "runs in the student's process",
    ]:
        assert words in hw.report
    assert "line 2" not in hw.report and not list(hw.folder.parent.rglob("setup-ran"))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("/ len(values)", "/ 2", {"mean": 0, "hidden mean": 0}),
        ("max(values) - min(values)", "float(values[1] - values[0])", {"spread": 0, "bonus": 0.5}),
        ("def ask():", "exit()\n\n\ndef ask():", {"program": 0}),
        ("def ask():", "import os\nos._exit(1)\n\n\ndef ask():", {"program": 0}),
        ("    return max", "    while len(values) == 2 and 5 in values:\n        pass\n    return max", {"spread": 0}),
        ("    return max", "    5 in values and __import__('os').abort()\n    return max", {"spread": 0}),
        ("    return max", "    5 in values and __import__('sys').exit()\n    return max", {"spread": 0}),
        ("    return max", "    5 in values and bytearray(2**40)\n    return max", {"spread": 0}),
    ],
    ids=["wrong", "one subtest", "exit", "crash on import", "loop", "crash", "sys.exit", "memory"],
)
def test_a_mistake_costs_only_its_tests(hw, old, new, changes):
    assert hw.scores(work(old, new)) == FULL | changes


def test_a_file_that_was_not_handed_in_is_missing(hw):
    assert hw.scores({"stats (1).py": SOLUTION}) == FULL | {"files": 0}


def test_a_test_that_is_picked_alone_still_finds_what_earlier_ones_left(hw):
    assert hw.scores(selection=Selection(names=["hidden/test_imported.py::test_b"])) == {"hidden mean": 1}


def test_feedback_has_public_messages_and_the_students_line_but_nothing_hidden(hw):
    result = hw.grade(work("/ len(values)", "/ 2") | {"notes.py": ""})
    shown = json.dumps(to_gradescope(result))
    assert "3.0 != 2 : Divide by the count." in shown and "3133" not in shown and "SECRET" not in shown
    checks = {check.title: check for check in hw.grade({"stats.py": STARTER}).checks}
    assert (checks["spread"].outcome, checks["spread"].location.line) == (Outcome.NOT_IMPLEMENTED, 6)
    assert checks["input"].problem == "Read a number."
    assert not any("outside its TODO" in note.text for note in result.notes)


def test_a_public_test_has_no_hidden_text_to_print(hw):
    snoop = "    print([open(name).read()[-3000:].count('3133') for name in __import__('glob').glob('[td]*/*.*')])\n"
    checks = {check.title: check for check in hw.grade(work("    return sum", f"{snoop}    return sum")).checks}
    assert checks["mean"].output.endswith("[0, 0, 0]") and not checks["hidden mean"].output


def test_the_other_commands_work_and_students_get_nothing_hidden(hw, tmp_path):
    for command in (
        ["verify", "hw", "--jobs", "1"],
        ["package", "hw"],
        ["rehearse", "hw", "--no-setup", "--cpus", "2"],
    ):
        done = hw.run(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    student = unzipped(hw.folder / "dist/hw-student.zip", tmp_path) / "hw"
    text = b"".join(content for name, content in read_tree(student).items() if not name.endswith(".whl"))
    for secret in (b"31337", b"Worked out", b"test_b", b"4242\\n", b"777001", b"max(values)"):
        assert secret not in text
    checked = mlgrade("check", cwd=write_files(student, work()))
    assert checked.returncode == 0 and "7.5/7" in checked.stdout, checked.stdout


@pytest.mark.slow
def test_mutants_show_what_the_old_tests_miss(importing):
    program = OTHER_TESTS.partition("    @weight(2)")[2]
    hw = importing(
        with_tests(MEAN, {"tests/test_program.py": f"{HEAD}class P(unittest.TestCase):\n    @weight(2){program}"})
    )
    done = hw.run("verify", "hw", "--mutants", "--jobs", "1", "mean", "spread")
    assert "in spread" in done.stdout and "in mean" not in done.stdout and "lose points" in done.stdout


def test_a_test_can_be_moved_over_while_a_rule_holds_for_the_rest(importing):
    spread = "    @weight(2)\n    def test_spread(self):\n        self.assertEqual(stats.spread([1, 3]), 2)\n"
    hw = importing(with_tests(MEAN + spread))
    native = "def test_mean(student):\n    assert student.stats.mean([2, 4, 9]) == 5\n"
    hw.edit(
        "public/test_imported.py",
        '@imported("test_all::Tests::test_mean", order=1)\ndef test_mean():\n    """test_mean"""\n',
        native,
    )
    rule = '[[rules]]\nname = "own"\npenalty = 0.5\nquestions = ["Tests"]\nforbid = ["numpy.ptp"]\n\n[hand_in]'
    hw.edit("assignment.toml", "[hand_in]", rule)
    assert hw.scores(work("/ len(values)", "/ 2")) == {"test_mean": 0, "test_spread": 2}
    assert (
        hw.grade(work("    return max(values) - min(values)", "    import numpy\n    return numpy.ptp(values)")).score
        == 2.5
    )


def test_a_class_that_cannot_be_set_up_costs_its_time_once(importing):
    setup = "    @classmethod\n    def setUpClass(cls):\n        stats.spread([0])\n"
    other = f"{HEAD}import stats\nclass Other(unittest.TestCase):\n{MEAN.replace('test_mean', 'test_other')}"
    hw = importing(with_tests(setup + MEAN + MEAN.replace("test_mean", "test_again"), {"tests/test_other.py": other}))
    result = hw.grade(work("    return max", "    while True:\n        pass\n    return max"))
    assert [(check.outcome, check.time_share > 0.9) for check in result.checks[:2]] == [(Outcome.TOO_SLOW, True)] * 2
    assert result.score == 1 and result.checks[1].seconds < result.checks[0].seconds


@pytest.mark.parametrize(
    ("head", "files"),
    [
        ("import stats\nfrom solution.stats import mean as right\n", {}),
        (
            "import stats\nfrom oracle import mean as right\n",
            {"oracle.py": "mean = 0\ndef mean(v):\n    return v[0] + 1\n"},
        ),
        ("import stats\ndef right(values):\n    return sum(values) / len(values)\n", {}),
    ],
    ids=["the solution", "another version", "its lines"],
)
def test_a_visible_test_that_holds_a_solution_is_not_handed_out(importing, head, files):
    hw = importing(with_tests(MEAN.replace(", 2)", ", right([1, 3]))"), files, head))
    (check,) = hw.grade(work("/ len(values)", "/ 4")).checks
    assert (check.public, check.visibility) == (False, "visible") and "1.0 != 2" in check.problem
    assert hw.grade().score == 1 and "right" not in hw.for_students() and "cannot run it" in hw.report


def test_a_solution_left_among_the_tests_is_no_starter_code(importing):
    hw = importing(with_tests(MEAN, {"stats.py": SOLUTION.replace("/ len(values)", "* len(values) ** -1")}))
    assert "sum(values)" not in hw.for_students() and "passes every test" in hw.report


def test_without_a_solution_the_scripts_name_the_files(importing):
    script = "cd /autograder/source\ncp ../submission/stats.py src/\nexport LEVEL=3\npython3 run_tests.py\n"
    level = "        self.assertEqual(os.environ['LEVEL'], '3')\n"
    files = {"run_autograder": script, "stats.py": None, "solution/stats.py": None}
    hw = importing(with_tests(MEAN + level, files, "import os\nfrom src import stats\nfrom src.stats import spread\n"))
    assert hw.config.files.editable == ["stats.py"] and "There is no solution" in hw.report
    assert hw.grade(work()).score == 1 and hw.grade(work("/ len", "* len")).score == 0


def test_a_checkpoint_is_handed_in_and_a_test_may_need_what_another_file_left(importing):
    first = "    @weight(1)\n    def test_first(self):\n        stats.seen = open('models/weights.txt').read()\n"
    second = (
        "    @weight(2)\n    @visibility('hidden')\n    def test_second(self):\n        assert stats.seen == '0.5'\n"
    )
    files = {
        "run_autograder": "cd source\ncp ../submission/stats.py .\ncp ../submission/weights.txt models/\n"
        "python run_tests.py",
        "solution/weights.txt": "0.5",
        "tests/test_later.py": f"{HEAD}import stats\nclass Later(unittest.TestCase):\n{second}",
    }
    hw = importing(with_tests(first, files))
    assert hw.status == 0 and "0.5" not in hw.for_students()
    assert [hw.grade({"stats.py": "", "weights.txt": text}).score for text in ("0.5", "1", None)] == [3, 1, 0]


def test_a_test_that_the_solution_fails_is_reported(importing):
    hw = importing(with_tests(MEAN.replace(", 2)", ", 7)")))
    assert hw.status == 1 and "test_all::Tests::test_mean: The result is wrong. 2.0 != 7" in hw.report


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            with_tests(MEAN, head="import stats, no_such_library\n"),
            "import no_such_library, which is neither installed",
        ),
        (with_tests(MEAN, head="def broken(\n"), "cannot be loaded .at test_all.py:5"),
        (with_tests(MEAN.replace("(1)", "(-1)")), "its weight -1.0 is not a number of points"),
        (with_tests(MEAN.replace("stats.mean([1, 3])", "2")), "full marks for an empty stats.py"),
        (
            with_tests(MEAN, {"stats.py": None, "a.py": "x = 1", "solution/a.py": "x = 1"}, "import a, stats\n"),
            "Cannot tell whether students write a.py",
        ),
        ({"run_autograder": "Rscript grade.R\n", "grade.R": ""}, "Found no tests to import.*Rscript grade.R"),
    ],
)
def test_a_failed_import_says_why_and_writes_nothing(importing, tmp_path, files, words):
    with pytest.raises(UsageError, match=words):
        importing(files)
    assert not list((tmp_path / "course").iterdir())


def test_nothing_is_overwritten(hw):
    before = read_tree(hw.folder)
    done = hw.run("import", "hw", hw.folder.parent / "old.zip")
    assert done.returncode == 2 and "exists already" in done.stderr and read_tree(hw.folder) == before
