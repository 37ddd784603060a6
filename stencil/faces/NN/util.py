"""Loading, saving and plotting for the networks. Rows are samples."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np


def LoadData(fname: str) -> tuple[np.ndarray, ...]:
    """Return the train, validation and test inputs, then the three targets in the same order.

    Inputs are [N, 2304] in 0..1, and targets are one-hot, [N, 7].
    """
    splits = ("train", "valid", "test")
    with np.load(fname) as data:
        inputs = [data[f"inputs_{split}"].reshape(-1, 48 * 48) / 255.0 for split in splits]
        targets = [np.eye(7)[data[f"target_{split}"]] for split in splits]
    return (*inputs, *targets)


def Save(fname: str, data: dict[str, np.ndarray]) -> None:
    """Write a model, or the statistics of a training run, to an .npz file."""
    np.savez_compressed(fname, allow_pickle=False, **data)


def Load(fname: str) -> dict[str, np.ndarray]:
    """Read what Save wrote."""
    with np.load(fname) as data:
        return dict(data)


def DisplayPlot(
    train: Sequence[tuple[int, float]], valid: Sequence[tuple[int, float]], ylabel: str, number: int = 0
) -> None:
    """Draw two lists of (epoch, value) in figure `number`."""
    plt.figure(number, clear=True)
    plt.plot(*np.transpose(train), label="Training")
    plt.plot(*np.transpose(valid), label="Validation")
    plt.xlabel("Epoch")
    plt.ylabel(ylabel)
    plt.legend()
