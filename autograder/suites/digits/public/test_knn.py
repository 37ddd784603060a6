import numpy as np
from neighbours import SKIPS, Problem, check_labels, predict, winners
from scipy.spatial.distance import cdist

from mlgrade import about, needs, require, weight

NAME = "kNNClassifierManual"
CALL = f"digits.{NAME}.__call__"
RANDOM = np.random.default_rng(0)
# Ten training images with a label each, so that a prediction shows which one was chosen.
TEN = Problem((RANDOM.uniform(0, 16, (10, 64)), RANDOM.permutation(10)), RANDOM.uniform(0, 16, (80, 64)), None)
# For each of many images, the labels of its neighbours from near to far.
RANKED = RANDOM.choice([1, 4, 6, 9], (60, 12))
FARTHEST = "These are the farthest training images, not the nearest."


@weight(1)
@about(CALL)
def test_knn_runs(student):
    """kNNClassifierManual gives each image one of the training labels."""
    predicted = predict(student, NAME, TEN._replace(train=(TEN.train[0], RANKED[0, :10])))
    hint = "Return labels of the training images, not their positions."
    require(np.isin(predicted, RANKED[0]).all(), "A prediction is not one of the training labels.", hint=hint)
    require(len(set(predicted)) > 1, "One class is always predicted, whatever the input.")


@weight(2.5)
@about(CALL)
@needs(test_knn_runs)
def test_knn_nearest(student, grade):
    """With k=1, kNNClassifierManual gives the label of the nearest image in Euclidean distance."""
    train, labels = TEN.train

    def by(metric):
        return labels[cdist(TEN.images, train, metric).argsort()].T

    mistakes = {
        SKIPS: by("euclidean")[1],
        FARTHEST: by("euclidean")[-1],
        "The distance is the sum of absolute differences, not the Euclidean one.": by("cityblock")[0],
        "The distance is the largest difference, not the Euclidean one.": by("chebyshev")[0],
        "The distance is an angle, not the Euclidean one.": by("cosine")[0],
        "The largest dot product is not the smallest distance.": labels[(TEN.images @ train.T).argmax(axis=1)],
    }
    with grade.allowing_slips():
        check_labels(predict(student, NAME, TEN, k=1), by("euclidean")[0], mistakes)


@weight(2.5)
@about(CALL)
@needs(test_knn_runs)
def test_knn_votes(student, grade):
    """kNNClassifierManual lets the k nearest images vote."""
    # The neighbours lie on a line, so that every kind of distance puts them in the same order.
    order = np.random.default_rng(1).permutation(12)
    train, image = np.full((12, 64), 2.0), np.full((1, 64), 2.0)
    train[:, 0] += order + 1
    with grade.allowing_slips():
        for k in (7, 3):
            problems = [Problem((train, labels[order]), image, None) for labels in RANKED]
            predicted = np.concatenate([predict(student, NAME, problem, k=k) for problem in problems])
            mistakes = {
                SKIPS: winners(RANKED[:, 1 : k + 1]),
                FARTHEST: winners(RANKED[:, -k:]),
                "Only the nearest image votes.": RANKED[:, 0],
                "Three images vote, whatever k is.": winners(RANKED[:, :3]),
                "The middle label is taken, not the most common one.": np.median(RANKED[:, :k], axis=1),
            }
            hint = "Each of the k nearest has one vote, and the most common label wins."
            check_labels(predicted, winners(RANKED[:, :k]), mistakes, hint)
