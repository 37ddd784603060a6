from layers import check_convolution
from networks import check_update

from mlgrade import about, needs, weight


@weight(0.5)
@about("cnn.Conv2DBackward")
@needs("test_convolution")
def test_convolution_other_shapes(student, grade):
    """Conv2DBackward is right for a single image, a single channel and other filter sizes."""
    check_convolution(student, grade, "xw", ((3, 3, 3, 3), (3, 3, 3, 3)), ((1, 9, 8, 1), (7, 7, 1, 3)))


@weight(0.5)
@about("cnn.CNNUpdate")
@needs("test_cnn_momentum")
def test_cnn_other_models(workers, reference, grade):
    """CNNUpdate follows other settings, and keeps each model's momentum apart."""
    check_update(workers, reference, grade, "CNN", eps=0.007, momentum=0.35, two_models=True)
