import pytest
from hidden import oracle

from mlgrade import about, needs, time_limit, weight


@weight(1)
@about("clustering.fit_gmm")
@needs("test_diagonal")
@time_limit(90)
@pytest.mark.parametrize("count", [10, 20, 100, 500])
def test_gmm_experiment(student, grade, data, count):
    """Experiment 2 gives the right scores for K = 10, 20, 100 and 500."""
    oracle.check_experiment(student, grade, "GMM", count, data)
