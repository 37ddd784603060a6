import numpy as np
from cases import check_images, normal

from mlgrade import about, as_array, as_tuple, assert_close, needs, probes, require, weight

PIXELS, LABELS = normal(4, 64), np.array([7, 0, 3, 9])
GETITEM = "utils.MNISTDataset.__getitem__"


@weight(3)
@about(GETITEM)
def test_item_shape(student):
    """An item is a [1, 8, 8] image and a label."""
    for item in student.run(probes.dataset_items, PIXELS, LABELS):
        image = as_array(as_tuple(item, ["image", "label"], "an item")[0], (1, 8, 8), "the image")
        require(image.dtype == "float32", f"The image is {image.dtype}, and the models take float32.")


@weight(3)
@about(GETITEM)
@needs(test_item_shape)
def test_item_pixels(student):
    """The image holds its row's pixels, in order."""
    check_images(student.run(probes.dataset_items, PIXELS, LABELS), PIXELS, 8, 8)


@weight(2)
@about(GETITEM)
@needs(test_item_shape)
def test_item_label(student):
    """Each image comes with its own label, as a whole number."""
    labels = [label for _, label in student.run(probes.dataset_items, PIXELS, LABELS)]
    assert_close(as_array(labels, (4,), "the list of four items' labels", kinds="iu"), LABELS, "the label")
