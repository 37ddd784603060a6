"""Each hint about an array or a training run appears with its evidence, and not without."""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import failure_of

from mlgrade import (
    accuracy,
    as_array,
    as_number,
    as_tuple,
    assert_close,
    assert_never_falls,
    column_signs,
    training_hint,
)
from mlgrade import mean_squared_error as mse
from mlgrade.report.text import check_lines

pytestmark = pytest.mark.filterwarnings("error")

SQUARE, OBLONG, VECTOR = (np.random.default_rng(0).normal(size=shape) for shape in ((5, 5), (6, 4), 8))
LABELS = np.array([3, 0, 2, 2, 1, 4])


def hint_for(actual, expected, **options):
    return failure_of(assert_close, actual, expected, **options).hint


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (OBLONG.astype("float32"), OBLONG),
        (OBLONG.tolist(), OBLONG),
        (LABELS.astype(float), LABELS),
        (np.float32(0.1), 0.1),
        (["cat", "dog"], np.array(["cat", "dog"])),
        ([], []),
    ],
)
def test_right_values_pass_in_any_container_and_one_more_does_not(actual, expected):
    assert_close(actual, expected)
    assert "wrong shape" in failure_of(assert_close, [actual, actual], expected).problem


@pytest.mark.parametrize(
    ("got", "wanted", "hint"),
    [
        ((4, 6), (6, 4), "It looks transposed."),
        ((3, 9), (None, 3), "It looks transposed."),
        ((6,), (6, 1), "An axis of length 1 is missing."),
        ((6, 1), (6,), "An axis of length 1 is extra, or in the wrong place."),
        ((2, 4, 3), (2, 3, 4), "The axes are in another order."),
        ((5, 4), (6, 4), "One size is off by one."),
        ((24,), (6, 4), "It has the right number of values; check the reshape."),
        ((9, 7), (6, 4), ""),
        ((5, 3), (6, 4), ""),
        ((9, 7), (None, 3), ""),
        ((5,), (), ""),
    ],
)
def test_a_wrong_shape(got, wanted, hint):
    failure = failure_of(as_array, np.ones(got), wanted, "the output")
    assert (failure.problem, failure.hint) == ("The output has the wrong shape.", hint)
    assert failure.detail == f"Got {got}, expected {wanted}.".replace("None", "any")


@pytest.mark.parametrize(
    ("value", "kinds", "words"),
    [
        (VECTOR, "iu", "does not consist of whole numbers. Got float64 array"),
        (VECTOR + 0.01j, "biuf", "does not consist of real numbers. Got complex128 array"),
        ("0.5", "biuf", "does not consist of real numbers. Got '0.5'"),
        ([1, None], "biuf", "does not consist of real numbers"),
        (LABELS, "US", "does not consist of text. Got int64 array"),
        ([[1, 2], [3]], "biuf", "has rows of different lengths"),
    ],
)
def test_a_wrong_dtype(value, kinds, words):
    failure = failure_of(as_array, value, kinds=kinds)
    assert words in str(failure)
    assert failure.hint == ""


def test_none_suggests_a_missing_return():
    assert failure_of(as_number, None).hint == "Is a `return` missing?"


def test_the_worst_element_is_shown_where_a_hidden_test_can_withhold_it():
    failure = failure_of(assert_close, [[1, 2.5], [7, 4]], [[1, 2], [3, 4]], "the mean")
    assert (failure.problem, failure.hint) == ("The mean is wrong.", "")
    assert failure.detail == "Got 7, expected 3 at [1, 0]; 2 of 4 values differ."


def test_the_worst_element_is_one_that_is_wrong():
    assert "at [1]; 1 of 2" in failure_of(assert_close, [1e6 + 50, 2], [1e6 + 0.5, 1]).detail
    assert "Got 250, expected 10 at [1]" in failure_of(assert_close, np.uint8([0, 250]), np.uint8([9, 10])).detail
    assert "Got 'cow', expected 'dog' at [1]" in failure_of(assert_close, ["cat", "cow"], ["cat", "dog"]).detail


