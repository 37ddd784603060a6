"""Data sets, their loaders, and plots for the report. Only MNISTDataset.__getitem__ is yours to write."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader, Dataset

Loaders = tuple[DataLoader[Any], DataLoader[Any]]


class WineDataset(Dataset[Any]):
    """An item is (float32 features [11], float tensor [1] holding the quality)."""

    def __init__(self, X: np.ndarray, Y: np.ndarray) -> None:
        self.X = X
        self.Y = torch.tensor(Y, dtype=torch.float32).reshape(-1, 1)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self.X[index], self.Y[index]


class MNISTDataset(Dataset[Any]):
    """Each row of X [n, height * width] is an image, stored one pixel row after another."""

    def __init__(self, X: np.ndarray, Y: np.ndarray, height: int = 8, width: int = 8) -> None:
        self.X = X
        self.Y = torch.tensor(Y, dtype=torch.long)
        self.h, self.w = height, width

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        """Return (image [1, h, w] as an array or tensor with its values unchanged, its label)."""
        # TODO: return one image and its label
        raise NotImplementedError("TODO: return one image and its label")


def get_wine_loader(batch_size: int, dataset: str = "data/wine.txt", test_size: float = 0.2) -> Loaders:
    """Shuffled training batches and ordered test batches. NumPy's global seed decides the split."""
    table = np.loadtxt(dataset, skiprows=1, dtype=np.float32)
    features = (table[:, 1:] - table[:, 1:].mean(axis=0)) / table[:, 1:].std(axis=0)
    X_train, X_test, Y_train, Y_test = train_test_split(features, table[:, 0], test_size=test_size)
    return (
        DataLoader(WineDataset(X_train, Y_train), batch_size, shuffle=True),
        DataLoader(WineDataset(X_test, Y_test), batch_size),
    )


def get_mnist_loader(
    batch_size: int,
    dataset: str = "data/digits.csv",
    test_size: float = 0.2,
    shuffle_train_label: bool = False,
    shuffle_ratio: float = 0.8,
) -> Loaders:
    """As for the wine. `shuffle_train_label` mixes up the leading `shuffle_ratio` of the training labels."""
    table = np.loadtxt(dataset, delimiter=",", dtype=np.float32)
    X_train, X_test, Y_train, Y_test = train_test_split(table[:, 1:], table[:, 0].astype(int), test_size=test_size)
    if shuffle_train_label:
        shuffle(Y_train, shuffle_ratio)
    return (
        DataLoader(MNISTDataset(X_train, Y_train), batch_size, shuffle=True),
        DataLoader(MNISTDataset(X_test, Y_test), batch_size),
    )


def shuffle(Y: np.ndarray, shuffle_ratio: float) -> None:
    """Permute the leading share of Y in place."""
    np.random.shuffle(Y[: int(len(Y) * shuffle_ratio)])


def _plot_by_epoch(values: Sequence[float], name: str) -> None:
    plt.figure()
    plt.plot(range(1, len(values) + 1), values)
    plt.gca().set(xlabel="Epoch", ylabel=name, title=f"Training {name.lower()}")
    plt.gca().locator_params(axis="x", integer=True)
    plt.show()


def visualize_loss(losses: Sequence[float]) -> None:
    _plot_by_epoch(losses, "Loss")


def visualize_accuracy(accuracies: Sequence[float]) -> None:
    _plot_by_epoch(accuracies, "Accuracy")


@torch.no_grad()
def _classify(model: torch.nn.Module, dataloader: DataLoader[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All images, predictions and labels of a loader."""
    model.eval()
    images, labels = (torch.cat(column) for column in zip(*dataloader, strict=True))
    return images.numpy(), model(images).max(dim=1).indices.numpy(), labels.numpy()


def plot_grid_common(images: np.ndarray, predictions: np.ndarray, labels: np.ndarray, row: int, col: int) -> None:
    _, grid = plt.subplots(row, col, figsize=(2 * col, 2 * row), squeeze=False, layout="constrained")
    for axes in grid.flat:
        axes.axis("off")
    for axes, image, prediction, label in zip(grid.flat, images, predictions, labels, strict=False):
        axes.imshow(image.squeeze(), cmap="gray_r")
        axes.set_title(f"true {label}, predicted {prediction}", color="black" if prediction == label else "red")
    plt.show()


def visualize_image(model: torch.nn.Module, dataloader: DataLoader[Any], row: int = 4, col: int = 4) -> None:
    plot_grid_common(*_classify(model, dataloader), row, col)


def visualize_misclassified_image(
    model: torch.nn.Module, dataloader: DataLoader[Any], row: int = 4, col: int = 4
) -> None:
    images, predictions, labels = _classify(model, dataloader)
    wrong = predictions != labels
    plot_grid_common(images[wrong], predictions[wrong], labels[wrong], row, col)


def visualize_confusion_matrix(model: torch.nn.Module, dataloader: DataLoader[Any], class_num: int = 10) -> None:
    _, predictions, labels = _classify(model, dataloader)
    counts = np.zeros((class_num, class_num), dtype=int)
    np.add.at(counts, (labels, predictions), 1)
    _, axes = plt.subplots()
    axes.imshow(counts, cmap="Blues")
    for (true, predicted), count in np.ndenumerate(counts):
        color = "white" if count > counts.max() / 2 else "black"
        axes.text(predicted, true, str(count), ha="center", va="center", color=color)
    axes.set(xlabel="Predicted", ylabel="True", xticks=range(class_num), yticks=range(class_num))
    plt.show()
