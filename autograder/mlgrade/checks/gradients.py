"""Checking gradients against finite differences, and naming the mistake when the numbers show it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlgrade.checks.arrays import as_array, assert_close
from mlgrade.checks.mistakes import which_mistake
from mlgrade.errors import UsageError
from mlgrade.failure import fail

_STEP = 1e-6
_RTOL, _ATOL = 1e-4, 1e-5  # room for a gradient in float32


def numerical_gradient(function: Callable[[np.ndarray], Any], at: Any) -> np.ndarray:
    """Central differences, in float64, of a function that returns one number."""
    point = np.asarray(at, float)
    gradient = np.zeros(point.shape)
    for index in np.ndindex(point.shape):
        nudge = np.zeros(point.shape)
        nudge[index] = _STEP
        gradient[index] = (function(point + nudge) - function(point - nudge)) / (2 * _STEP)
    return gradient


@dataclass(frozen=True)
class _Layer:
    forward: Callable[..., Any]
    inputs: dict[str, np.ndarray]
    upstream: np.ndarray

    def given(self, name: str, value: np.ndarray) -> "_Layer":
        return replace(self, inputs=self.inputs | {name: value})

    def loss(self) -> float:
        output = as_array(self.forward(*self.inputs.values()), self.upstream.shape, "the output of the forward pass")
        return float(np.sum(output * self.upstream))

    def gradient(self, name: str) -> np.ndarray:
        return numerical_gradient(lambda value: self.given(name, value).loss(), self.inputs[name])


def assert_gradients(
    gradients: Mapping[str, Any],
    forward: Callable[..., Any],
    inputs: Mapping[str, Any],
    upstream: Any = 1.0,
    *,
    batch_size: int | None = None,
    mistakes: Mapping[str, Any] | None = None,
) -> None:
    """`gradients` has the student's gradient for some of the `inputs`, which are `forward`'s arguments in order.

    `forward` returns a loss; or a layer's output, if `upstream` is the gradient that arrives there.
    """
    if not gradients or not gradients.keys() <= inputs.keys():
        raise UsageError(f"The gradients {list(gradients)} must be for one or more of the inputs {list(inputs)}.")
    arrays = {name: np.asarray(value) for name, value in inputs.items()}
    # In float32, rounding would swamp the differences. Whole numbers may be labels, and stay as they are.
    arrays |= {name: array.astype(float) for name, array in arrays.items() if array.dtype.kind == "f"}
    layer = _Layer(forward, arrays, np.asarray(upstream, float))
    factors = {"the batch size": batch_size} if batch_size else {}
    for name, returned in gradients.items():
        what, expected = f"the gradient for {name}", layer.gradient(name)
        actual = as_array(returned, what=what)
        if _matches(actual, expected):
            which_mistake(actual, expected, mistakes or {}, lambda one, other: _matches(np.asarray(one), other))
            continue
        for other, value in arrays.items():
            could_be = other != name and value.dtype.kind == "f" and value.shape == actual.shape and actual.any()
            if could_be and _matches(actual, layer.gradient(other)):
                fail(f"The gradient for {name} is wrong.", hint=f"It is the gradient for {other}; check their order.")
        known = dict(mistakes or {})
        if actual.shape == expected.shape and actual.any():
            known |= {
                hint: value for hint, value in _mistakes(layer, name, actual, expected) if _matches(actual, value)
            }
        assert_close(actual, expected, what, rtol=_RTOL, atol=_ATOL, factors=factors, mistakes=known)


def _matches(actual: np.ndarray, candidate: np.ndarray) -> bool:
    return actual.shape == np.shape(candidate) and np.allclose(actual, candidate, _RTOL, _ATOL)


def _mistakes(layer: _Layer, name: str, actual: np.ndarray, expected: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Hints, each with the gradient that its mistake would give."""
    is_cut_off = expected == 0
    if is_cut_off.any() and not is_cut_off.all():
        hint = "A mask is missing: the gradient also flows to entries that have no effect on the output."
        yield hint, np.where(is_cut_off, actual, expected)
        if layer.upstream.shape == expected.shape:
            yield "The mask is the wrong way round.", np.where(is_cut_off, layer.upstream, 0)
    if layer.upstream.ndim:
        alone = replace(layer, upstream=np.ones_like(layer.upstream))
        yield "The gradient from the layer above is left out; apply the chain rule.", alone.gradient(name)
    for axes in _flips(expected):
        yield "It is back to front, like a flipped filter.", np.flip(expected, axes)
    for other, value in layer.inputs.items():
        if other == name or value.dtype.kind != "f":
            continue
        if value.ndim > 1 and value.shape[-1] == value.shape[-2]:
            hint = f"It uses {other} transposed: the last two axes are the wrong way round."
            yield hint, layer.given(other, value.swapaxes(-1, -2)).gradient(name)
        for axes in _flips(value):
            hint = f"It uses {other} back to front, as when a filter is not flipped along each of its axes."
            yield hint, layer.given(other, np.flip(value, axes)).gradient(name)


def _flips(array: np.ndarray) -> list[tuple[int, ...]]:
    """Wherever a filter keeps its height and width: any one axis, or two neighbours."""
    return [tuple(range(first, first + count)) for count in (2, 1) for first in range(array.ndim - count + 1)]
