"""The forward passes, against which the backward passes are checked numerically."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mlgrade import as_tuple, assert_gradients, probes


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def _affine(x, w, b):
    return x @ w + b


def _convolve(x, w):
    (count, height, width, channels), top, left = x.shape, w.shape[0] // 2, w.shape[1] // 2
    padded = np.zeros((count, height + 2 * top, width + 2 * left, channels))  # np.pad would double the time
    padded[:, top : top + height, left : left + width] = x
    return np.einsum("nhwcij,ijck->nhwk", sliding_window_view(padded, w.shape[:2], (1, 2)), w)


def _named(returned, names, function):
    gradients = as_tuple(returned, [f"grad_{name}" for name in names], f"the result of {function}")
    return dict(zip(names, gradients, strict=True))


def check_affine(student, name, rows, width_in, width_out):
    x, w, grad_y = normal(rows, width_in), normal(width_in, width_out, seed=1), normal(rows, width_out, seed=2)
    inputs = {"x": x, "w": w, "b": np.zeros(width_out)}
    gradients = _named(student.nn.AffineBackward(grad_y, x, w), inputs, "AffineBackward")
    assert_gradients({name: gradients[name]}, _affine, inputs, grad_y, batch_size=rows)


def check_relu(student, *shape):
    # Of very different sizes, so that a mask with another threshold than zero shows.
    x, grad_y = normal(*shape) * np.random.default_rng(0).choice([1e-3, 1, 10], shape), normal(*shape, seed=1)
    x += 1e-5 * np.sign(x)
    mistakes = {"The mask is taken from the gradient's sign, which says nothing of the layer.": grad_y.clip(0)}
    grad_x = student.nn.ReLUBackward(grad_y, x, x.clip(0))
    assert_gradients({"x": grad_x}, lambda x: x.clip(0), {"x": x}, grad_y, batch_size=len(x), mistakes=mistakes)


def check_convolution(student, grade, names, *shapes):
    """Each of `shapes` is that of the images and that of the filters."""
    for name in names:
        with grade.allowing_slips():
            for image_shape, filter_shape in shapes:
                inputs = {"x": normal(*image_shape), "w": normal(*filter_shape, seed=1)}
                y = _convolve(**inputs)
                grad_y = normal(*y.shape, seed=2)
                returned = student.run(probes.conv_backward, grad_y, inputs["x"], y, inputs["w"])
                gradient = _named(returned, inputs, "Conv2DBackward")[name]
                assert_gradients({name: gradient}, _convolve, inputs, grad_y, batch_size=len(y))
