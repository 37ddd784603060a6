import pytest
from layers import check_convolution
from networks import TRAINING_SECONDS, check_learning, check_update, train

from mlgrade import about, head_start, needs, time_limit, weight


@weight(1.5)
@about("cnn.Conv2DBackward")
@pytest.mark.parametrize("name", ["x", "w"])
def test_convolution(student, grade, name):
    """Conv2DBackward agrees with the numerical gradient."""
    # With as many filters as channels a mix-up of the two raises nothing, and can be named.
    check_convolution(student, grade, name, ((4, 5, 6, 2), (3, 3, 2, 2)), ((2, 6, 7, 3), (5, 5, 3, 3)))


@weight(1)
@about("cnn.Conv2DBackward")
@needs(test_convolution)
def test_oblong_filters(student, grade):
    """Conv2DBackward takes filters that are not square, and more or fewer of them than channels."""
    check_convolution(student, grade, "xw", ((2, 6, 7, 3), (5, 5, 3, 4)), ((2, 7, 6, 4), (3, 5, 4, 1)))


@weight(1)
@about("cnn.CNNUpdate")
def test_cnn_descends(workers, reference, grade):
    """Without momentum, CNNUpdate moves all six parameters down their gradients."""
    check_update(workers, reference, grade, "CNN", eps=0.1, momentum=0.0)


@weight(1)
@about("cnn.CNNUpdate")
@needs(test_cnn_descends)
def test_cnn_momentum(workers, reference, grade):
    """CNNUpdate carries momentum from step to step."""
    check_update(workers, reference, grade, "CNN", eps=0.3, momentum=0.8)


@weight(1)
@about("cnn.CNNBackward")
@needs("test_affine", "test_relu", test_convolution, test_cnn_descends)
@time_limit(TRAINING_SECONDS)
@head_start(lambda student, data: train(student, data, "CNN", seed=0))
def test_cnn_learns(student, prepared, data, grade, seed):
    """The convolutional network learns in a short training run."""
    check_learning(student, data, grade, "CNN", seed, first=None if seed else prepared)
