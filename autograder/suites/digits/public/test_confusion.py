import numpy as np
from confusions import check_accuracy, check_matrix, confusion

from mlgrade import about, needs, require, weight


def outcomes(count, seed):
    """Classes of different sizes, and a classifier whose errors are not symmetric."""
    random = np.random.default_rng(seed)
    labels = np.r_[np.arange(10), random.choice(10, count - 10, p=np.arange(3, 13) / 75)]
    return labels, (labels + random.choice([0, 1, 3], count, p=[0.6, 0.3, 0.1])) % 10


@weight(1)
@about("digits.Confusion")
def test_confusion_diagonal(student):
    """Confusion puts a perfect classifier's results on the diagonal."""
    labels = np.arange(100) % 10
    matrix, _ = confusion(student, labels, labels)
    require(matrix.any(), "The confusion matrix is all zeros.")
    require(np.array_equal(matrix > 0, np.eye(10)), "Exactly the entries on the diagonal should be above zero.")


@weight(1.5)
@about("digits.Confusion")
def test_confusion_fractions(student, reference, grade):
    """Confusion gives, for each true class, the fractions of its predictions."""
    check_matrix(student, reference, grade, *outcomes(200, seed=0))


@weight(1.25)
@about("digits.Confusion")
def test_confusion_accuracy(student, grade):
    """Confusion gives the accuracy in percent."""
    check_accuracy(student, grade, *outcomes(200, seed=0))


@weight(0.75)
@about("digits.Confusion")
@needs(test_confusion_fractions, test_confusion_accuracy)
def test_confusion_last_batch(student, reference, grade):
    """Confusion counts a last batch that is smaller than the others."""
    check_matrix(student, reference, grade, *outcomes(180, seed=1))
    check_accuracy(student, grade, *outcomes(180, seed=1))
