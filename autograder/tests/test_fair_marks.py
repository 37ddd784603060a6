"""One mistake costs once and in proportion, and a hint needs evidence."""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import failure_of, write_files
from rich.console import Console
from test_verify import trials_of, variant

from mlgrade import Slip, assert_close, training_hint
from mlgrade.judge.grade import Grade
from mlgrade.judge.old_numpy import old_numpy_hint
from mlgrade.report.checklist import show_checklist
from mlgrade.report.text import check_lines

SLIPPING = """
    def check(student, grade, rows):
        with grade.allowing_slips(keeps=0.75):
            assert_close(student.stats.mean(rows), rows.mean(0), "the mean", mistakes={"It is the sum.": rows.sum(0)})

    @weight(2)
    def test_NAME(student, grade):
        check(student, grade, ROWS + 31337)
"""


@pytest.fixture
def slipping(course):
    course.add_tests({f"{kind}/test_mean.py": SLIPPING.replace("NAME", kind) for kind in ("public", "hidden")})
    return course


def test_a_slip_costs_its_share_once_and_an_unknown_mistake_costs_all(slipping):
    public, hidden = slipping.grade(slipping.upload(mean="return rows.sum(0)")).checks_of("mean")
    assert (public.score, public.outcome, public.hint) == (1.5, "partial", "It is the sum.")
    assert "Got 94" in public.problem
    assert (hidden.score, hidden.outcome) == (2, "passed")
    assert slipping.grade(slipping.upload(mean="return rows.sum(0) ** 2 % 7")).question_score("mean") == 0


def test_a_slip_that_only_a_hidden_test_sees_is_charged_there_without_its_values(course):
    course.add_tests({"hidden/test_mean.py": SLIPPING})
    upload = course.upload(mean="return rows.sum(0) if rows.max() > 100 else rows.mean(0)")
    hidden = course.grade(upload).checks_of("mean")[1]
    assert (hidden.score, hidden.hint) == (1.5, "It is the sum.")
    assert "Got" in hidden.staff_note and "Got" not in " ".join(check_lines(hidden))


def test_different_slips_each_take_their_share_and_are_all_told():
    grade = Grade({}, derive=False, recording=False)
    for problem in ("One.", "Two.", "One."):
        grade.slip(problem)
    grade.partial(0.8, "Three.")
    assert (grade.fraction, grade.problem) == (0.2, "One. Two. Three.")


def test_a_result_that_two_mistakes_give_gets_the_hint_of_neither():
    failure = failure_of(assert_close, 7, 5, mistakes={"This.": 7, "That.": 7, "Other.": 8}, hint="Look again.")
    assert failure.hint == "Look again." and not isinstance(failure, Slip)
    assert not isinstance(failure_of(assert_close, np.zeros(3), [1, 2, 3]), Slip)


def test_verify_finds_mistakes_that_no_input_tells_apart(course):
    test = """
        @weight(2)
        def test_area(student):
            for w, h in ((2, 2), (1, 3)):
                mistakes = {"Adds.": w + h, "Swaps.": h * w, "Zero.": 0, "Nothing.": 0}
                assert_close(student.shapes.area(w, h), w * h, mistakes=mistakes)
    """
    course.add_tests({"public/test_area.py": test})
    assert [text.partition("mistake ")[2] for text in trials_of(course, "solution")["solution"].surprises] == [
        f"{pair}. Choose inputs on which they differ."
        for pair in ("'Swaps.' from the right answer", "'Zero.' from 'Nothing.'", "'Nothing.' from 'Zero.'")
    ]


def test_a_variant_states_its_points_and_what_must_not_be_said(slipping):
    def summed(**keys):
        return variant(" / len(rows)", "", loses=["test_public"], only=["mean"], **keys)

    variants = {
        "fair": summed(points=[3, 3.5], never_says=["transposed"]),
        "harsh": summed(points=[3.75, 4], never_says=["the sum"]),
        "elsewhere": summed(requires=["a_package_that_is_not_here"]),
    }
    write_files(slipping.suite, {f"wrong/{name}/variant.toml": text for name, text in variants.items()})
    assert {name: trial.surprises for name, trial in trials_of(slipping, *variants).items()} == {
        "wrong/fair": [],
        "wrong/harsh": ["should keep 3.75 to 4 points, not 3.5", "should never say 'the sum', and does"],
    }


def test_a_rule_may_forbid_a_package_that_is_not_installed_but_not_misspell_one_that_is(course):
    names = '["absent_package.grad", "numpy.linalg.sdv"]'
    course.configure(f'[[rules]]\nname = "r"\nquestions = ["mean"]\nforbid = {names}\nif_installed = true\npenalty = 1')
    (surprise,) = trials_of(course, "solution")["solution"].surprises
    assert "numpy.linalg.sdv" in surprise


