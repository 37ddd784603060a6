import numpy as np
from neighbours import check_votes, digit_problem, joined
from plots import mentions_accuracy

from mlgrade import about, accuracy, needs, probes, require, weight


def check_learns(student, name, model, problem):
    seen = student.run(probes.classify_with_sklearn, name, {}, problem.train, problem.images)
    score = accuracy(joined(seen["batches"], len(problem.images)), problem.truth)
    require(seen["fitted"], f"No {model} of scikit-learn was fitted.")
    require(score >= 0.85, "Too few digits are recognised.", detail=f"Got {score:.0%}, expected at least 85%.")


def check_passed_on(student, name, settings, key, problem):
    ((argument, value),) = settings.items()
    fitted = student.run(probes.classify_with_sklearn, name, settings, problem.train, problem.images)["fitted"]
    used = sorted({model[key] for model in fitted})
    require(used == [value], f"`{argument}` is ignored.", detail=f"With {argument}={value!r}, the model used {used}.")


@weight(1.5)
@about("digits.LogisticRegressionClassifier")
def test_logistic_learns(student, data):
    """LogisticRegressionClassifier recognises digits with scikit-learn's model."""
    check_learns(student, "LogisticRegressionClassifier", "LogisticRegression", digit_problem(data, 1, train=500))


@weight(0.5)
@about("digits.LogisticRegressionClassifier.__init__")
@needs(test_logistic_learns)
def test_logistic_solver(student, data):
    """LogisticRegressionClassifier uses the solver that it is given."""
    problem = digit_problem(data, 1, train=100)
    check_passed_on(student, "LogisticRegressionClassifier", {"sol": "newton-cg"}, "solver", problem)


@weight(1)
@about("digits.kNNClassifier")
def test_sklearn_knn_learns(student, data):
    """kNNClassifier recognises digits with scikit-learn's model."""
    check_learns(student, "kNNClassifier", "KNeighborsClassifier", digit_problem(data, 1, train=500))


@weight(1)
@about("digits.kNNClassifier.__init__")
@needs(test_sklearn_knn_learns)
def test_sklearn_knn_settings(student, reference, data):
    """kNNClassifier uses the k and the algorithm that it is given."""
    problem = digit_problem(data, 2, wrong_labels=0.6)
    check_votes(student, reference, "kNNClassifier", problem, k=7)
    check_passed_on(student, "kNNClassifier", {"algorithm": "ball_tree"}, "algorithm", problem)


@weight(1)
@about("digits.knn_test")
@needs(test_sklearn_knn_learns)
def test_knn_cell(student, data):
    """The answer cell knn_test trains knnClassifierX and prints its test accuracy."""
    (images, labels), test_images, truth = digit_problem(data, 3, train=400)
    taught = np.array([1, 2, 3, 0, 4, 5, 6, 7, 8, 9])  # only X_train is labelled so, which shows what was learned from
    seen = student.run(probes.knn_cell, (images, taught[labels]), (test_images, truth))
    require(seen["batches"], "The cell makes no kNNClassifier named knnClassifierX.")
    predicted = joined(seen["batches"], len(truth))
    require(accuracy(predicted, taught[truth]) > 0.8, "knnClassifierX was not trained on X_train and y_train.")
    percent = 100 * accuracy(predicted, truth)
    detail = f"Expected {percent:.2f} on the grader's data, but it printed {seen['printed'].strip()[:200]!r}."
    require(mentions_accuracy(seen, percent), "The cell does not print the accuracy on the test images.", detail=detail)
