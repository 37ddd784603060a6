import numpy as np
from plots import matrix_and_accuracy

from mlgrade import about, assert_close, needs, probes, require, weight


def outcomes(count, seed):
    """Classes of different sizes, and a classifier whose errors are not symmetric."""
    random = np.random.default_rng(seed)
    labels = np.r_[np.arange(10), random.choice(10, count - 10, p=np.arange(3, 13) / 75)]
    return labels, (labels + random.choice([0, 1, 3], count, p=[0.6, 0.3, 0.1])) % 10


def confusion(worker, labels, predicted):
    return matrix_and_accuracy(worker.run(probes.confusion, labels, predicted))


@weight(0.5)
@about("digits.Confusion")
def test_confusion_diagonal(student):
    """Confusion puts a perfect classifier's results on the diagonal."""
    labels = np.arange(100) % 10
    matrix, _ = confusion(student, labels, labels)
    require(matrix.any(), "The confusion matrix is all zeros.")
    require(np.array_equal(matrix > 0, np.eye(10)), "Exactly the entries on the diagonal should be above zero.")


@weight(2)
@about("digits.Confusion")
@needs(test_confusion_diagonal)
def test_confusion_fractions(student, reference):
    """Confusion gives, for each true class, the fractions of its predictions."""
    labels, predicted = outcomes(200, seed=0)
    expected, _ = confusion(reference, labels, predicted)
    sizes = np.bincount(labels)
    counts = expected * sizes[:, np.newaxis]
    once = np.zeros((4, 10, 10))
    once[np.arange(200) // 50, labels, predicted] = 1
    mistakes = {
        "These are counts, not fractions.": counts,
        "The columns sum to 1; the rows should.": counts / counts.sum(axis=0),
        "Rows and columns are swapped: a row is a true class.": (counts / counts.sum(axis=0)).T,
        "Each column, not each row, was divided by the size of a class.": counts / sizes,
        "The whole matrix sums to 1; each row should.": counts / len(labels),
        "The rows have length 1; they should sum to 1.": counts / np.linalg.norm(counts, axis=1, keepdims=True),
        "A pair that repeats within a batch is counted only once.": once.sum(0) / once.sum((0, 2))[:, np.newaxis],
    }
    assert_close(confusion(student, labels, predicted)[0], expected, "the confusion matrix", mistakes=mistakes)


@weight(1)
@about("digits.Confusion")
@needs(test_confusion_diagonal)
def test_confusion_accuracy(student):
    """Confusion gives the accuracy in percent."""
    labels, predicted = outcomes(200, seed=0)
    hits = labels == predicted
    mistakes = {"Only the last batch is counted.": hits[-50:].sum() / 2}
    percent = confusion(student, labels, predicted)[1]
    assert_close(percent, 100 * hits.mean(), "the accuracy", factors={"the batch size": 50}, mistakes=mistakes)


@weight(1)
@about("digits.Confusion")
@needs(test_confusion_fractions, test_confusion_accuracy)
def test_confusion_last_batch(student, reference):
    """Confusion counts a last batch that is smaller than the others."""
    labels, predicted = outcomes(180, seed=1)
    expected = confusion(reference, labels, predicted)
    mistakes = {"The last 30 images are left out.": confusion(reference, labels[:150], predicted[:150])[0]}
    matrix, percent = confusion(student, labels, predicted)
    assert_close(matrix, expected[0], "the confusion matrix", mistakes=mistakes)
    assert_close(percent, expected[1], "the accuracy", hint="The last batch has 30 images, not 50.")
