from neighbours import check_components, check_labels, cloud_problem, digit_problem, predict, untied

from mlgrade import about, needs, weight

NAME = "PCAKNNClassifier"


@weight(1)
@about(f"digits.{NAME}.train")
@needs("test_pca_learns", "test_pca_components")
def test_pca_on_other_data(with_known_knn, reference, data, grade):
    """PCAKNNClassifier is right for new images, with 25 components and k=3 by default and with few components."""
    student, digits = with_known_knn, digit_problem(data, 15, wrong_labels=0.7, train=900, test=180)
    with grade.allowing_slips():
        check_components(student, reference, cloud_problem(11, train=100))
        for settings in ({}, {"components": 6, "k": 7}):
            check_labels(predict(student, NAME, digits, **settings), untied(reference, NAME, digits, **settings))
