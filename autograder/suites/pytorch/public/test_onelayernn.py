import numpy as np
import pytest
import training
from cases import bend, check_output, check_steps, check_test_loss, check_train_losses, normal, regression

from mlgrade import Failure, about, assert_close, needs, probes, require, time_limit, training_hint, weight


@weight(1.5)
@about("models.OneLayerNN.forward")
def test_one_layer_model(student, grade):
    """OneLayerNN maps [n, input_features] to [n, 1] with one linear layer."""
    check_output(student, grade, "OneLayerNN", normal(5, 11), 1)
    check_output(student, grade, "OneLayerNN", normal(1, 4), 1, input_features=4)
    require(bend(student, "OneLayerNN", 11) < 1e-4, "OneLayerNN is not linear.", hint="It needs no activation.")
    layers = student.run(probes.layers_in_use, "OneLayerNN", normal(5, 11))
    require(len(layers) == 1, f"The output of OneLayerNN depends on {len(layers)} layers of weights, not on one.")


@weight(1)
@about("models.train")
def test_train_learns(student):
    """train updates the model."""
    weights, *case = regression()
    seen = student.run(probes.run_loop, "train", weights, *case)
    require(not np.allclose(seen["weights"], weights), "The weights did not change.", hint=training_hint(seen["run"]))


@weight(1.5)
@about("models.train")
@needs(test_train_learns)
def test_train_steps(student, grade):
    """train takes one step for each batch, on that batch's gradient alone."""
    check_steps(student, grade, regression(), epochs=3)


@weight(1.5)
@about("models.train")
def test_train_losses(student, grade):
    """train returns each epoch's loss per sample, also when the last batch is smaller."""
    check_train_losses(student, grade, regression(), epochs=3)


@weight(1.5)
@about("models.test")
def test_test_loss(student, grade):
    """test returns the loss per sample, also when the last batch is smaller."""
    check_test_loss(student, grade, regression())


@pytest.fixture(scope="module")
def trained(one_layer_run):
    if isinstance(one_layer_run, Failure):
        raise one_layer_run
    return one_layer_run


@weight(3)
@about("main.test_linear_nn")
@needs(test_one_layer_model, test_train_learns)
@time_limit(training.SECONDS)
def test_one_layer_target(trained, workers, data, seed, grade):
    """Trained by your main.py, OneLayerNN reaches its target."""
    training.hold_to_target(grade, trained, lambda n: training.train(workers, data, "OneLayerNN", seed + n), 0.70, 0.80)


@weight(1)
@about("main.test_linear_nn")
@needs(test_one_layer_model)
@time_limit(training.SECONDS)
def test_linear_nn_returns_test_loss(trained):
    """test_linear_nn returns its model's mean squared error on the test set."""
    outputs, qualities = trained.tested
    hint = "It must be what `test` measures on the test loader with MSELoss, not a constant or the training loss."
    measured = np.mean((np.ravel(outputs) - np.ravel(qualities)) ** 2)
    if np.isfinite(measured):  # a run that diverged has lost its target
        assert_close(trained.returned, measured, "the returned loss", atol=6e-4, hint=hint)
