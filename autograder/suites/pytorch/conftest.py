import pytest
import training

from mlgrade import Failure


@pytest.fixture(scope="session")
def one_layer_run(workers, data, seed):
    """Shared, since main.py trains TwoLayerNN with the random numbers that follow. A failure is returned."""
    try:
        return training.train(workers, data, "OneLayerNN", seed)
    except Failure as failure:
        return failure
