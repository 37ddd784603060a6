from layers import check_affine
from networks import check_update

from mlgrade import about, needs, weight


@weight(1)
@about("nn.AffineBackward")
@needs("test_affine")
def test_affine_other_shapes(student, grade):
    """AffineBackward is right for square weights, a single sample and a single unit."""
    for name in "xwb":
        with grade.allowing_slips():
            for shape in ((9, 2, 3), (6, 6, 6), (1, 3, 8), (9, 2, 1), (4, 1, 3)):
                check_affine(student, name, *shape)


@weight(0.5)
@about("nn.NNUpdate")
@needs("test_nn_momentum")
def test_nn_other_models(workers, reference, grade):
    """NNUpdate follows other settings, and keeps each model's momentum apart."""
    check_update(workers, reference, grade, "NN", eps=0.007, momentum=0.35, two_models=True)
