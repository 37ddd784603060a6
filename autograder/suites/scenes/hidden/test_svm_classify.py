import numpy as np
from classes import CORNERS, classify, each, mixed, near, require_right

from mlgrade import about, needs, weight


@weight(1.5)
@about("svm_classify.svm_classify")
@needs("test_svm_predicts")
def test_svm_any_order(student, grade):
    """The training images may come in any order, and in categories of unequal size."""
    rng = np.random.default_rng(3)
    centres = np.pad(rng.permutation(CORNERS), ((0, 0), (4, 5)))
    train = near(centres, rng.permutation(each(rng.integers(10, 14, len(centres)))))
    seen = classify(student, grade, train, near(centres, mixed(len(train.labels)), seed=4), "linear")
    require_right(seen, "Categories that lie far apart are confused.", "Find each category's rows by train_labels.")
