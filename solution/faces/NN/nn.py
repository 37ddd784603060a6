"""A fully connected network with two hidden layers. Rows are samples.

E is the loss, and grad_y always stands for dE/dy. `python nn.py` checks your gradients, then trains.
"""

from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import numpy as np
from util import DisplayPlot, LoadData

Arrays = dict[str, np.ndarray]
Forward = Callable[[Arrays, np.ndarray], Arrays]
Backward = Callable[[Arrays, np.ndarray, Arrays], None]
Update = Callable[[Arrays, float, float], None]
Stats = dict[str, list[tuple[int, float]]]

PARAMETERS = ("W1", "W2", "W3", "b1", "b2", "b3")


def InitNN(num_inputs: int, num_hiddens: Sequence[int], num_outputs: int) -> Arrays:
    """A new model: weights W1, W2, W3 of shape [in, out] and biases b1, b2, b3 of shape [out]."""
    first, second = num_hiddens
    return {
        "W1": 0.1 * np.random.randn(num_inputs, first),
        "W2": 0.1 * np.random.randn(first, second),
        "W3": 0.01 * np.random.randn(second, num_outputs),
        "b1": np.zeros(first),
        "b2": np.zeros(second),
        "b3": np.zeros(num_outputs),
    }


def Affine(x: np.ndarray, w: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Map x [N, in] to y [N, out] with weights w [in, out] and biases b [out]."""
    y: np.ndarray = x @ w + b
    return y


def AffineBackward(grad_y: np.ndarray, x: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return (grad_x, grad_w, grad_b), shaped like x, w and b, from grad_y [N, out].

    Do not divide by the batch size: Train has done that to grad_y already.
    """
    # BEGIN SOLUTION: compute the gradients of the affine layer
    grad_x = grad_y @ w.T
    grad_w = x.T @ grad_y
    grad_b = grad_y.sum(axis=0)
    return grad_x, grad_w, grad_b
    # END SOLUTION


def ReLU(x: np.ndarray) -> np.ndarray:
    """Replace negative entries with zero."""
    y: np.ndarray = np.maximum(x, 0.0)
    return y


def ReLUBackward(grad_y: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return grad_x for the layer y = ReLU(x). All four have one shape: 2-D here, 4-D in the CNN."""
    # BEGIN SOLUTION: compute the gradient of the ReLU layer
    return np.where(x > 0, grad_y, 0.0)
    # END SOLUTION


def Softmax(x: np.ndarray) -> np.ndarray:
    """Turn each row of logits into probabilities."""
    scores = np.exp(x - x.max(axis=1, keepdims=True))
    probabilities: np.ndarray = scores / scores.sum(axis=1, keepdims=True)
    return probabilities


def NNForward(model: Arrays, x: np.ndarray) -> Arrays:
    """Every layer's output for the batch x [N, in]; "y" holds the logits."""
    h1 = Affine(x, model["W1"], model["b1"])
    h1r = ReLU(h1)
    h2 = Affine(h1r, model["W2"], model["b2"])
    h2r = ReLU(h2)
    y = Affine(h2r, model["W3"], model["b3"])
    return {"x": x, "h1": h1, "h1r": h1r, "h2": h2, "h2r": h2r, "y": y}


def NNBackward(model: Arrays, err: np.ndarray, var: Arrays) -> None:
    """Store dE_dW1, ..., dE_db3 in the model. err is dE/dy, and var comes from NNForward."""
    dE_dh2r, model["dE_dW3"], model["dE_db3"] = AffineBackward(err, var["h2r"], model["W3"])
    dE_dh2 = ReLUBackward(dE_dh2r, var["h2"], var["h2r"])
    dE_dh1r, model["dE_dW2"], model["dE_db2"] = AffineBackward(dE_dh2, var["h1r"], model["W2"])
    dE_dh1 = ReLUBackward(dE_dh1r, var["h1"], var["h1r"])
    _, model["dE_dW1"], model["dE_db1"] = AffineBackward(dE_dh1, var["x"], model["W1"])


def NNUpdate(model: Arrays, eps: float, momentum: float) -> None:
    """Take one step of gradient descent with momentum, for all six parameters.

    A parameter's step is its plain gradient-descent step, with learning rate eps, plus `momentum`
    times its previous step. The gradient of model["W1"] is model["dE_dW1"], and so on.
    Keep what you need between calls in `model`, under keys of your choice; you may extend InitNN.
    """
    # BEGIN SOLUTION: update the weights and biases with momentum
    for name in PARAMETERS:
        previous = model.get(f"velocity_{name}", 0.0)
        velocity = momentum * previous - eps * model[f"dE_d{name}"]
        model[f"velocity_{name}"] = velocity
        model[name] = model[name] + velocity
    # END SOLUTION


def Score(logits: np.ndarray, target: np.ndarray) -> tuple[float, float]:
    """Cross-entropy per sample, and accuracy as a fraction, against one-hot targets."""
    log_probabilities = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    cross_entropy = -np.sum(target * log_probabilities) / len(target)
    return float(cross_entropy), float(np.mean(logits.argmax(axis=1) == target.argmax(axis=1)))


def Batches(num_samples: int, batch_size: int) -> list[slice]:
    """Slices that cover the samples in order. A batch size of -1 takes them all at once."""
    size = num_samples if batch_size == -1 else batch_size
    return [slice(start, start + size) for start in range(0, num_samples, size)]


def Evaluate(
    inputs: np.ndarray, target: np.ndarray, model: Arrays, forward: Forward, batch_size: int = -1
) -> tuple[float, float]:
    """The model's cross-entropy per sample and its accuracy, as a fraction."""
    logits = [forward(model, inputs[batch])["y"] for batch in Batches(len(inputs), batch_size)]
    return Score(np.concatenate(logits), target)


def Train(
    model: Arrays,
    forward: Forward,
    backward: Backward,
    update: Update,
    eps: float,
    momentum: float,
    num_epochs: int,
    batch_size: int,
) -> tuple[Arrays, Stats]:
    """Train on the faces; return the model and its statistics.

    These are lists of (epoch, value) under train_ce, valid_ce, train_acc and valid_acc.
    The training values are gathered during the epoch, from each batch before its update.
    """
    x_train, x_valid, x_test, t_train, t_valid, t_test = LoadData("../toronto_face.npz")
    stats: Stats = {"train_ce": [], "train_acc": [], "valid_ce": [], "valid_acc": []}
    for epoch in range(num_epochs):
        order = np.random.permutation(len(x_train))
        logits = np.empty_like(t_train)
        for batch in Batches(len(order), batch_size):
            rows = order[batch]
            var = forward(model, x_train[rows])
            logits[rows] = var["y"]
            backward(model, (Softmax(var["y"]) - t_train[rows]) / len(rows), var)
            update(model, eps, momentum)
        scores = (*Score(logits, t_train), *Evaluate(x_valid, t_valid, model, forward, batch_size))
        for curve, score in zip(stats.values(), scores, strict=True):
            curve.append((epoch, score))
        if epoch % max(num_epochs // 10, 1) == 0 or epoch == num_epochs - 1:
            print(f"epoch {epoch:4d}", *(f" {name} {curve[-1][1]:.3f}" for name, curve in stats.items()))
    test_ce, test_acc = Evaluate(x_test, t_test, model, forward, batch_size)
    print(f"finished    test_ce {test_ce:.3f}  test_acc {test_acc:.3f}")
    return model, stats


def CheckGrad(model: Arrays, forward: Forward, backward: Backward, name: str, x: np.ndarray) -> None:
    """Assert that up to 20 entries of one parameter's gradient agree with finite differences."""
    np.random.seed(0)
    var = forward(model, x)
    err = np.random.randn(*var["y"].shape)
    backward(model, err, var)
    step = 1e-7
    for entry in np.random.permutation(model[name].size)[:20]:
        nudge = np.zeros(model[name].shape)
        nudge.flat[entry] = step
        above = forward({**model, name: model[name] + nudge}, x)["y"]
        below = forward({**model, name: model[name] - nudge}, x)["y"]
        numerical = np.sum(err * (above - below)) / (2 * step)
        np.testing.assert_almost_equal(
            model[f"dE_d{name}"].flat[entry], numerical, decimal=3, err_msg=f"dE_d{name} is wrong"
        )


def main() -> None:
    """Check the gradients, train with the default settings and show the curves."""
    model = InitNN(num_inputs=2304, num_hiddens=[16, 32], num_outputs=7)
    x = np.random.rand(10, 2304)
    for name in reversed(PARAMETERS):
        CheckGrad(model, NNForward, NNBackward, name, x)
    _, stats = Train(model, NNForward, NNBackward, NNUpdate, eps=0.01, momentum=0.0, num_epochs=1000, batch_size=100)
    DisplayPlot(stats["train_ce"], stats["valid_ce"], "Cross-entropy", number=0)
    DisplayPlot(stats["train_acc"], stats["valid_acc"], "Accuracy", number=1)
    plt.show()


if __name__ == "__main__":
    main()
