import numpy as np
import pytest
from classes import CORNERS, NAMES, Rows, classify, each, mixed, near, require_right

from mlgrade import about, needs, require, weight

SVM = "svm_classify.svm_classify"
TRAIN, TEST = near(CORNERS, each(10)), near(CORNERS, mixed(46), seed=1)
_LABEL_HINT = "Each SVM must take its own category as the positive class, and the highest decision value must win."


@weight(3)
@about(SVM)
def test_svm_predicts(student, grade):
    """Linear SVMs name the category of each test image."""
    seen = classify(student, TRAIN, TEST, "linear")
    require(seen["fits"], "No SVM was trained.", hint="Use svm.SVC or svm.LinearSVC.")
    if seen["right"] < 1:
        grade.show_confusion("Well separated categories", TEST.labels, seen["predicted"])
    require_right(seen, "Categories that lie far apart are confused.", _LABEL_HINT)
    if not seen["is_array"]:
        grade.partial(2 / 3, "The prediction is not a NumPy array.", "Convert it with np.array.")


@weight(4)
@about(SVM)
@needs(test_svm_predicts)
def test_svm_one_vs_all(student):
    """One two-class SVM is trained for each category, against all the others."""
    check_one_vs_all(classify(student, TRAIN, TEST, "linear"))


def check_one_vs_all(seen):
    binary = [fit["rows"] for fit in seen["fits"] if fit["classes"] == 2]
    hint = "One multi-class SVM is not one-vs-all: give each category an SVM that tells it from the rest."
    require(len(binary) >= len(NAMES), f"{len(binary)} two-class SVMs were trained for 15 categories.", hint=hint)
    # A search for C adds further fits, and balancing the two classes makes each fit smaller.
    is_against_all = len(binary) == len(NAMES) or sum(rows > len(TRAIN.labels) / 3 for rows in binary) >= len(NAMES)
    require(is_against_all, "The SVMs are trained on pairs of categories.", hint="That is one-vs-one.")


def check_kernel(student, workers, kernel_type):
    seen = classify(student, TRAIN, TEST, kernel_type)
    kernels = {fit["kernel"] for fit in seen["fits"]}
    hint = "Choose the kernel by kernel_type. The default kernel of svm.SVC is 'rbf', and svm.LinearSVC is linear."
    problem = f"With kernel_type={kernel_type!r}, the SVMs have the kernel {' and '.join(sorted(kernels))}."
    require(kernels <= {kernel_type.lower(), "precomputed"}, problem, hint=hint)
    if "precomputed" in kernels:
        # Each category also lies opposite itself, which no hyperplane can separate from the rest.
        train, test = (
            Rows(rows.feats * np.resize([[1], [-1]], (len(rows.feats), 1)), rows.labels) for rows in (TRAIN, TEST)
        )
        with workers.start() as again:
            is_curved = classify(again, train, test, kernel_type)["right"] > 0.9
        require(is_curved == (kernel_type == "RBF"), f"Your own kernel does not behave like the {kernel_type} one.")
    return seen


@weight(2)
@about(SVM)
@needs(test_svm_predicts)
def test_svm_linear_kernel(student, workers):
    """kernel_type="linear" gives linear SVMs."""
    check_kernel(student, workers, "linear")


@weight(4)
@about(SVM)
@needs(test_svm_one_vs_all)
def test_svm_rbf_kernel(student, workers):
    """kernel_type="RBF" gives one-vs-all SVMs with scikit-learn's kernel "rbf"."""
    seen = check_kernel(student, workers, "RBF")
    check_one_vs_all(seen)
    require_right(seen, "With the RBF kernel, categories that lie far apart are confused.", _LABEL_HINT)


@weight(2)
@about(SVM)
@needs(test_svm_predicts)
@pytest.mark.parametrize("kernel_type", ["linear", "RBF"])
def test_svm_most_confident(student, kernel_type):
    """When every SVM says no, the least negative one wins."""
    # Without noise all 15 SVMs are alike, so the nearest category wins for every C.
    train, test = near(CORNERS, each(10), noise=0), near(CORNERS + 1, mixed(45), noise=0)
    seen = classify(student, train, test, kernel_type)
    is_undecidable = seen["spreads"] and max(seen["spreads"]) < 0.01  # an extreme gamma or C leaves only rounding
    if not is_undecidable:
        hint = "Compare the signed values of decision_function; predict gives only yes or no."
        require_right(seen, "Images that no SVM claims do not go to the most confident one.", hint)


@weight(1)
@about(SVM)
@needs(test_svm_predicts)
def test_svm_keeps_labels(student):
    """train_labels is left unchanged."""
    seen = classify(student, TRAIN, near(CORNERS, mixed(len(TRAIN.labels))), "linear")
    hint = "Write the predictions to a new array: main.py needs the labels afterwards."
    require(np.array_equal(seen["labels"], TRAIN.labels), "train_labels was overwritten.", hint=hint)
