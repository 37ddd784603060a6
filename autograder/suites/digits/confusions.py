"""Checks of Confusion that public and hidden tests share."""

import numpy as np
from plots import matrix_and_accuracy

from mlgrade import assert_close, probes


def confusion(worker, labels, predicted, *image_shape):
    return matrix_and_accuracy(worker.run(probes.confusion, labels, predicted, *image_shape))


def check_matrix(student, reference, grade, labels, predicted, *image_shape):
    expected, _ = confusion(reference, labels, predicted, *image_shape)
    sizes, whole = np.bincount(labels), len(labels) // 50 * 50
    counts = expected * sizes[:, np.newaxis]
    once = np.zeros((len(labels) // 50 + 1, 10, 10))
    once[np.arange(len(labels)) // 50, labels, predicted] = 1
    by_column = counts / counts.sum(axis=0).clip(1e-9)
    mistakes = {
        "These are counts, not fractions.": counts,
        "The columns sum to 1; the rows should.": by_column,
        "Rows and columns are swapped: a row is a true class.": by_column.T,
        "Each column, not each row, was divided by the size of a class.": counts / sizes,
        "The whole matrix sums to 1; each row should.": counts / len(labels),
        "The rows have length 1; they should sum to 1.": counts / np.linalg.norm(counts, axis=1, keepdims=True),
        "A pair that repeats within a batch is counted only once.": once.sum(0) / once.sum((0, 2))[:, np.newaxis],
    }
    if whole < len(labels):
        mistakes["The last, smaller batch is left out."] = confusion(reference, labels[:whole], predicted[:whole])[0]
    matrix, _ = confusion(student, labels, predicted, *image_shape)
    with grade.allowing_slips():
        assert_close(matrix, expected, "the confusion matrix", mistakes=mistakes)


def check_accuracy(student, grade, labels, predicted, *image_shape):
    hits, whole = labels == predicted, len(labels) // 50 * 50
    mistakes = {"Only the last batch is counted.": 100 * hits[(len(hits) - 1) // 50 * 50 :].sum() / len(hits)}
    if whole < len(labels):
        mistakes["The last, smaller batch is left out."] = 100 * hits[:whole].sum() / len(hits)
    _, percent = confusion(student, labels, predicted, *image_shape)
    with grade.allowing_slips():
        assert_close(percent, 100 * hits.mean(), "the accuracy", factors={"the batch size": 50}, mistakes=mistakes)
