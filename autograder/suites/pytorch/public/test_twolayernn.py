import training
from cases import bend, check_output, normal, regression

from mlgrade import Failure, about, needs, probes, require, time_limit, weight


@weight(2.5)
@about("models.TwoLayerNN.forward")
def test_two_layer_shape(student, grade):
    """TwoLayerNN maps [n, 11] to [n, 1]."""
    for rows in (5, 1):
        check_output(student, grade, "TwoLayerNN", normal(rows, 11), 1)


@weight(2.5)
@about("models.TwoLayerNN.forward")
@needs(test_two_layer_shape)
def test_two_layer_activation(student):
    """TwoLayerNN has two layers with an activation between them."""
    layers = student.run(probes.layers_in_use, "TwoLayerNN", normal(5, 11))
    require(len(layers) == 2, f"The output of TwoLayerNN depends on {len(layers)} layers of weights, not on two.")
    hint = "Linear layers in a row are just one linear layer; an activation must come between them."
    require(bend(student, "TwoLayerNN", 11) > 1e-4, "TwoLayerNN is a linear function of its input.", hint=hint)


@weight(3)
@about("models.train")
def test_train_mode(student):
    """train puts the model in training mode."""
    modes = student.run(probes.run_loop, "train", *regression())["training"]
    hint = "The model may have been tested before; layers such as dropout depend on the mode."
    require(modes, "train never ran the model.")
    require(all(modes), "The model was trained in evaluation mode.", hint=hint)


@weight(3)
@about("models.test")
def test_test_mode(student, grade):
    """test uses evaluation mode and no gradients."""
    seen = student.run(probes.run_loop, "test", *regression())
    require(seen["training"], "test never ran the model.")
    if any(seen["training"]):
        grade.slip("The model was tested in training mode.", "That leaves dropout on; call eval() first.")
    if any(seen["gradients"]):
        grade.slip("Gradients were tracked while testing.", "Turn them off around the loop.")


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
