from neighbours import check_labels, digit_problem, predict, untied

from mlgrade import about, needs, weight

NAME = "kNNClassifierManual"


@weight(1)
@about("digits.kNNClassifierManual.__call__")
@needs("test_knn_nearest", "test_knn_votes")
def test_knn_on_other_digits(student, reference, data):
    """kNNClassifierManual works for an even k, a single image, and as many training images as the notebook has."""
    problem = digit_problem(data, 14, wrong_labels=0.6, train=1617, test=51)
    check_labels(predict(student, NAME, problem, k=4), untied(reference, NAME, problem, k=4))
    check_labels(predict(student, NAME, problem), untied(reference, NAME, problem))
