from neighbours import check_labels, cloud_problem, digit_problem, predict, untied

from mlgrade import about, needs, weight

NAME = "PCAKNNClassifier"


@weight(1.5)
@about("digits.PCAKNNClassifier")
@needs("test_pca_components")
def test_pca_on_other_data(student, reference, data):
    """By default PCAKNNClassifier has 25 components and k=3, for few training images and for many."""
    for problem in (cloud_problem(11, train=100), digit_problem(data, 15, wrong_labels=0.7, train=900, test=180)):
        check_labels(predict(student, NAME, problem), untied(reference, NAME, problem))
