import numpy as np
from cases import check_pixels, normal

from mlgrade import about, needs, probes, weight


@weight(1)
@about("utils.MNISTDataset.__getitem__")
@needs("test_item_pixels")
def test_item_of_another_size(student, grade):
    """The image takes its height and width from the data set."""
    pixels = normal(3, 15, seed=11)
    check_pixels(grade, student.run(probes.dataset_items, pixels, np.arange(3), 3, 5), pixels, 3, 5)
