import models
import pytest

from mlgrade import about, needs, time_limit, weight


@weight(0.5)
@about("clustering.fit_gmm")
@needs("test_fit_gmm", "test_diagonal")
@time_limit(90)
@pytest.mark.parametrize("count", [10, 20, 100, 500])
def test_gmm_experiment(student, grade, data, count):
    """fit_gmm fits the images with K = 10, 20, 100 and 500."""
    models.fit_gmm(student, grade, data.train_features, count)
