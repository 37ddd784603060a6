from typing import NamedTuple

import numpy as np
import pytest


class ExactPca(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    variances: np.ndarray


@pytest.fixture(scope="session")
def exact_pca(data):
    """Both splits along every direction in which the training split varies."""
    middle = data.train_features.mean(axis=0)
    left, lengths, right = np.linalg.svd(data.train_features - middle, full_matrices=False)
    varies = lengths > 1e-6 * lengths[0]
    train = (left * lengths)[:, varies]
    return ExactPca(train, (data.test_features - middle) @ right[varies].T, train.var(axis=0))


@pytest.fixture
def reduced(data, exact_pca):
    """Our reduction, so that what follows does not depend on the student's."""
    return data._replace(train_features=exact_pca.train[:, :40], test_features=exact_pca.test[:, :40])
