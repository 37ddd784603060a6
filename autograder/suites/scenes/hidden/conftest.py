import pytest
from hidden.pipeline import Pipeline


@pytest.fixture(scope="session")
def shared_pipeline(workers, data, seed):
    return Pipeline(workers, data, seed)


@pytest.fixture
def pipeline(shared_pipeline, grade):
    shared_pipeline.is_calibrating = grade.is_calibrating
    return shared_pipeline
