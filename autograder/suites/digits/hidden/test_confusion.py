import numpy as np
from confusions import check_accuracy, check_matrix

from mlgrade import about, needs, weight


@weight(0.5)
@about("digits.Confusion")
@needs("test_confusion_last_batch")
def test_confusion_on_mnist(student, reference, grade):
    """Confusion works on MNIST's shapes and int8 labels, also when a class is never predicted."""
    random = np.random.default_rng(7)
    labels = np.sort(random.integers(10, size=1771)).astype(np.int8)
    predicted = np.where(random.random(len(labels)) < 0.9, labels, random.integers(10, size=len(labels))).clip(max=8)
    check_matrix(student, reference, grade, labels, predicted, (1, 28, 28))
    check_accuracy(student, grade, labels, predicted, (1, 28, 28))
