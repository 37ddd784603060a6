"""Three networks, and the loops that train and test any of them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

LossFunction = Callable[[Tensor, Tensor], Tensor]
CountFunction = Callable[[Tensor, Tensor], float]


class OneLayerNN(nn.Module):
    """Linear regression: one linear layer and no activation."""

    def __init__(self, input_features: int = 11) -> None:
        super().__init__()
        # TODO: create the layer of OneLayerNN
        raise NotImplementedError("TODO: create the layer of OneLayerNN")

    def forward(self, X: Tensor) -> Tensor:
        """Map float32 features [n, input_features] to predictions [n, 1]."""
        # TODO: write the forward pass of OneLayerNN
        raise NotImplementedError("TODO: write the forward pass of OneLayerNN")


class TwoLayerNN(nn.Module):
    """Two linear layers with an activation between them. The hidden size is yours to choose."""

    def __init__(self, input_features: int = 11) -> None:
        super().__init__()
        # TODO: create the layers of TwoLayerNN
        raise NotImplementedError("TODO: create the layers of TwoLayerNN")

    def forward(self, X: Tensor) -> Tensor:
        """Map float32 features [n, input_features] to predictions [n, 1]."""
        # TODO: write the forward pass of TwoLayerNN
        raise NotImplementedError("TODO: write the forward pass of TwoLayerNN")


class CNN(nn.Module):
    """A convolutional classifier of 8 x 8 images, with at least one activation. The design is yours."""

    def __init__(self, input_channels: int = 1, class_num: int = 10) -> None:
        super().__init__()
        # TODO: create the layers of CNN
        raise NotImplementedError("TODO: create the layers of CNN")

    def forward(self, X: Tensor) -> Tensor:
        """Map float32 images [n, input_channels, 8, 8] to logits [n, class_num], with no softmax."""
        # TODO: write the forward pass of CNN
        raise NotImplementedError("TODO: write the forward pass of CNN")


def train(
    model: nn.Module,
    dataloader: DataLoader[Any],
    loss_func: LossFunction,
    optimizer: torch.optim.Optimizer,
    num_epoch: int,
    correct_num_func: CountFunction | None = None,
    print_info: bool = True,
) -> Any:
    """Train in training mode, with one update for each batch.

    Returns a list with the loss of each epoch; with `correct_num_func`, the pair (losses, accuracies).
    An epoch's loss is per sample: `loss_func` gives a batch's mean, and the last batch may be smaller.
    Its accuracy is a fraction in [0, 1]. Both come from each batch's output before that batch's update.
    """
    losses: list[float] = []
    accuracies: list[float] = []
    for epoch in range(num_epoch):
        # TODO: train for one epoch, and append to losses (and accuracies)
        raise NotImplementedError("TODO: train for one epoch, and append to losses (and accuracies)")
        if print_info:
            accuracy = f", accuracy {accuracies[-1]:.2%}" if correct_num_func else ""
            print(f"Epoch {epoch + 1}/{num_epoch}: loss {losses[-1]:.4f}{accuracy}")
    return (losses, accuracies) if correct_num_func else losses


def test(
    model: nn.Module,
    dataloader: DataLoader[Any],
    loss_func: LossFunction,
    correct_num_func: CountFunction | None = None,
) -> Any:
    """Measure a model in evaluation mode, without gradients and without changing it.

    Returns the loss per sample; with `correct_num_func`, the pair (loss, accuracy as a fraction).
    """
    # TODO: write test
    raise NotImplementedError("TODO: write test")


def correct_predict_num(logit: Tensor, target: Tensor) -> int:
    """Count the rows of `logit` [n, classes] that are largest at their `target` [n], as a Python number."""
    # TODO: write correct_predict_num
    raise NotImplementedError("TODO: write correct_predict_num")
