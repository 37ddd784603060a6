from neighbours import SKIPS, check_labels, digit_problem, predict, untied, winners
from scipy.spatial.distance import cdist

from mlgrade import about, needs, weight

NAME = "kNNClassifierManual"


@weight(1)
@about("digits.kNNClassifierManual.__call__")
@needs("test_knn_nearest", "test_knn_votes")
def test_knn_on_other_digits(student, reference, data, grade):
    """kNNClassifierManual works for an even k, a single image, and as many training images as the notebook has."""
    problem = digit_problem(data, 14, wrong_labels=0.6, train=1617, test=51)
    ranked = problem.train[1][cdist(problem.images, problem.train[0]).argsort()]
    with grade.allowing_slips():
        for k, settings in ((4, {"k": 4}), (3, {})):
            predicted, expected = (
                predict(student, NAME, problem, **settings),
                untied(reference, NAME, problem, **settings),
            )
            check_labels(predicted, expected, {SKIPS: winners(ranked[:, 1 : k + 1])})
