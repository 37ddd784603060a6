from neighbours import check_components, cloud_problem, differing, digit_problem, predict
from plots import matrix_and_accuracy

from mlgrade import about, accuracy, assert_close, probes, require, weight

NAME = "PCAKNNClassifier"


@weight(2)
@about("digits.PCAKNNClassifier")
def test_pca_learns(with_known_knn, data):
    """PCAKNNClassifier recognises digits, however many it is given at a time."""
    student, problem = with_known_knn, digit_problem(data, 5, train=500)
    predicted = predict(student, NAME, problem)
    hint = "Project new images with the mean and the components of the training images."
    together, apart = (predict(student, NAME, problem, batch, k=1) for batch in (len(problem.images), 50))
    require(not differing(together, apart), "An image's label depends on the other images in its batch.", hint=hint)
    score = accuracy(predicted, problem.truth)
    hint = "Are these the directions of greatest variance, and are all images projected in the same way?"
    require(score >= 0.8, "Too few digits are recognised.", hint=hint, detail=f"Got {score:.0%}, expected 80% or more.")


def on_itself(problem):
    """The training images as the batch, so that components which are found again for each batch cost only once."""
    return problem._replace(images=problem.train[0])


@weight(2)
@about("digits.PCAKNNClassifier.train")
def test_pca_components(with_known_knn, reference, grade):
    """PCAKNNClassifier measures distances along the first 25 principal components."""
    with grade.allowing_slips():
        check_components(with_known_knn, reference, on_itself(cloud_problem(seed=0, train=300)), components=25, k=3)


@weight(1)
@about("digits.PCAKNNClassifier.__init__")
def test_pca_settings(with_known_knn):
    """PCAKNNClassifier uses the components and the k that it is given."""
    problem = on_itself(cloud_problem(seed=1))
    usual, *changed = (
        predict(with_known_knn, NAME, problem, len(problem.images), components=components, k=k)
        for components, k in ((25, 3), (6, 3), (25, 7))
    )
    for name, predicted in zip(("components", "k"), changed, strict=True):
        require(differing(predicted, usual), f"Another value of `{name}` changes nothing.")


@weight(1)
@about("digits.pca_confusion")
def test_pca_cell(with_known_knn, data, grade):
    """The answer cell pca_confusion sets M_pca and acc_pca."""
    problem = digit_problem(data, 6, wrong_labels=0.4, train=200, test=100)
    seen = with_known_knn.run(probes.pca_cell, problem.train, (problem.images, problem.truth))
    answer, expected, on_train = (matrix_and_accuracy(seen[key]) for key in ("answer", "on test", "on train"))
    hint = "It should be that of pcaknnClassifier on the test images."
    with grade.allowing_slips():
        for index, name in enumerate(["M_pca", "acc_pca"]):
            mistakes = {"It is that of the training images.": on_train[index]}
            assert_close(answer[index], expected[index], name, hint=hint, mistakes=mistakes)
