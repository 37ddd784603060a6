import models
import numpy as np

from mlgrade import about, accuracy, as_array, needs, require, weight


def fit(student, features, labels):
    model = student.clustering.fit_svm(features, labels)
    require(model is not None, "fit_svm returns None.", hint="Is a `return` missing?")
    return model


@weight(1)
@about("clustering.fit_svm")
def test_svm_separates(student):
    """fit_svm learns ten well separated classes."""
    features, labels = models.blobs(classes=10, width=40)
    right = accuracy(fit(student, features, labels).predict(features), labels)
    require(right > 0.95, f"The model from fit_svm labels only {right:.0%} of its own training points rightly.")


@weight(2)
@about("clustering.fit_svm")
@needs(test_svm_separates)
def test_svm_is_linear(student):
    """The SVM is linear."""
    points = np.random.default_rng(0).normal(size=(300, 2))
    wedges = (np.cos(3 * np.arctan2(*points.T)) > 0).astype(int)  # a kernel would bend to fit these
    grid = np.mgrid[-2:2:20j, -2:2:20j].reshape(2, -1).T
    features, queries = (np.pad(plane, [(0, 0), (0, 38)]) for plane in (points, grid))
    sides = as_array(fit(student, features, wedges).predict(queries), (400,)).reshape(20, 20)
    crossings = max(np.count_nonzero(np.diff(lines), axis=1).max() for lines in (sides, sides.T))
    require(crossings < 2, "The model from fit_svm has a curved boundary.", hint="SVC's default kernel is not linear.")
