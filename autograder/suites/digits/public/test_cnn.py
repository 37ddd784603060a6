from networks import check_cnn_layers, check_cnn_parameters, images, run_network
from plots import check_confusion_cell, mentions_accuracy

from mlgrade import Failure, about, needs, probes, weight


@weight(0.5)
@about("digits.CNNClassifier.forward")
def test_cnn_runs(student):
    """The CNN gives ten logits for each image, with n=10 or n=5."""
    run_network(student, "CNNClassifier", 50, n=student.run(probes.cnn_widths, images(50))[-1])


@weight(1.5)
@about("digits.CNNClassifier.__init__")
def test_cnn_parameters(student, grade):
    """The CNN has the problem's four layers, and as many logits as `classes`."""
    check_cnn_parameters(student)
    try:
        check_cnn_parameters(student, classes=4)
    except Failure as failure:
        if failure.outcome != "wrong":
            raise
        grade.slip("`classes` is not followed.", detail=failure.detail)


@weight(2)
@about("digits.CNNClassifier.forward")
@needs(test_cnn_runs, test_cnn_parameters)
def test_cnn_layers(student, reference, grade):
    """The CNN applies its layers with the problem's strides and ReLUs."""
    with grade.allowing_slips():
        check_cnn_layers(student, reference)


@weight(1)
@about("digits.cnn_confusion")
def test_cnn_confusion_cell(student, data, grade):
    """The answer cell cnn_confusion draws the CNN's confusion matrix and prints its accuracy."""
    output, percent = check_confusion_cell(student, data, "cnn_confusion", "cnnClassifier")
    if not mentions_accuracy(output, percent):
        grade.partial(0.5, "The cell does not print the accuracy on the test images.")