def test_check_says_what_blocks_a_test(course):
    test = '@weight(2)\n@needs("test_mean")\ndef test_area(student):\n    """area multiplies."""'
    course.add_tests({"public/test_area.py": test})
    console = Console(record=True, width=200, markup=False)
    show_checklist(console, course.grade(course.upload(mean="return rows[0]")))
    shown = " ".join(console.export_text().split())
    assert 'area multiplies Not run: fix "mean averages the rows" first.' in shown
    assert "area blocked 0/2" in shown


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("float(a[:1])", ".item()"),
        ("'%d' % a[:1]", ".item()"),
        ("a[0] = a[:1]", ".item()"),
        ("np.int", "Use int."),
        ("np.float_", "np.float64"),
        ("np.product", "np.prod."),
        ("from numpy import NaN", "np.nan"),
        ("a.ptp()", "np.ptp(x)"),
        ("np.array([1], copy=False)", "np.asarray"),
        ("np.uint8(3) + 256", "astype"),
        ("np.array([[1], [1, 2]])", ""),
        ("np.zeroes", ""),
        ("a.product()", ""),
    ],
)
def test_code_that_numpy_2_broke_is_told_so(code, words):
    with pytest.raises((AttributeError, ImportError, OverflowError, TypeError, ValueError)) as raised:
        exec(code, {"np": np, "a": np.zeros(3)})
    hint = old_numpy_hint(f"{raised.typename}: {raised.value}")
    assert (words in hint and "NumPy 2" in hint) if words else not hint


def test_the_numpy_hint_reaches_the_student(course):
    assert "NumPy 2" in course.grade(course.upload(mean="return np.product(rows)")).checks[0].hint


TRAININGS = """
import json, torch
from torch import nn, optim
from torch.nn.functional import cross_entropy, dropout, log_softmax
from mlgrade.worker.training import observe_training

class Net(nn.Module):
    def __init__(self, drops):
        super().__init__()
        self.first, self.last, self.drops = nn.Linear(3, 8), nn.Linear(8, 2), drops

    def forward(self, x):
        return self.last(dropout(self.first(x).relu(), 0.1, self.training or self.drops))

def train(make="[optim.Adam(model.parameters(), 0.05)]", each_batch="", output="model(x)", drops=False):
    torch.manual_seed(0)
    model, x, test = Net(drops), torch.randn(20, 3), torch.randn(20, 3)
    names = globals() | locals()
    with observe_training(model, test) as run:
        names["optimizers"] = eval(make, names)
        for _ in range(12):
            model.zero_grad()
            cross_entropy(eval(output, names), (x[:, 0] > 0).long()).backward()
            exec(each_batch, names)
            for optimizer in names["optimizers"]: optimizer.step()
        with torch.no_grad(): model.eval()(test)
    return run

print(json.dumps([train(**options) for options in json.loads(input())]))
"""


def test_classic_training_mistakes_are_named_and_sound_habits_are_not():
    cases = [
        ({}, ""),
        ({"output": "log_softmax(model(x), 1)"}, ""),
        ({"make": "[optim.Adam(layer.parameters(), 0.05) for layer in model.children()]"}, ""),
        ({"make": "[model.first.requires_grad_(False), optim.Adam(model.last.parameters(), 0.05)][1:]"}, ""),
        ({"each_batch": "optimizers = [optim.SGD(model.parameters(), 0.5)]"}, ""),
        ({"each_batch": "nn.utils.clip_grad_norm_(model.parameters(), 0.1); model(test)"}, ""),
        ({"make": "[]", "each_batch": "for p in model.parameters(): p.data -= 0.5 * p.grad"}, ""),
        ({"output": "model(x).softmax(1).view(20, 2)"}, "A softmax comes before"),
        ({"make": "[optim.Adam(model.last.parameters(), 0.05)]"}, "The optimizer holds only some"),
        ({"each_batch": "optimizers = [optim.Adam(model.parameters(), 0.05)]"}, "The optimizer is made anew"),
        ({"output": "model(torch.cat([x[:10], test[10:]]))"}, "The model learns from the test set"),
        ({"drops": True}, "The output is random in evaluation"),
    ]  # fmt: skip
    given = json.dumps([options for options, _ in cases])
    runs = subprocess.run([sys.executable, "-c", TRAININGS], input=given, stdout=subprocess.PIPE, text=True, check=True)
    for run, (options, words) in zip(json.loads(runs.stdout), cases, strict=True):
        assert training_hint(run).startswith(words) if words else not training_hint(run), options
        grade = Grade({}, derive=False, recording=False)
        if "test set" in words:
            assert failure_of(grade.check_training, run).hint.startswith(words)
        else:
            grade.check_training(run)
            assert grade.fraction == (0.5 if words else 1), options
