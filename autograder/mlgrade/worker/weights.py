"""Giving a torch module known weights, whatever its layers are called."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlgrade.failure import fail
from mlgrade.values.kind import Remote


def _sides(array: Any) -> tuple[int, ...]:
    return tuple(side for side in array.shape if side != 1)


def _in_order_of_use(module: Any, example: Any) -> dict[str, Any]:
    import torch

    used: dict[int, None] = {}

    class Noting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor):  # reading a weight's shape is not using it
                given = (*args, *(kwargs or {}).values())
                used.update({id(one): None for one in given if isinstance(one, torch.nn.Parameter)})
            return result

    modes = {layer: layer.training for layer in module.modules()}
    inputs = example if isinstance(example, tuple) else (example,)
    with torch.no_grad(), torch.random.fork_rng(devices=[]), Noting():
        module.eval()(*(torch.from_numpy(one) if isinstance(one, np.ndarray) else one for one in inputs))
    for layer, was_training in modes.items():
        layer.training = was_training
    order = {identity: place for place, identity in enumerate(used)}
    return dict(sorted(module.named_parameters(), key=lambda pair: order.get(id(pair[1]), len(order))))


def _made_up(parameters: dict[str, Any]) -> list[np.ndarray]:
    """Each depends only on its shape, and on how many of that shape come before it."""
    shapes = [_sides(parameter) for parameter in parameters.values()]
    seeds = (zlib.crc32(repr((shape, shapes[:place].count(shape))).encode()) for place, shape in enumerate(shapes))
    return [
        np.random.RandomState(seed).standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        for seed, shape in zip(seeds, shapes, strict=True)
    ]


def load_weights(module: Any, weights: Mapping[str, Any] | Sequence[Any] | None = None, example: Any = None) -> Any:
    """Returns the module. Without `weights`, it gets the same made-up ones as any module of its shape.

    A weight goes to the parameter of its name if that has its shape, and else to the next one of its shape: in the
    order in which they are used on `example` (an input, or a tuple of them), or without that, in which they were made.
    """
    if isinstance(module, Remote):
        return module._operate("load_weights", weights, example)
    import torch

    free = dict(module.named_parameters()) if example is None else _in_order_of_use(module, example)
    weights = _made_up(free) if weights is None else weights
    given = (
        dict(weights)
        if isinstance(weights, Mapping)
        else dict(zip(map(str, range(len(weights))), weights, strict=True))
    )
    tensors = {name: torch.as_tensor(values) for name, values in given.items()}
    by_name = {name for name in tensors.keys() & free.keys() if _sides(tensors[name]) == _sides(free[name])}
    buffers = dict(module.named_buffers())
    for name in sorted(tensors, key=lambda name: name not in by_name):
        values = tensors[name]
        fitting = (other for other, parameter in free.items() if _sides(parameter) == _sides(values))
        if name in buffers and _sides(buffers[name]) == _sides(values):
            target = buffers[name]
        elif (found := name if name in by_name else next(fitting, None)) is None:
            fail(f"{type(module).__name__} lacks a parameter of shape {tuple(values.shape)}.")
        else:
            target = free.pop(found)
        target.data.copy_(values.reshape(target.shape))
    for name, parameter in free.items():
        fail(f"{type(module).__name__} has a parameter too many: {name}, of shape {tuple(parameter.shape)}.")
    return module
