import pytest
from hidden.pipeline import Pipeline


@pytest.fixture(scope="session")
def pipeline(workers, data, seed):
    return Pipeline(workers, data, seed)
