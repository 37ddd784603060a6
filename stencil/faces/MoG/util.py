"""Loading the faces for the mixtures. Columns are samples."""

import numpy as np


def LoadData(fname: str) -> tuple[np.ndarray, ...]:
    """Return the train, validation and test inputs, then the three targets in the same order.

    Inputs are [2304, N] in 0..1, and targets are [N] in 0..6.
    """
    splits = ("train", "valid", "test")
    with np.load(fname) as data:
        inputs = [data[f"inputs_{split}"].reshape(-1, 48 * 48).T / 255.0 for split in splits]
        targets = [data[f"target_{split}"] for split in splits]
    return (*inputs, *targets)


def LoadDataQ4(fname: str) -> dict[str, np.ndarray]:
    """The angry and the happy faces, under keys such as x_train_anger and y_test_happy.

    Each x is [2304, N]. Each y is [N]: 0 for anger and 1 for happy.
    """
    loaded = LoadData(fname)
    data = {}
    for split, inputs, targets in zip(("train", "valid", "test"), loaded[:3], loaded[3:], strict=True):
        for label, (expression, target) in enumerate((("anger", 0), ("happy", 3))):
            chosen = targets == target
            data[f"x_{split}_{expression}"] = inputs[:, chosen]
            data[f"y_{split}_{expression}"] = np.full(chosen.sum(), label)
    return data
