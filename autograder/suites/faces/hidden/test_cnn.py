from layers import check_convolution
from networks import check_models_are_apart, check_update

from mlgrade import about, needs, weight


@weight(0.5)
@about("cnn.Conv2DBackward")
@needs("test_convolution")
def test_convolution_other_shapes(student):
    """Conv2DBackward is right for a single image, a single channel and other filter sizes."""
    check_convolution(student, ["x", "w"], image_shape=(1, 9, 8, 1), filter_shape=(7, 7, 1, 3))
    check_convolution(student, ["x", "w"], image_shape=(3, 3, 3, 3), filter_shape=(3, 3, 3, 3))


@weight(0.5)
@about("cnn.CNNUpdate")
@needs("test_cnn_momentum")
def test_cnn_other_models(student, reference):
    """CNNUpdate follows other settings, and keeps each model's momentum apart."""
    check_models_are_apart(student, "CNN")
    check_update(student, reference, "CNN", eps=0.007, momentum=0.35)
