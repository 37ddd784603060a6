"""Checks shared by the two PCAs. The sign of a component is arbitrary, but is the same for both splits."""

from typing import NamedTuple

import numpy as np

from mlgrade import Slip, as_array, as_number, as_tuple, assert_close, column_signs, probes, require, which_mistake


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
    # np.linalg.eig may answer in complex numbers whose imaginary part is only rounding.
    result = [
        np.real_if_close(part, 1e-6) if np.iscomplexobj(part) else part
        for part in as_tuple(result, parts, f"the Reduction from {function}")
    ]
    require(left_alone, f"{function} changes the arrays that it is given.", hint="`x -= y` works in place.")
    reduced = as_array(result[0], (len(train), None), f"train_features from {function}")
    return Reduction(reduced, *result[1:])


def _matches(actual, expected):
    return np.allclose(actual * column_signs(actual, expected), expected, atol=1e-3)


def are_parallel(one, other):
    return one.shape == other.shape and _matches(one - one.mean(axis=0), other - other.mean(axis=0))


def check_components(actual, expected, what, features, mistakes=None):
    """`features` are what was reduced. `mistakes` maps a hint to the components that its mistake gives."""
    require(
        actual.shape != features.shape or expected.shape == features.shape,
        f"{what} still has all {features.shape[1]} dimensions.",
        hint="Return the coordinates along the chosen components, not a reconstruction.",
    )
    as_array(actual, expected.shape, what)
    spread = actual.var(axis=0)
    if hint := which_mistake(actual, expected, mistakes or {}, are_parallel):
        raise Slip(f"{what} is wrong.", hint)
    if _matches(actual, expected):
        return
    slips = {
        "The features were not centred before they were projected.": actual - actual.mean(axis=0),
        "The components are rescaled; do not whiten them.": actual
        * expected.std(axis=0)
        / (actual.std(axis=0) + 1e-12),
        "Put the component with the largest variance first.": actual[:, np.argsort(-spread)],
    }
    for hint in (hint for hint, mended in slips.items() if _matches(mended, expected)):
        raise Slip(f"{what} is wrong.", hint)
    hint = ""
    if np.abs(actual.mean(axis=0)).max() > 1e-3:
        hint = "Its mean is not zero. Centre on the training mean, and fit to the training split alone."
    elif spread.sum() < 0.999 * expected.var(axis=0).sum():
        hint = "These are not the directions of largest variance in the unscaled training features."
    assert_close(actual * column_signs(actual, expected), expected, what, atol=1e-3, hint=hint)


def check_test_split(actual, train, test, function):
    """Against whatever was done to the training split, so that a mistake there is not counted again."""
    what, middle = f"test_features from {function}", train.mean(axis=0)
    require(np.ptp(actual.train, axis=0).any(), f"train_features from {function} is the same for every image.")
    expected = (test - middle) @ np.linalg.lstsq(train - middle, actual.train)[0] + actual.train.mean(axis=0)
    got, hint = as_array(actual.test, expected.shape, what), ""
    if not np.allclose(got, expected, atol=1e-3):
        if _matches(got, expected):
            raise Slip(f"{what} is wrong.", "A component has opposite signs in the two splits.")
        if _matches(got - got.mean(axis=0), expected - expected.mean(axis=0)):
            raise Slip(f"{what} is wrong.", "The test split must be moved by the training mean.")
        if np.allclose(np.corrcoef(got.T), np.eye(got.shape[1]), atol=1e-3):
            hint = "PCA was fitted again to the test split; use the one fitted to the training split."
    assert_close(got, expected, what, atol=1e-3, hint=hint)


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
