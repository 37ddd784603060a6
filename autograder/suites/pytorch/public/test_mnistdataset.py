import numpy as np
from cases import KEEPS, check_pixels, normal

from mlgrade import about, as_array, as_tuple, assert_close, probes, weight

PIXELS, LABELS = normal(4, 64), np.array([7, 0, 3, 9])
GETITEM = "utils.MNISTDataset.__getitem__"


def items(student):
    return [as_tuple(one, ["image", "label"], "an item") for one in student.run(probes.dataset_items, PIXELS, LABELS)]


@weight(3)
@about(GETITEM)
def test_item_shape(student, grade):
    """An item is a [1, 8, 8] image and a label."""
    for image, _ in items(student):
        if (kind := as_array(image, (1, 8, 8), "the image").dtype) != "float32":
            grade.slip(f"The image is {kind}, and the models take float32.", keeps=KEEPS)


@weight(3)
@about(GETITEM)
def test_item_pixels(student, grade):
    """The image holds its row's pixels, in order."""
    check_pixels(grade, items(student), PIXELS, 8, 8)


@weight(3)
@about(GETITEM)
def test_item_label(student):
    """Each image comes with its own label, as a whole number."""
    labels = [label for _, label in items(student)]
    assert_close(as_array(labels, (4,), "the list of four items' labels", kinds="iu"), LABELS, "the label")
