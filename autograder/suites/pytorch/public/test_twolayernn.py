import training
from cases import bend, normal, regression

from mlgrade import Failure, about, as_array, needs, probes, require, time_limit, weight


@weight(2)
@about("models.TwoLayerNN.forward")
def test_two_layer_shape(student):
    """TwoLayerNN maps [n, 11] to [n, 1]."""
    for rows in (5, 1):
        as_array(student.run(probes.forward, "TwoLayerNN", normal(rows, 11)), (rows, 1), "the output of TwoLayerNN")


@weight(3)
@about("models.TwoLayerNN.forward")
@needs(test_two_layer_shape)
def test_two_layer_activation(student):
    """TwoLayerNN has two layers with an activation between them."""
    layers = student.run(probes.layers_in_use, "TwoLayerNN", normal(5, 11))
    require(len(layers) == 2, f"The output of TwoLayerNN depends on {len(layers)} layers of weights, not on two.")
    hint = "Linear layers in a row are just one linear layer; an activation must come between them."
    require(bend(student, "TwoLayerNN", 11) > 1e-4, "TwoLayerNN is a linear function of its input.", hint=hint)


@weight(2)
@about("models.train")
@needs("test_train_learns")
def test_train_mode(student):
    """train puts the model in training mode."""
    modes = student.run(probes.run_loop, "train", *regression())["training"]
    hint = "The model may have been tested before; layers such as dropout depend on the mode."
    require(all(modes), "The model was trained in evaluation mode.", hint=hint)


@weight(2)
@about("models.test")
@needs("test_test_loss")
def test_test_mode(student):
    """test uses evaluation mode and no gradients."""
    seen = student.run(probes.run_loop, "test", *regression())
    require(not any(seen["training"]), "The model was tested in training mode.")
    require(not any(seen["gradients"]), "Gradients were tracked while testing.", hint="Turn them off around the loop.")


@weight(4)
@about("main.test_linear_nn")
@needs(test_two_layer_shape, "test_train_learns")
@time_limit(training.SECONDS)
def test_two_layer_target(one_layer_run, workers, data, seed, grade):
    """Trained by your main.py, TwoLayerNN reaches its target."""
    # A fault in OneLayerNN must not cost these points too.
    state = None if isinstance(one_layer_run, Failure) else one_layer_run.random_state
    first = training.train(workers, data, "TwoLayerNN", seed, state)
    training.hold_to_target(grade, first, lambda n: training.train(workers, data, "TwoLayerNN", seed + n), 0.60, 0.70)