CAUSES = [
    (SQUARE.T, SQUARE, "It looks transposed."),
    (OBLONG * 32, OBLONG, "It is too large by a constant factor: the batch size."),
    (OBLONG / 32, OBLONG, "It is too small by a constant factor: the batch size."),
    (96.5, 0.965, "It is too large by a constant factor: 100, as for a percentage."),
    (0.965, 96.5, "It is too small by a constant factor: 100, as for a percentage."),
    (OBLONG * 2.5, OBLONG, "It is off by a constant factor of 2.5."),
    (-OBLONG, OBLONG, "The sign is flipped."),
    (-0.7, 0.7, "The sign is flipped."),
    (OBLONG[[2, 0, 1, 5, 4, 3]], OBLONG, "The right rows are there, in another order."),
    (OBLONG[:, ::-1], OBLONG, "The right columns are there, in another order."),
    (np.sort(VECTOR), VECTOR, "The right values are there, in another order."),
    (OBLONG.T.reshape(6, 4), OBLONG, "The right values are there, in other places; check each reshape and transpose."),
    (LABELS + 1, LABELS, "It is off by one."),
    (np.r_[0, VECTOR[:-1]], VECTOR, "The values are off by one position."),
    (np.r_[VECTOR[1:], 0], VECTOR, "The values are off by one position."),
    (0 * OBLONG, OBLONG, "It is all zeros."),
]


@pytest.mark.parametrize(("actual", "expected", "hint"), CAUSES)
def test_a_cause_is_named_when_it_explains_every_value(actual, expected, hint):
    options = {"factors": {"the batch size": 32}, "hint": "Fallback."}
    assert hint_for(actual, expected, **options) == hint
    spoilt = np.array(actual, float)
    spoilt.flat[spoilt.size // 2] += 0.37
    assert hint_for(spoilt, expected, **options) == "Fallback."


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        pytest.param(0.9, 0.3, {}, id="one value fits any factor"),
        pytest.param([0, 5, 5], [0, 2, 2], {}, id="so does one value beside zeros"),
        pytest.param(1.25, 0.25, {}, id="a real number is not off by one"),
        pytest.param(24, 25, {}, id="one count is off by one by chance"),
        pytest.param(0, 0.25, {}, id="one zero is not all zeros"),
        pytest.param(1e-9 * VECTOR**2, VECTOR, {}, id="tiny values are no multiple"),
        pytest.param(1e-4, 0.05, {"atol": 1e-3}, id="nor a percentage"),
        pytest.param([1, 2, 2, 2, 2], [1, 2, 2, 2, 3], {}, id="a wrong last entry"),
        pytest.param([2, 2, 2, 2, 2], [2, 2, 2, 2, 3], {}, id="one wrong entry is no shift"),
        pytest.param([1e308, 1e308, -1e308], [0, 2, 3], {}, id="overflow"),
        pytest.param(["dog", "cat"], ["cat", "dog"], {}, id="text"),
    ],
)
def test_a_coincidence_is_no_cause(actual, expected, options):
    assert hint_for(actual, expected, **options) == ""


@pytest.mark.parametrize("shape", [(), (2,), (7,), (4, 4), (3, 5), (2, 3, 3)])
def test_unrelated_values_get_no_hint(shape):
    pairs = np.random.default_rng(1).normal(size=(100, 2, *shape))
    assert {hint_for(*pair, factors={"the batch size": 4}) for pair in pairs} == {""}


def test_the_suites_own_mistakes_come_first_and_need_evidence_too():
    mistakes = {"This climbs the gradient.": -VECTOR, "Of another shape.": OBLONG}
    assert hint_for(-VECTOR, VECTOR, mistakes=mistakes) == "This climbs the gradient."
    assert hint_for(VECTOR**2, VECTOR, mistakes=mistakes) == ""


@pytest.mark.parametrize(
    ("value", "what", "detail"),
    [
        ([3, 2, np.nan, np.nan], "the list of epoch losses", "Got nan from [2] on."),
        ([3, np.inf, np.nan], "the curve", "Got inf from [1] on."),
        ([3, np.nan, 1], "the list of epoch losses", "Got nan at [1]."),
        ([[1, 2], [-np.inf, 4]], "the curve", "Got -inf at [1, 0]."),
        (np.nan, "the loss", "Got nan."),
    ],
)
def test_nan_is_located(value, what, detail):
    failure = failure_of(assert_close, value, np.ones_like(value), what)
    assert failure.problem.endswith("has NaN or infinity.")
    assert failure.detail == detail


