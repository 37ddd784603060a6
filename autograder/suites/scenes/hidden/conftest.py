import pytest
from hidden.pipeline import Pipeline, time_limit_here


@pytest.fixture(scope="session")
def pipeline(workers, data, seed):
    return Pipeline(workers, data, seed, time_limit_here(workers, data))
