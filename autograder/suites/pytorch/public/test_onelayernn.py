import numpy as np
import pytest
import training
from cases import bend, loss_mistakes, normal, regression

from mlgrade import Failure, about, as_array, assert_close, needs, probes, require, time_limit, training_hint, weight


@weight(1)
@about("models.OneLayerNN.forward")
def test_one_layer_model(student):
    """OneLayerNN maps [n, input_features] to [n, 1] with one linear layer."""
    for rows, features in ((5, 11), (1, 4)):
        output = student.run(probes.forward, "OneLayerNN", normal(rows, features), input_features=features)
        as_array(output, (rows, 1), "the output of OneLayerNN")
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


@weight(2)
@about("models.train")
@needs(test_train_learns)
def test_train_steps(student, reference):
    """train takes one step for each batch, on that batch's gradient alone."""
    seen, expected = (code.run(probes.run_loop, "train", *regression()) for code in (student, reference))
    steps = seen["run"]["steps"]
    require(steps == 9, f"3 epochs of 3 batches took {steps} optimizer steps.")
    cause = training_hint(seen["run"]) if seen["run"]["gradients_accumulate"] else ""
    require(not cause, "The weights after 3 epochs are wrong.", hint=cause)
    assert_close(seen["weights"], expected["weights"], "the weight matrix after 3 epochs")


@weight(2)
@about("models.train")
@needs(test_train_learns)
def test_train_losses(student, grade):
    """train returns each epoch's loss per sample, also when the last batch is smaller."""
    seen = student.run(probes.run_loop, "train", *regression())
    # From the batch losses that were really used, so that a wrong update is not counted twice.
    batches = np.reshape(seen["batch_losses"], (3, -1))
    sizes = np.reshape(seen["batch_sizes"], (3, -1))
    mistakes = loss_mistakes(batches, 10)
    mistakes["The total is carried over from one epoch to the next."] = (batches * sizes).sum(1).cumsum() / 10
    expected = np.average(batches, axis=1, weights=sizes)
    factors = {"the number of samples": 10}
    assert_close(seen["returned"], expected, "the list of epoch losses", mistakes=mistakes, factors=factors)
    if seen["holds_graph"]:
        hint = "Add up plain numbers: these keep every batch's graph alive, and visualize_loss cannot plot them."
        grade.partial(0.5, "The losses are tensors that still track gradients.", hint)


@weight(2)
@about("models.test")
def test_test_loss(student, reference):
    """test returns the loss per sample, also when the last batch is smaller."""
    seen, expected = (code.run(probes.run_loop, "test", *regression()) for code in (student, reference))
    require(np.array_equal(seen["weights"], regression()[0]), "Testing changed the model's weights.")
    mistakes, factors = loss_mistakes(np.array(expected["batch_losses"]), 10), {"the number of samples": 10}
    assert_close(seen["returned"], expected["returned"], "the loss", mistakes=mistakes, factors=factors)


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
@needs(test_one_layer_model, test_train_learns, test_test_loss)
@time_limit(training.SECONDS)
def test_linear_nn_returns_test_loss(trained):
    """test_linear_nn returns its model's mean squared error on the test set."""
    outputs, qualities = trained.tested
    hint = "It must be what `test` measures on the test loader with MSELoss, not a constant or the training loss."
    assert_close(trained.returned, np.mean((outputs - qualities) ** 2), "the returned loss", atol=6e-4, hint=hint)