def test_steps_count_from_one_everywhere():
    curve = [1, 2, np.nan, np.nan]
    assert "from step 3" in failure_of(assert_never_falls, np.c_[curve]).detail
    assert "from step 3" in training_hint({"losses": curve})


def test_metrics_are_computed_without_broadcasting():
    assert (accuracy([3, 0, 2, 0, 0, 0], LABELS), mse(LABELS + 2, LABELS)) == (0.5, 4)
    assert mse(np.uint8([0]), np.uint8([20])) == 400
    for metric in (accuracy, mse):
        assert "axis of length 1" in failure_of(metric, LABELS[:, None], LABELS).hint


STEPS = np.arange(200)
FALLING = 0.3 + 2 * np.exp(-STEPS / 30)
HEALTHY = {"losses": FALLING, "steps": 200, "backward_passes": 200, "parameters_changed": True}


@pytest.mark.parametrize(
    ("changes", "predicted", "words"),
    [
        ({"losses": [2.31, 2.3, 2.3, 2.29]}, LABELS, "The loss is flat, from 2.31 to 2.29"),
        ({"losses": [2, 4, 30, 900, 1e5, 1e7]}, LABELS, "The loss is diverging, from 4 to 1e+05"),
        ({"losses": [2, 4, 8, 16]}, LABELS, "The loss is diverging"),
        ({"losses": 1.5**STEPS}, LABELS, "The loss is diverging"),
        ({"losses": 1 + STEPS / 50}, LABELS, "The loss is diverging"),
        ({"losses": np.r_[FALLING, 2.0 ** STEPS[:30]]}, LABELS, "The loss is diverging"),
        ({"losses": [2, 90, np.inf, np.nan]}, 0 * LABELS, "NaN or infinite from step 3; the learning rate"),
        ({"losses": [np.nan] * 5}, LABELS, "NaN or infinite from step 1; look for a division"),
        ({"losses": [2, np.nan, 1, 0.5]}, LABELS, "NaN or infinite at step 2; look for a division"),
        ({"parameters_changed": False}, 0 * LABELS, "The parameters were never updated."),
        ({"parameters_changed": np.False_, "gradients_accumulate": True}, None, "The parameters were never updated."),
        ({"parameters_changed": False, "steps": 0}, LABELS, "The optimizer never took a step"),
        ({"parameters_changed": False, "backward_passes": 0}, LABELS, "No gradients were computed"),
        ({"gradients_accumulate": True, "losses": 1.5**STEPS}, LABELS, "Gradients are accumulating"),
        ({"losses": [2.3] * 9}, 0 * LABELS, "One class is always predicted"),
        ({}, ["cat"] * 3, "One class is always predicted"),
        ({}, [5.88, 5.88 + 1e-7, 5.88], "One value is always predicted"),
        ({}, np.tile(VECTOR, (3, 1)), "One value is always predicted"),
    ],
)
def test_what_went_wrong_in_training_is_named(changes, predicted, words):
    assert words in training_hint(HEALTHY | changes, predicted)


@pytest.mark.parametrize(
    ("run", "predicted"),
    [
        pytest.param(HEALTHY, LABELS, id="healthy"),
        pytest.param({}, None, id="nothing observed"),
        pytest.param(HEALTHY | {"steps": 0, "backward_passes": 0}, LABELS, id="updates without an optimizer"),
        pytest.param({"losses": [2, 2]}, None, id="too short to be flat"),
        pytest.param({"losses": [2, 9]}, None, id="too short to diverge"),
        pytest.param({"losses": np.r_[9, 3, np.ones(2000)]}, None, id="converges at once"),
        pytest.param({"losses": np.r_[FALLING, FALLING[::-1]]}, None, id="falls and comes back"),
        pytest.param({"losses": np.r_[FALLING, 9]}, None, id="one hard last batch"),
        pytest.param({"losses": -FALLING[::-1]}, None, id="falls below zero"),
        pytest.param(HEALTHY, [4], id="one prediction"),
        pytest.param(HEALTHY, [4, 4, 4, 1], id="two classes"),
        pytest.param(HEALTHY, [np.nan] * 3, id="NaN is no value"),
        pytest.param(HEALTHY, [1e-9, 3e-9], id="small values"),
    ],
)
def test_no_training_hint_without_evidence(run, predicted):
    assert training_hint(run, predicted) == ""


