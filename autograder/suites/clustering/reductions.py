"""Checks shared by the two PCAs. The sign of a component is arbitrary, but is the same for both splits."""

from typing import NamedTuple

import numpy as np

from mlgrade import as_array, as_number, as_tuple, assert_close, column_signs, probes, require


class Reduction(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    variance_kept: object
    compression: object


def cloud(rows=60, width=12):
    """Training and test features with clearly separated variances. The test split is shifted and reshaped."""
    random = np.random.default_rng(1)
    rotation = np.linalg.qr(random.normal(size=(width, width)))[0]
    scales, middle = 6 * 0.7 ** np.arange(width), 10 * random.random(width)
    train = random.normal(size=(rows, width)) * scales @ rotation + middle
    test = random.normal(size=(25, width)) * scales[::-1] @ rotation + middle + 2
    return train, test


def reduce(code, function, train, test, *size):
    result, left_alone = code.run(probes.reduce, function, train, test, *size)
    parts = ["train_features", "test_features", "variance_kept", "compression"]
    result = as_tuple(result, parts, f"the Reduction from {function}")
    require(left_alone, f"{function} changes the arrays that it is given.", hint="`x -= y` works in place.")
    reduced = as_array(result[0], (len(train), None), f"train_features from {function}")
    return Reduction(reduced, *result[1:])


def _matches(actual, expected):
    return np.allclose(actual * column_signs(actual, expected), expected, atol=1e-3)


def check_components(actual, expected, what, features):
    """`features` are what was reduced."""
    require(
        actual.shape != features.shape or expected.shape == features.shape,
        f"{what} still has all {features.shape[1]} dimensions.",
        hint="Return the coordinates along the chosen components, not a reconstruction.",
    )
    as_array(actual, expected.shape, what)
    spread = actual.var(axis=0)
    if _matches(actual - actual.mean(axis=0), expected):
        hint = "The features were not centred before they were projected."
    elif np.allclose(spread, 1, atol=0.05):
        hint = "Every component has variance 1; do not whiten or rescale them."
    elif np.abs(actual.mean(axis=0)).max() > 1e-3:
        hint = "Its mean is not zero. Centre on the training mean, and fit to the training split alone."
    elif _matches(actual[:, np.argsort(-spread)], expected):
        hint = "Put the component with the largest variance first."
    elif spread.sum() < 0.999 * expected.var(axis=0).sum():
        hint = "These are not the directions of largest variance in the unscaled training features."
    else:
        hint = ""
    assert_close(actual * column_signs(actual, expected), expected, what, atol=1e-3, hint=hint)


def check_test_split(actual, expected, function):
    what = f"test_features from {function}"
    test = as_array(actual.test, expected.test.shape, what) * column_signs(actual.train, expected.train)
    if _matches(test, expected.test):
        hint = "A component has one sign for the training split and the other for the test split."
    elif _matches(test - test.mean(axis=0), expected.test - expected.test.mean(axis=0)):
        hint = "The directions are right, but the test split must be moved by the training mean."
    elif np.allclose(test.mean(axis=0), 0, atol=1e-3):
        hint = "PCA was fitted again to the test split; use the one fitted to the training split."
    else:
        hint = ""
    assert_close(test, expected.test, what, atol=1e-3, hint=hint)


def check_variance(actual, expected, function):
    variances = expected.train.var(axis=0, ddof=1)
    mistakes = {
        "This is the variance itself; give its share of the total.": variances.sum(),
        "This is the share that is lost.": 1 - expected.variance_kept,
        "This is the share of one component only.": expected.variance_kept * variances[0] / variances.sum(),
    }
    what = f"variance_kept from {function}"
    require(np.ndim(actual.variance_kept) == 0, f"{what} is not one number.", hint="Add up the components' shares.")
    assert_close(actual.variance_kept, expected.variance_kept, what, rtol=1e-3, mistakes=mistakes)


def check_compression(actual, expected, function):
    what = f"compression from {function}"
    mistakes = {"This is the percentage that is kept, not saved.": 100 - expected.compression}
    assert_close(as_number(actual.compression, what), expected.compression, what, rtol=1e-3, mistakes=mistakes)
