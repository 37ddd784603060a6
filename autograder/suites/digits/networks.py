"""Checking a network's layers by its output for given weights, whatever it calls them and however it stores them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlgrade import as_array, assert_close, fail, probes, require

Shape = tuple[int, ...]


def images(count: int, side: int = 28) -> np.ndarray:
    return np.random.default_rng(count).random((count, 1, side, side), np.float32)


def random_layers(shapes: list[Shape]) -> list[np.ndarray]:
    """Scaled so that about half of every layer's units are negative, and the biases matter."""
    random = np.random.default_rng(0)
    return [random.normal(0, 2 / math.sqrt(math.prod(shape[1:])), shape).astype(np.float32) for shape in shapes]


def mlp_shapes(inputs: int = 784, hidden: int = 50, classes: int = 10) -> list[Shape]:
    return [(hidden, inputs), (hidden,), (classes, hidden), (classes,)]


def cnn_shapes(n: int, classes: int = 10) -> list[Shape]:
    """Without the convolutions' biases, which are optional."""
    return [(n, 1, 5, 5), (2 * n, n, 5, 5), (64, 2 * n * 49), (64,), (classes, 64), (classes,)]


def run_network(student: Any, name: str, count: int, side: int = 28, **settings: int) -> dict[str, Any]:
    seen = student.run(probes.logits, name, settings, images(count, side))
    seen["output"] = as_array(seen["output"], (count, settings.get("classes", 10)), "the output of forward")
    hint = "Return the logits as a tensor, computed from the parameters with PyTorch's operations."
    require(seen["has_gradient"], "The output of forward has no gradient.", hint=hint)
    return seen


def _plain(shape: Shape) -> Shape:
    return shape if len(shape) == 4 and shape[-1] == 5 else tuple(sorted(side for side in shape if side > 1))


def check_parameters(found: list[Shape], wanted: list[Shape], optional: tuple[Shape, ...] = ()) -> None:
    spare, detail = list(map(_plain, found)), f"The trainable parameters have shapes {', '.join(map(str, found))}."
    for shape in wanted:
        if _plain(shape) not in spare:
            kind = {1: "bias", 2: "weight matrix", 4: "set of filters"}[len(shape)]
            hint = "Compare each layer's size with the problem's. Only a Parameter kept on self is trained."
            fail(f"A {kind} is missing or has the wrong size.", hint=hint, detail=detail)
        spare.remove(_plain(shape))
    require(set(spare) <= set(map(_plain, optional)), "There are more layers than the problem has.", detail=detail)


def check_logits(outputs: list[Any], expected: np.ndarray, mistakes: Mapping[str, np.ndarray]) -> None:
    """`outputs` has one entry for each way in which the student may have meant their parameters."""
    exponentials = np.exp(expected - expected.max(axis=1, keepdims=True))
    softmax = exponentials / exponentials.sum(axis=1, keepdims=True)
    mistakes = {
        "A ReLU follows the last layer; logits have no nonlinearity.": np.maximum(expected, 0),
        "A softmax follows the last layer; logits have no nonlinearity.": softmax,
        "A log-softmax follows the last layer; logits have no nonlinearity.": np.log(softmax),
        **mistakes,
    }
    candidates = [as_array(output, expected.shape, "the output of forward") for output in outputs]
    right = [one for one in candidates if np.allclose(one, expected, 1e-3, 1e-3)]
    known = [one for one in candidates if any(np.allclose(one, other, 1e-3, 1e-3) for other in mistakes.values())]
    hint = "Compare the order of the layers, their strides, biases and ReLUs with the problem's."
    what = "the output for given weights"
    assert_close([*right, *known, *candidates][0], expected, what, rtol=1e-3, atol=1e-3, hint=hint, mistakes=mistakes)


def without(layers: list[np.ndarray], index: int) -> list[np.ndarray]:
    return [layer * (position != index % len(layers)) for position, layer in enumerate(layers)]


def check_cnn_parameters(student: Any, classes: int = 10) -> tuple[int, int]:
    """Returns the n to pass and the width that it gives, which differ where the student fixed the width."""
    asked = student.run(probes.cnn_widths, images(50))[-1]
    shapes = student.run(probes.shapes, "CNNClassifier", n=asked, classes=classes)
    n = next((n for n in (5, 10) if (n, 1, 5, 5) in shapes), asked)
    # A convolution may have a bias for each channel, for each position, for both, or just one.
    biases = ((n,), (2 * n,), (14, 14), (7, 7), (n, 14, 14), (2 * n, 7, 7), ())
    check_parameters(shapes, cnn_shapes(n, classes), optional=biases)
    return asked, n


def check_cnn_layers(student: Any, reference: Any) -> None:
    def outputs(worker: Any, n: int, layers: list[np.ndarray]) -> list[Any]:
        return worker.run(probes.logits_with, "CNNClassifier", {"n": n}, layers, images(3))

    def recorded(n: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The reference makes its last bias last, so its last output is the one meant."""
        layers = random_layers(cnn_shapes(n))
        # A large bias keeps every unit above zero, as if there were no ReLU.
        lifted = [*layers[:3], layers[3] + 30, layers[4], layers[5] - 30 * layers[4].sum(axis=1)]
        changed = {
            "The 64 hidden units have no ReLU.": lifted,
            "The bias of the 64 hidden units is not used.": without(layers, 3),
            "The last layer's bias is not used.": without(layers, -1),
        }
        return outputs(reference, n, layers)[-1], {
            hint: outputs(reference, n, one)[-1] for hint, one in changed.items()
        }

    by_width = {n: recorded(n) for n in (5, 10)}
    asked, n = check_cnn_parameters(student)
    layers = random_layers(cnn_shapes(n))
    channels_last = [*layers[:2], layers[2].reshape(64, 2 * n, 49).swapaxes(1, 2).reshape(64, -1), *layers[3:]]
    check_logits(outputs(student, asked, layers) + outputs(student, asked, channels_last), *by_width[n])
