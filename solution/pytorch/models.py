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
        # BEGIN SOLUTION: create the layer of OneLayerNN
        self.linear = nn.Linear(input_features, 1)
        # END SOLUTION

    def forward(self, X: Tensor) -> Tensor:
        """Map float32 features [n, input_features] to predictions [n, 1]."""
        # BEGIN SOLUTION: write the forward pass of OneLayerNN
        prediction: Tensor = self.linear(X)
        return prediction
        # END SOLUTION


class TwoLayerNN(nn.Module):
    """Two linear layers with an activation between them. The hidden size is yours to choose."""

    def __init__(self, input_features: int = 11) -> None:
        super().__init__()
        # BEGIN SOLUTION: create the layers of TwoLayerNN
        self.hidden = nn.Linear(input_features, 32)
        self.output = nn.Linear(32, 1)
        # END SOLUTION

    def forward(self, X: Tensor) -> Tensor:
        """Map float32 features [n, input_features] to predictions [n, 1]."""
        # BEGIN SOLUTION: write the forward pass of TwoLayerNN
        prediction: Tensor = self.output(torch.sigmoid(self.hidden(X)))
        return prediction
        # END SOLUTION


class CNN(nn.Module):
    """A convolutional classifier of 8 x 8 images, with at least one activation. The design is yours."""

    def __init__(self, input_channels: int = 1, class_num: int = 10) -> None:
        super().__init__()
        # BEGIN SOLUTION: create the layers of CNN
        self.conv1 = nn.Conv2d(input_channels, 16, kernel_size=3)  # 8 x 8 becomes 6 x 6
        self.conv2 = nn.Conv2d(16, 32, kernel_size=3)  # 6 x 6 becomes 4 x 4
        self.classify = nn.Linear(32 * 4 * 4, class_num)
        # END SOLUTION

    def forward(self, X: Tensor) -> Tensor:
        """Map float32 images [n, input_channels, 8, 8] to logits [n, class_num], with no softmax."""
        # BEGIN SOLUTION: write the forward pass of CNN
        features = torch.relu(self.conv2(torch.relu(self.conv1(X))))
        logits: Tensor = self.classify(features.flatten(start_dim=1))
        return logits
        # END SOLUTION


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
        # BEGIN SOLUTION: train for one epoch, and append to losses (and accuracies)
        model.train()
        loss_sum, correct, seen = 0.0, 0.0, 0
        for X, Y in dataloader:
            optimizer.zero_grad()
            output = model(X)
            loss = loss_func(output, Y)
            loss.backward()
            optimizer.step()
            loss_sum += loss.item() * len(X)
            seen += len(X)
            if correct_num_func:
                correct += correct_num_func(output, Y)
        losses.append(loss_sum / seen)
        accuracies.append(correct / seen)
        # END SOLUTION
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
    # BEGIN SOLUTION: write test
    model.eval()
    loss_sum, correct, seen = 0.0, 0.0, 0
    with torch.no_grad():
        for X, Y in dataloader:
            output = model(X)
            loss_sum += loss_func(output, Y).item() * len(X)
            seen += len(X)
            if correct_num_func:
                correct += correct_num_func(output, Y)
    return (loss_sum / seen, correct / seen) if correct_num_func else loss_sum / seen
    # END SOLUTION


def correct_predict_num(logit: Tensor, target: Tensor) -> int:
    """Count the rows of `logit` [n, classes] that are largest at their `target` [n], as a Python number."""
    # BEGIN SOLUTION: write correct_predict_num
    return int((logit.argmax(dim=1) == target).sum())
    # END SOLUTION
