from layers import check_affine
from networks import check_models_are_apart, check_update

from mlgrade import about, needs, weight


@weight(1)
@about("nn.AffineBackward")
@needs("test_affine")
def test_affine_other_shapes(student):
    """AffineBackward is right for square weights, a single sample and a single unit."""
    for shape in ((6, 6, 6), (1, 3, 8), (9, 2, 1), (4, 1, 3)):
        check_affine(student, ["x", "w", "b"], *shape)


@weight(1)
@about("nn.NNUpdate")
@needs("test_nn_momentum")
def test_nn_other_models(student, reference):
    """NNUpdate follows other settings, and keeps each model's momentum apart."""
    check_models_are_apart(student, "NN")
    check_update(student, reference, "NN", eps=0.007, momentum=0.35)
