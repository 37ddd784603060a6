import contextlib

import numpy as np
from networks import check_logits, check_parameters, images, mlp_shapes, random_layers, run_network, without
from plots import exhibit, few_examples, weight_images

from mlgrade import Failure, Slip, about, assert_close, needs, probes, require, weight

NAME = "MLPClassifier"


@weight(0.5)
@about("digits.MLPClassifier.forward")
def test_mlp_runs(student):
    """The MLP gives ten logits for each image."""
    run_network(student, NAME, 50)


@weight(1)
@about("digits.MLPClassifier.__init__")
def test_mlp_parameters(student):
    """The MLP has two layers with biases, 50 hidden units by default, and the sizes that it is given."""
    check_parameters(student.run(probes.shapes, NAME), mlp_shapes())
    check_parameters(student.run(probes.shapes, NAME, hidden=12, classes=4), mlp_shapes(784, 12, 4))


@weight(2)
@about("digits.MLPClassifier.forward")
@needs(test_mlp_runs, test_mlp_parameters)
def test_mlp_layers(student, reference, grade):
    """The MLP computes a layer, a ReLU and a layer."""
    layers = random_layers(mlp_shapes())

    def outputs(worker, layers):
        return worker.run(probes.logits_with, NAME, {}, layers, images(3))

    # A large bias keeps every unit above zero, as if there were no ReLU.
    lifted = [layers[0], layers[1] + 30, layers[2], layers[3] - 30 * layers[2].sum(axis=1)]
    mistakes = {
        "The hidden layer has no ReLU.": outputs(reference, lifted)[0],
        "The hidden layer's bias is not used.": outputs(reference, without(layers, 1))[0],
        "The last layer's bias is not used.": outputs(reference, without(layers, -1))[0],
    }
    with grade.allowing_slips():
        check_logits(outputs(student, layers), outputs(reference, layers)[0], mistakes)


@weight(0.5)
@about("digits.MLPClassifier.forward")
@needs(test_mlp_runs)
def test_mlp_keeps_y(student):
    """The MLP keeps its logits in self.y."""
    seen = run_network(student, NAME, 50)
    require(isinstance(seen["y"], np.ndarray), "After forward, self.y does not hold a tensor.")
    assert_close(seen["y"], seen["output"], "self.y", hint="It should be what forward returns.")


def _fault_in(seen, unit):
    try:
        weight_images(seen, unit)
    except Failure as failure:
        return failure


@weight(1)
@about("digits.mlp_weights")
def test_mlp_weights_cell(student, workers, data, grade):
    """The answer cell mlp_weights draws the weights of the first 10 hidden units."""
    seen = student.run(probes.weights_cell, "mlp_weights", "mlpClassifier", *few_examples(data))
    exhibit(grade, seen["figures"])
    if fault := _fault_in(seen, "hidden units"):
        # The two cells often share their drawing code, and its mistake has cost the linear weights' points.
        with workers.start() as other, contextlib.suppress(Failure):
            linear = other.run(probes.weights_cell, "linear_weights", "linearClassifier", *few_examples(data))
            first = _fault_in(linear, "classes")
            is_same_slip = isinstance(first, Slip) and first.hint == fault.hint
            if first and (is_same_slip or seen["helpers"] & linear["helpers"]):
                return
        with grade.allowing_slips():
            raise fault
