import numpy as np
from neighbours import check_labels, check_votes, cloud_problem, differing, digit_problem, predict, untied
from plots import matrix_and_accuracy

from mlgrade import about, accuracy, assert_close, needs, probes, require, weight

NAME = "PCAKNNClassifier"


@weight(1)
@about("digits.PCAKNNClassifier")
def test_pca_learns(student, data):
    """PCAKNNClassifier recognises digits, however many it is given at a time."""
    problem = digit_problem(data, 5, train=500)
    predicted = predict(student, NAME, problem)
    hint = "Project new images with the mean and the components of the training images."
    together, apart = (predict(student, NAME, problem, batch, k=1) for batch in (len(problem.images), 50))
    require(not differing(together, apart), "An image's label depends on the other images in its batch.", hint=hint)
    score = accuracy(predicted, problem.truth)
    hint = "Are these the directions of greatest variance, and are all images projected in the same way?"
    require(score >= 0.8, "Too few digits are recognised.", hint=hint, detail=f"Got {score:.0%}, expected 80% or more.")


@weight(2.5)
@about("digits.PCAKNNClassifier.train")
@needs(test_pca_learns)
def test_pca_components(student, reference):
    """PCAKNNClassifier measures distances along the first 25 principal components."""
    problem = cloud_problem(seed=0)
    (train, labels), mean = problem.train, problem.train[0].mean(axis=0)

    def labels_for(components=25, **changes):
        return untied(reference, NAME, problem._replace(**changes), components=components, k=3)

    spread = train.std(axis=0)
    mistakes = {
        "26 components are used.": labels_for(26),
        "24 components are used.": labels_for(24),
        "All 64 dimensions are used.": labels_for(64),
        # With its mirror image, the cloud has mean zero and the axes of an uncentred SVD.
        "The SVD is of data that was not centred.": labels_for(train=(np.r_[train, -train], np.r_[labels, labels])),
        "The training images are centred, but new images are not.": labels_for(images=problem.images + mean),
        "New images are centred, but the training images are not.": labels_for(images=problem.images - mean),
        "The pixels are rescaled.": labels_for(train=(train / spread, labels), images=problem.images / spread),
    }
    hint = "Check the centring, which factor of the SVD holds the directions, and that nothing is rescaled."
    check_labels(predict(student, NAME, problem, components=25, k=3), labels_for(), mistakes, hint)


@weight(1)
@about("digits.PCAKNNClassifier.__init__")
@needs(test_pca_components)
def test_pca_settings(student, reference):
    """PCAKNNClassifier uses the components and the k that it is given."""
    problem = cloud_problem(seed=1)
    mistakes = {"`components` is ignored.": untied(reference, NAME, problem, components=25, k=3)}
    expected = untied(reference, NAME, problem, components=6, k=3)
    check_labels(predict(student, NAME, problem, components=6, k=3), expected, mistakes)
    check_votes(student, reference, NAME, problem, k=7, components=6)


@weight(1)
@about("digits.pca_confusion")
@needs(test_pca_learns, "test_confusion_diagonal")
def test_pca_cell(student, data):
    """The answer cell pca_confusion sets M_pca and acc_pca."""
    problem = digit_problem(data, 6, wrong_labels=0.4, train=200, test=100)
    seen = student.run(probes.pca_cell, problem.train, (problem.images, problem.truth))
    answer, expected, on_train = (matrix_and_accuracy(seen[key]) for key in ("answer", "on test", "on train"))
    hint = "It should be that of pcaknnClassifier on the test images."
    for index, name in enumerate(["M_pca", "acc_pca"]):
        mistakes = {"It is that of the training images.": on_train[index]}
        assert_close(answer[index], expected[index], name, hint=hint, mistakes=mistakes)
