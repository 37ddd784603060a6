"""Holding a reduction of the images against their exact PCA."""

import numpy as np

from mlgrade import as_array, assert_close, require


def check_reduction(reduction, exact, dimensions, width, function):
    """Loose enough for scikit-learn's randomised solver, which blurs components of nearly equal variance."""
    train = as_array(reduction.train, (len(exact.train), dimensions), f"train_features from {function}")
    test = as_array(reduction.test, (len(exact.test), dimensions), f"test_features from {function}")
    best = exact.variances[:dimensions]
    require(
        np.allclose(train.var(axis=0), best, rtol=0.15) and np.isclose(np.mean(train**2), best.mean(), rtol=0.01),
        f"{function} does not keep the directions of largest variance.",
    )
    rotation = exact.train.T @ train / (len(train) * exact.variances[:, None])
    require(
        np.linalg.norm(test - exact.test @ rotation) < 0.1 * np.linalg.norm(test),
        f"{function} does not transform the test split as it does the training split.",
    )
    share = best.sum() / exact.variances.sum()
    assert_close(reduction.variance_kept, share, f"variance_kept from {function}", atol=0.005)
    assert_close(reduction.compression, 100 - 100 * dimensions / width, f"compression from {function}", atol=0.05)
