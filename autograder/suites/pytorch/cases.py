"""Small seeded inputs, and the checks that public and hidden tests share."""

import numpy as np

from mlgrade import as_array, as_tuple, assert_close, probes


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def regression(rows=10, batch_size=4, seed=0):
    """Weights, inputs, targets and a batch size. The last rows are far off, so a misweighted batch shows."""
    targets = normal(rows, 1, seed=seed + 2)
    targets[-2:] += 3
    return normal(1, 3, seed=seed), normal(rows, 3, seed=seed + 1), targets, batch_size


def classification(rows=14, batch_size=4, seed=0):
    """The model starts out right on the last rows and on some others."""
    weights, inputs = normal(3, 5, seed=seed), normal(rows, 5, seed=seed + 1)
    best = (inputs @ weights.T).argmax(axis=1)
    return weights, inputs, np.where(np.arange(rows) < rows // 2 - 1, (best + 1) % 3, best), batch_size


def pair(returned, function):
    return as_tuple(returned, ["loss", "accuracy"], f"the result of {function} with correct_num_func")


def loss_mistakes(batch_losses, rows):
    """What the usual mistakes make of these batch losses, which run along the last axis."""
    return {
        "This is the plain mean of the batch losses, but the last batch is smaller.": batch_losses.mean(-1),
        "This is the sum of the batch losses, not the loss per sample.": batch_losses.sum(-1),
        "Each batch's loss is already a mean, so it cannot just be added up and divided.": batch_losses.sum(-1) / rows,
        "This is the loss of the last batch alone.": batch_losses[..., -1],
    }


def bend(student, model, *shape):
    """How far the model is from a straight line, relative to the size of its outputs."""
    ends = 3 * normal(2, 16, *shape)
    inputs = np.concatenate([*ends, ends.mean(axis=0)])
    outputs = as_array(student.run(probes.forward, model, inputs, weight_scale=2), what=f"the output of {model}")
    first, second, middle = np.split(outputs, 3)
    return np.abs((first + second) / 2 - middle).max() / (np.abs(outputs).max() or 1)


def check_images(items, pixels, height, width):
    for (image, _), row in zip(items, pixels, strict=True):
        as_array(image, (1, height, width), "the image")
        stored_by_column = row.reshape(width, height).T.ravel()
        mistakes = {"The image is transposed: pixels are stored one row after another.": stored_by_column}
        assert_close(np.ravel(image), row, "the image, read row by row,", mistakes=mistakes)
