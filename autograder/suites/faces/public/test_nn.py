import pytest
from layers import check_affine, check_relu
from networks import TRAINING_SECONDS, check_learning, check_update

from mlgrade import about, needs, time_limit, weight


@weight(1.5)
@about("nn.AffineBackward")
@pytest.mark.parametrize("name", ["x", "w", "b"])
def test_affine(student, grade, name):
    """AffineBackward agrees with the numerical gradient."""
    with grade.allowing_slips():
        check_affine(student, name, rows=5, width_in=4, width_out=3)


@weight(2)
@about("nn.ReLUBackward")
def test_relu(student, grade):
    """ReLUBackward agrees with the numerical gradient, for rows and for images."""
    with grade.allowing_slips(0.25):
        check_relu(student, 5, 7)
        check_relu(student, 2, 3, 5, 4)


@weight(1.5)
@about("nn.NNUpdate")
def test_nn_descends(workers, reference, grade):
    """Without momentum, NNUpdate moves all six parameters down their gradients."""
    check_update(workers, reference, grade, "NN", eps=0.1, momentum=0.0)


@weight(1.5)
@about("nn.NNUpdate")
@needs(test_nn_descends)
def test_nn_momentum(workers, reference, grade):
    """NNUpdate carries momentum from step to step."""
    check_update(workers, reference, grade, "NN", eps=0.3, momentum=0.8)


@weight(1)
@about("nn.NNBackward")
@needs(test_affine, test_relu, test_nn_descends)
@time_limit(TRAINING_SECONDS)
def test_nn_learns(student, data, grade, seed):
    """The network learns in a short training run."""
    check_learning(student, data, grade, "NN", seed)
