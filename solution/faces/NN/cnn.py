"""A network with two convolutional layers. Images are [N, H, W, C] and filters are [I, J, C, K].

Finish nn.py first: its layers are used here. `python cnn.py` checks your gradients, then trains.
"""

import matplotlib.pyplot as plt
import numpy as np
from conv2d import conv2d as Conv2D
from nn import Affine, AffineBackward, CheckGrad, NNUpdate, ReLU, ReLUBackward, Train
from util import DisplayPlot

Arrays = dict[str, np.ndarray]


def InitCNN(num_channels: int, filter_size: int, num_filters_1: int, num_filters_2: int, num_outputs: int) -> Arrays:
    """A new model: filters W1 and W2, output weights W3, and biases b1, b2, b3."""
    return {
        "W1": 0.1 * np.random.randn(filter_size, filter_size, num_channels, num_filters_1),
        "W2": 0.1 * np.random.randn(filter_size, filter_size, num_filters_1, num_filters_2),
        # Pooling by 3 and then by 2 leaves 8 x 8 of the 48 x 48 positions.
        "W3": 0.01 * np.random.randn(num_filters_2 * 64, num_outputs),
        "b1": np.zeros(num_filters_1),
        "b2": np.zeros(num_filters_2),
        "b3": np.zeros(num_outputs),
    }


def Tiles(x: np.ndarray, ratio: int) -> np.ndarray:
    """View images as [N, H / ratio, ratio, W / ratio, ratio, C]."""
    count, height, width, channels = x.shape
    return x.reshape(count, height // ratio, ratio, width // ratio, ratio, channels)


def MaxPool(x: np.ndarray, ratio: int) -> np.ndarray:
    """Keep the largest value of each ratio x ratio tile."""
    y: np.ndarray = Tiles(x, ratio).max(axis=2).max(axis=3)
    return y


def MaxPoolBackward(grad_y: np.ndarray, x: np.ndarray, y: np.ndarray, ratio: int) -> np.ndarray:
    """Return grad_x for y = MaxPool(x, ratio). Tied maxima each get the whole gradient."""
    grad_tiles: np.ndarray = (Tiles(x, ratio) == Tiles(y, 1)) * Tiles(grad_y, 1)
    return grad_tiles.reshape(x.shape)


def Conv2DBackward(grad_y: np.ndarray, x: np.ndarray, y: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return (grad_x, grad_w), shaped like x and w, for the layer y = Conv2D(x, w).

    x is [N, H, W, C], w is [I, J, C, K], and y and grad_y are [N, H, W, K]. I and J are odd.
    Neither images nor filters need be square. Conv2D(..., pad=(P, Q)) pads as the handout does.
    """
    # BEGIN SOLUTION: compute the gradients of the convolutional layer
    padding = (w.shape[0] - 1, w.shape[1] - 1)
    # A pixel reaches its outputs through the filter back to front, and from channel C to channel K.
    transposed_filters = w[::-1, ::-1].transpose(0, 1, 3, 2)
    grad_x = Conv2D(grad_y, transposed_filters, pad=padding)
    # With the samples in the place of the channels, the convolution sums over the batch.
    by_channel = Conv2D(x.transpose(3, 1, 2, 0), grad_y.transpose(1, 2, 0, 3), pad=padding)
    return grad_x, by_channel.transpose(1, 2, 0, 3)
    # END SOLUTION


def CNNForward(model: Arrays, x: np.ndarray) -> Arrays:
    """Every layer's output for the batch x [N, 2304]; "y" holds the logits."""
    var: Arrays = {"x": x.reshape(-1, 48, 48, 1)}
    var["h1c"] = Conv2D(var["x"], model["W1"]) + model["b1"]
    var["h1r"] = ReLU(var["h1c"])
    var["h1p"] = MaxPool(var["h1r"], 3)
    var["h2c"] = Conv2D(var["h1p"], model["W2"]) + model["b2"]
    var["h2r"] = ReLU(var["h2c"])
    var["h2p"] = MaxPool(var["h2r"], 2)
    var["h2p_"] = var["h2p"].reshape(len(var["x"]), -1)
    var["y"] = Affine(var["h2p_"], model["W3"], model["b3"])
    return var


def CNNBackward(model: Arrays, err: np.ndarray, var: Arrays) -> None:
    """Store dE_dW1, ..., dE_db3 in the model. err is dE/dy, and var comes from CNNForward."""
    dE_dh2p_, model["dE_dW3"], model["dE_db3"] = AffineBackward(err, var["h2p_"], model["W3"])
    dE_dh2r = MaxPoolBackward(dE_dh2p_.reshape(var["h2p"].shape), var["h2r"], var["h2p"], 2)
    dE_dh2c = ReLUBackward(dE_dh2r, var["h2c"], var["h2r"])
    model["dE_db2"] = dE_dh2c.sum(axis=(0, 1, 2))
    dE_dh1p, model["dE_dW2"] = Conv2DBackward(dE_dh2c, var["h1p"], var["h2c"], model["W2"])
    dE_dh1r = MaxPoolBackward(dE_dh1p, var["h1r"], var["h1p"], 3)
    dE_dh1c = ReLUBackward(dE_dh1r, var["h1c"], var["h1r"])
    model["dE_db1"] = dE_dh1c.sum(axis=(0, 1, 2))
    _, model["dE_dW1"] = Conv2DBackward(dE_dh1c, var["x"], var["h1c"], model["W1"])


def CNNUpdate(model: Arrays, eps: float, momentum: float) -> None:
    """Take one step of gradient descent with momentum. The contract is that of NNUpdate."""
    # BEGIN SOLUTION: update the filters, weights and biases with momentum
    NNUpdate(model, eps, momentum)
    # END SOLUTION


def main() -> None:
    """Check the gradients, train with the default settings and show the curves."""
    model = InitCNN(num_channels=1, filter_size=5, num_filters_1=8, num_filters_2=16, num_outputs=7)
    x = np.random.rand(10, 2304)
    for name in ("b3", "W3", "b2", "W2", "b1", "W1"):
        CheckGrad(model, CNNForward, CNNBackward, name, x)
    _, stats = Train(model, CNNForward, CNNBackward, CNNUpdate, eps=0.1, momentum=0.0, num_epochs=30, batch_size=100)
    DisplayPlot(stats["train_ce"], stats["valid_ce"], "Cross-entropy", number=0)
    DisplayPlot(stats["train_acc"], stats["valid_acc"], "Accuracy", number=1)
    plt.show()


if __name__ == "__main__":
    main()
