"""One-vs-all classification with support vector machines."""

import numpy as np
from sklearn import svm


def svm_classify(
    train_image_feats: np.ndarray, train_labels: np.ndarray, test_image_feats: np.ndarray, kernel_type: str
) -> np.ndarray:
    """Train one two-class SVM per category, and give each test image the category of the most confident one.

    Use svm.SVC or svm.LinearSVC, but no ready-made multi-class wrapper. Every svm.SVC must be given
    decision_function_shape="ovo", or this part scores 0. Accuracy depends on C, so try several values.
    Leave the arguments unchanged.

    Args:
        train_image_feats: (N, d).
        train_labels: (N,) category names.
        test_image_feats: (M, d), for any M.
        kernel_type: "linear" or "RBF".

    Returns:
        (M,) NumPy array of category names.
    """
    categories = np.unique(train_labels)

    # TODO: train one SVM per category against the rest, and pick the highest decision value
    raise NotImplementedError("TODO: train one SVM per category against the rest, and pick the highest decision value")
