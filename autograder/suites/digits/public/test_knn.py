import numpy as np
from neighbours import Problem, check_votes, digit_problem, predict

from mlgrade import about, needs, require, weight

# Offsets from the image to classify. Each is the one that some way of measuring would choose.
NEAREST = 6
NEIGHBOURS = {
    2: ((4.2, 0, 0), "This neighbour is nearest in the sum of absolute differences, not in Euclidean distance."),
    8: ((-2.5, -2.5, -2.5), "This neighbour is nearest in the largest or the signed difference, not in distance."),
    NEAREST: ((3, -2, 1), ""),
    5: ((-7, 7, -7), "This is the farthest training image."),
    9: ((6, 6, 6), "This neighbour has the largest dot product, which is not the smallest distance."),
}


@weight(2)
@about("digits.kNNClassifierManual.__call__")
def test_knn_nearest(student):
    """With k=1, kNNClassifierManual gives the label of the nearest image in Euclidean distance."""
    train = np.full((len(NEIGHBOURS), 64), 8.0)
    train[:, :3] += [offset for offset, _ in NEIGHBOURS.values()]
    labels = np.array(list(NEIGHBOURS))
    problem = Problem((train, labels), np.vstack([np.full(64, 8.0), train + 0.1]), np.r_[NEAREST, labels])
    predicted = predict(student, "kNNClassifierManual", problem, k=1)
    hint = NEIGHBOURS.get(predicted[0], ((), "Return labels of the training images, not their positions."))[1]
    if len(set(predicted)) == 1:
        hint = "One class is always predicted, whatever the input."
    detail = f"Got {predicted.tolist()}, expected {problem.truth.tolist()}."
    require(np.array_equal(predicted, problem.truth), "A predicted label is wrong.", hint=hint, detail=detail)


@weight(3)
@about("digits.kNNClassifierManual.__call__")
@needs(test_knn_nearest)
def test_knn_votes(student, reference, data):
    """kNNClassifierManual lets the k nearest images vote."""
    problem = digit_problem(data, 4, wrong_labels=0.6)
    for k in (3, 7):
        check_votes(student, reference, "kNNClassifierManual", problem, k)
