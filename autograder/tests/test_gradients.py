"""The numerical gradient check, and the check that a curve never falls."""

import numpy as np
import pytest
from conftest import failure_of
from scipy.signal import convolve, correlate

from mlgrade import assert_gradients, assert_never_falls, numerical_gradient
from mlgrade.errors import UsageError


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def affine(x, w, b):
    return x @ w + b


def relu(x):
    return np.maximum(x, 0)


def slide(image, kernel):
    return correlate(image, kernel, "same", "direct")


X, W, B, ABOVE = normal(5, 3), normal(3, 3), normal(3), normal(5, 3, seed=1)
AFFINE = affine, {"x": X, "w": W, "b": B}, ABOVE
RIGHT = {"x": ABOVE @ W.T, "w": X.T @ ABOVE, "b": ABOVE.sum(axis=0)}
RELU = relu, {"x": X}, ABOVE
IMAGE, KERNEL, BLUR = normal(6, 7), normal(3, 5), normal(6, 7, seed=1)
SLIDE = slide, {"image": IMAGE, "kernel": KERNEL}, BLUR
KERNEL_GRADIENT = correlate(np.pad(IMAGE, [(1, 1), (2, 2)]), BLUR, "valid")


def test_numerical_gradient_agrees_with_calculus():
    np.testing.assert_allclose(numerical_gradient(lambda x: np.sin(x).sum(), X), np.cos(X), atol=1e-8)
    assert numerical_gradient(lambda x: x**2, 3) == pytest.approx(6)


@pytest.mark.parametrize(
    ("layer", "gradients"),
    [
        (AFFINE, RIGHT),
        (RELU, {"x": ABOVE * (X > 0)}),
        (SLIDE, {"image": convolve(BLUR, KERNEL, "same"), "kernel": KERNEL_GRADIENT}),
    ],
)
def test_right_gradients_pass_and_one_wrong_entry_does_not(layer, gradients):
    forward, inputs, upstream = layer
    single = {name: value.astype("float32") for name, value in inputs.items()}
    assert_gradients(gradients, forward, inputs, upstream)
    assert_gradients({name: value.astype("float32") for name, value in gradients.items()}, forward, single, upstream)
    for name, gradient in gradients.items():
        wrong = gradient.copy()
        wrong.flat[np.abs(wrong).argmax()] *= 1.01
        failure = failure_of(assert_gradients, gradients | {name: wrong}, *layer, batch_size=5)
        assert (failure.problem, failure.hint) == (f"The gradient for {name} is wrong.", "")
        assert f"1 of {wrong.size} values" in failure.detail


@pytest.mark.parametrize(
    ("layer", "name", "gradient", "cause"),
    [
        (AFFINE, "w", RIGHT["w"].T, "looks transposed"),
        (AFFINE, "x", RIGHT["x"].T, "looks transposed"),
        (AFFINE, "x", ABOVE @ W, "uses w transposed"),
        (AFFINE, "w", -RIGHT["w"], "sign is flipped"),
        (AFFINE, "b", ABOVE.mean(axis=0), "too small by a constant factor: the batch size"),
        (AFFINE, "w", 5 * RIGHT["w"], "too large by a constant factor: the batch size"),
        (AFFINE, "b", np.zeros(3), "all zeros"),
        (AFFINE, "b", None, "`return` missing"),
        (RELU, "x", ABOVE, "mask is missing"),
        (RELU, "x", ABOVE * (X < 0), "mask is the wrong way round"),
        (RELU, "x", X > 0, "chain rule"),
        (SLIDE, "image", slide(BLUR, KERNEL), "filter is not flipped"),
        (SLIDE, "image", slide(BLUR, KERNEL[::-1]), "filter is not flipped"),
        (SLIDE, "kernel", KERNEL_GRADIENT[::-1, ::-1], "like a flipped filter"),
    ],
)
def test_names_the_gradient_and_the_cause(layer, name, gradient, cause):
    failure = failure_of(assert_gradients, {name: gradient}, *layer, batch_size=5)
    assert failure.problem.startswith(f"The gradient for {name} ")
    assert cause in failure.hint


@pytest.mark.parametrize("gradients", [{"x": RIGHT["w"], "w": RIGHT["x"]}, {"x": RIGHT["w"]}])
def test_notices_gradients_in_another_order(gradients):
    failure = failure_of(assert_gradients, gradients, *AFFINE)
    assert failure.hint == "It is the gradient for w; check their order."


def test_a_suite_can_add_its_own_mistakes():
    wrong = relu(ABOVE)
    assert failure_of(assert_gradients, {"x": wrong}, *RELU).hint == ""
    assert failure_of(assert_gradients, {"x": wrong}, *RELU, mistakes={"Wrong mask.": wrong}).hint == "Wrong mask."


def test_a_loss_needs_no_upstream_and_may_take_labels():
    def loss(logits, labels):
        return np.mean(np.logaddexp.reduce(logits, axis=1) - logits[np.arange(5), labels])

    inputs = {"logits": X, "labels": np.array([0, 2, 1, 1, 0])}
    summed = np.exp(X) / np.exp(X).sum(axis=1, keepdims=True) - np.eye(3)[inputs["labels"]]
    assert_gradients({"logits": summed / 5}, loss, inputs)
    assert "the batch size" in failure_of(assert_gradients, {"logits": summed}, loss, inputs, batch_size=5).hint


@pytest.mark.parametrize("gradients", [{}, {"weights": W}])
def test_checking_nothing_is_the_suites_fault(gradients):
    with pytest.raises(UsageError):
        assert_gradients(gradients, *AFFINE)


@pytest.mark.parametrize("curve", [[-9, -4, -4, 1], np.array([[1.0], [2.0]]), [-1e6, -1e6 - 1e-3], np.uint8([1, 200])])
def test_a_curve_may_rise_or_stay_level(curve):
    assert_never_falls(curve)


def test_a_fall_is_located():
    failure = failure_of(assert_never_falls, [1, 3, 2.5, 4], "the log-likelihood", hint="Check the M step.")
    assert failure.problem == "Expected the log-likelihood never to fall, but it does."
    assert (failure.detail, failure.hint) == ("It goes from 3 at step 2 to 2.5 at step 3.", "Check the M step.")


def test_a_curve_that_only_falls_may_have_the_wrong_sign():
    assert "sign" in failure_of(assert_never_falls, np.uint8([9, 4, 3, 3])).hint


@pytest.mark.parametrize("curve", [None, [], [1], 3.0, [1, np.nan, 2], [[1, 2], [3, 4]], ["a", "b"]])
def test_what_is_no_curve_fails(curve):
    assert "the curve" in failure_of(assert_never_falls, curve).problem.lower()