def hints_for_batches(trend, batch_size):
    """Of 200 runs whose batch losses are mean squared errors around `trend`."""
    noise = np.random.default_rng(2).chisquare(batch_size, (200, len(trend))) / batch_size
    return [training_hint({"losses": losses}) for losses in trend * noise]


@pytest.mark.parametrize("batch_size", [1, 8, 64])
def test_noisy_batches_are_not_mistaken_for_a_trend(batch_size):
    assert set(hints_for_batches(FALLING, batch_size)) == {""}
    assert not any("diverging" in hint for hint in hints_for_batches(np.ones(200), batch_size))


def test_a_trend_is_seen_through_noisy_batches():
    assert np.mean(["is flat" in hint for hint in hints_for_batches(np.ones(200), 64)]) > 0.9
    assert all("diverging" in hint for hint in hints_for_batches(1.02**STEPS, 64))


LOOPS = """
import json, torch
from mlgrade.worker.training import observe_training

def train(rate=0.1, clear="before", backward=True, step=True):
    torch.manual_seed(0)
    model, x = torch.nn.Linear(3, 1), torch.randn(20, 3)
    optimizer = torch.optim.SGD(model.parameters(), rate)
    with observe_training() as run:
        for _ in range(12):
            if clear == "before": optimizer.zero_grad()
            loss = (model(x) - x[:, :1] - 2).square().mean()
            if backward: loss.backward()
            if step: optimizer.step()
            if clear == "after": optimizer.zero_grad(set_to_none=False)
    return run

print(json.dumps([train(**options) for options in json.loads(input())]))
"""


def test_real_training_loops_get_their_own_hints():
    cases = [
        ({}, ""),
        ({"clear": "after"}, ""),
        ({"clear": "never"}, "Gradients are accumulating"),
        ({"backward": False}, "No gradients were computed"),
        ({"step": False}, "The optimizer never took a step"),
        ({"rate": 0}, "The parameters were never updated"),
        ({"rate": 1e-5}, "The loss is flat"),
        ({"rate": 2}, "The loss is diverging"),
        ({"rate": 1e6}, "The loss is NaN or infinite from step"),
    ]
    given = json.dumps([options for options, _ in cases])
    # In a process of its own, since the judge never imports torch.
    runs = subprocess.run([sys.executable, "-c", LOOPS], input=given, stdout=subprocess.PIPE, text=True, check=True)
    for run, (options, words) in zip(json.loads(runs.stdout), cases, strict=True):
        assert training_hint(run).startswith(words) if words else not training_hint(run), options


def test_a_missed_target_shows_the_value_beside_it_and_the_hint(course):
    tests = """
        @weight(2)
        def test_area(student, grade):
            hint = training_hint({"losses": [2.3] * 9})
            grade.at_least(student.shapes.area(1, 1), 0.95, 0.85, name="accuracy", fixed=True, hint=hint)
    """
    course.add_tests({"public/test_area.py": tests})
    upload = course.upload({"shapes.py": "def area(width, height):\n    return 0.125\n"})
    (check,) = course.grade(upload).checks_of("area")
    assert check_lines(check)[1:4] == [
        "The accuracy misses the target.",
        "accuracy 0.125 (target: at least 0.95, partial credit 0.85)",
        "Hint: The loss is flat, from 2.3 to 2.3; check the learning rate and the number of epochs.",
    ]


def test_a_tuple_has_one_entry_for_each_part():
    assert as_tuple([1, 2], ["loss", "accuracy"]) == (1, 2)
    assert "`return`" in failure_of(as_tuple, None, ["loss", "accuracy"]).hint
    for value in (0.5, "ab", np.ones(2), (1, 2, 3)):
        assert failure_of(as_tuple, value, ["loss", "accuracy"]).problem == "The result must be (loss, accuracy)."


def test_column_signs_undo_flipped_columns_only():
    flipped = OBLONG * [1, -1, -1, 1]
    assert_close(flipped * column_signs(flipped, OBLONG), OBLONG)
    flipped[0] *= -1
    failure_of(assert_close, flipped * column_signs(flipped, OBLONG), OBLONG)
