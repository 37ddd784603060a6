import numpy as np
from plots import matrix_and_accuracy

from mlgrade import about, assert_close, needs, probes, weight


@weight(0.5)
@about("digits.Confusion")
@needs("test_confusion_last_batch")
def test_confusion_on_mnist(student, reference):
    """Confusion works on MNIST's shapes and int8 labels, also when a class is never predicted."""
    random = np.random.default_rng(7)
    labels = np.sort(random.integers(10, size=1751)).astype(np.int8)
    predicted = np.where(random.random(len(labels)) < 0.9, labels, random.integers(10, size=len(labels))).clip(max=8)
    got, expected = (
        matrix_and_accuracy(worker.run(probes.confusion, labels, predicted, (1, 28, 28)))
        for worker in (student, reference)
    )
    assert_close(got[0], expected[0], "the confusion matrix")
    assert_close(got[1], expected[1], "the accuracy")
