import numpy as np
from classes import CORNERS, NAMES, Rows, classify, each, mixed, near, require_right

from mlgrade import about, needs, require, weight

SVM = "svm_classify.svm_classify"
# As many test rows as training rows, which the course has too. Other numbers have a test of their own.
TRAIN, TEST = near(CORNERS, each(10)), near(CORNERS, mixed(150), seed=1)
_LABEL_HINT = "Each SVM must take its own category as the positive class, and the highest decision value must win."


@weight(1)
@about(SVM)
def test_svm_predicts(student, grade):
    """Linear SVMs name the category of each test image."""
    seen = classify(student, grade, TRAIN, TEST, "linear")
    require(seen["fits"], "No SVM was trained.", hint="Use svm.SVC or svm.LinearSVC.")
    if seen["right"] < 1:
        grade.show_confusion("Well separated categories", TEST.labels, seen["predicted"])
    require_right(seen, "Categories that lie far apart are confused.", _LABEL_HINT)


def check_one_vs_all(grade, seen):
    binary = [fit["rows"] for fit in seen["fits"] if fit["classes"] == 2]
    hint = "One multi-class SVM is not one-vs-all: give each category an SVM that tells it from the rest."
    # A search for C adds further fits, and balancing the two classes makes each fit smaller.
    if len(binary) < len(NAMES):
        grade.partial(1 / 3, f"{len(binary)} two-class SVMs were trained for 15 categories.", hint)
    elif len(binary) > len(NAMES) and sum(rows > len(TRAIN.labels) / 3 for rows in binary) < len(NAMES):
        grade.partial(1 / 3, "The SVMs are trained on pairs of categories.", "That is one-vs-one.")


def check_kernel(student, grade, workers, kernel_type):
    seen = classify(student, grade, TRAIN, TEST, kernel_type)
    require(seen["fits"], "No SVM was trained.", hint="Use svm.SVC or svm.LinearSVC.")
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
            is_curved = classify(again, grade, train, test, kernel_type)["right"] > 0.9
        require(is_curved == (kernel_type == "RBF"), f"Your own kernel does not behave like the {kernel_type} one.")
    require_right(seen, f"With the {kernel_type} kernel, categories that lie far apart are confused.", _LABEL_HINT)
    check_one_vs_all(grade, seen)


def check_most_confident(student, grade, kernel_type):
    # Without noise all 15 SVMs are alike, so the nearest category wins for every C.
    train, test = near(CORNERS, each(10), noise=0), near(CORNERS + 1, mixed(150), noise=0)
    seen = classify(student, grade, train, test, kernel_type)
    is_undecidable = seen["spreads"] and max(seen["spreads"]) < 0.01  # an extreme gamma or C leaves only rounding
    if not is_undecidable:
        hint = "Compare the signed values of decision_function; predict gives only yes or no."
        require_right(seen, "Images that no SVM claims do not go to the most confident one.", hint)


@weight(5.5)
@about(SVM)
@needs(test_svm_predicts)
def test_svm_linear_kernel(student, grade, workers):
    """kernel_type="linear" gives each category a linear SVM against all the others."""
    check_kernel(student, grade, workers, "linear")


@weight(5.5)
@about(SVM)
def test_svm_rbf_kernel(student, grade, workers):
    """kernel_type="RBF" gives each category an SVM with scikit-learn's kernel "rbf" against all the others."""
    check_kernel(student, grade, workers, "RBF")


@weight(2)
@about(SVM)
@needs(test_svm_linear_kernel)
def test_svm_most_confident_linear(student, grade):
    """When every linear SVM says no, the least negative one wins."""
    check_most_confident(student, grade, "linear")


@weight(2)
@about(SVM)
@needs(test_svm_rbf_kernel)
def test_svm_most_confident_rbf(student, grade):
    """When every RBF SVM says no, the least negative one wins."""
    check_most_confident(student, grade, "RBF")


@weight(1.5)
@about(SVM)
@needs(test_svm_predicts)
def test_svm_any_count(student, grade):
    """The number of predictions follows the number of test images."""
    seen = classify(student, grade, TRAIN, near(CORNERS, mixed(46)), "linear")
    hint = "Return one name for each test image, however many there are."
    require(seen["count"] == 46, f"46 images get {seen['count']} predictions.", hint=hint)
    require_right(seen, "With fewer test images than training images, categories are confused.", hint)


@weight(1)
@about(SVM)
@needs(test_svm_predicts)
def test_svm_keeps_labels(student, grade):
    """train_labels is left unchanged."""
    hint = "Write the predictions to a new array: main.py needs the labels afterwards."
    labels = classify(student, grade, TRAIN, TEST, "linear")["labels"]
    require(np.array_equal(labels, TRAIN.labels), "train_labels was overwritten.", hint=hint)
