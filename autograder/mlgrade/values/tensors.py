"""torch's kinds of value. A tensor can also be built without torch, as an array that remembers what it was."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlgrade.values.arrays import Raw, update_array
from mlgrade.values.kind import Kind, Parts

_NOT_IN_NUMPY = ("bfloat16", "float8")


class TensorParts(NamedTuple):
    """`role` is "plain", "leaf", "parameter" or "result" (of a graph); None if only the values are known."""

    values: Any
    dtype: str
    role: str | None = None
    requires_grad: bool = False
    grad: Any = None
    layout: str = "strided"
    backward: Callable[[Any], object] | None = None  # goes on through the graph that made a result


def _torch() -> Any:
    return importlib.import_module("torch")


def _name(constant: object) -> str:
    return str(constant).removeprefix("torch.")


def _constant(name: str, kind: str) -> Any:
    if not isinstance(found := vars(_torch()).get(name), getattr(_torch(), kind)):
        raise ValueError(name)
    return found


def _values(tensor: Any) -> Raw:
    tensor = tensor.detach().to_dense()
    return Raw((tensor.float() if _name(tensor.dtype).startswith(_NOT_IN_NUMPY) else tensor).numpy(force=True))


def _tensor_parts(tensor: Any) -> Parts:
    if isinstance(tensor, TensorArray):
        return list(TensorParts(Raw(tensor), tensor.dtype.name))
    if isinstance(tensor, _torch().nn.parameter.UninitializedTensorMixin):
        raise ValueError("a lazy layer has no weights until it has been called")
    role = "parameter" if isinstance(tensor, _torch().nn.Parameter) else "leaf" if tensor.is_leaf else "result"
    grad = _values(tensor.grad) if tensor.is_leaf and tensor.grad is not None else None
    return list(
        TensorParts(_values(tensor), _name(tensor.dtype), role, tensor.requires_grad, grad, _name(tensor.layout))
    )


def _from_array(values: Any, dtype: str) -> Any:
    return _torch().from_numpy(np.asarray(values)).to(_constant(dtype, "dtype"))


def _tensor(parts: Parts) -> Any:
    given = TensorParts(*parts)
    tensor = _from_array(given.values, given.dtype)
    if given.layout != "strided":
        tensor = tensor.to_sparse(layout=_constant(given.layout, "layout"))
    if given.role == "parameter":
        tensor = _torch().nn.Parameter(tensor, requires_grad=False)
    tensor.requires_grad_(given.requires_grad)
    if given.grad is not None:
        tensor.grad = _from_array(given.grad, given.dtype)
    if (backward := given.backward) is not None:

        def go_on(grad: Any) -> None:
            backward(grad)

        tensor.register_hook(go_on)
        with _torch().enable_grad():
            return tensor.clone()
    return tensor


def _update_tensor(tensor: Any, parts: Parts) -> None:
    given = TensorParts(*parts)
    if isinstance(tensor, TensorArray):
        update_array(tensor, np.asarray(given.values))
        return
    new = _from_array(given.values, _name(tensor.dtype) if given.role is None else given.dtype)
    if tensor.layout != new.layout:
        tensor.data = new.to_sparse(layout=tensor.layout)
    elif (tensor.shape, tensor.dtype) == (new.shape, new.dtype) and 0 not in tensor.stride():
        tensor.data.copy_(new)
    else:
        tensor.data = new
    grad = None if given.grad is None else _from_array(given.grad, given.dtype)
    if given.role not in (None, "result") and tensor.is_leaf:
        tensor.requires_grad_(given.requires_grad)
        tensor.grad = grad
    elif grad is not None and not tensor.is_leaf:
        # On the other side this was a leaf, whose gradient adds up. Its growth goes on through our graph.
        before, tensor.gradient_so_far = getattr(tensor, "gradient_so_far", 0), grad
        tensor.backward(grad - before, retain_graph=True)


class TensorArray(np.ndarray):
    """A tensor in a test that does not use torch."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else super().__array_wrap__(array, context, return_scalar)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def numpy(self, force: bool = False) -> np.ndarray:
        return np.asarray(self)

    def detach(self) -> "TensorArray":
        return self.view(TensorArray)

    cpu = detach

    def clone(self) -> "TensorArray":
        return self.copy()

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self.size

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def real(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(real, value))
            return _from_array(value, value.dtype.name) if isinstance(value, TensorArray) else value

        return function(*real(args), **{key: real(value) for key, value in (kwargs or {}).items()})


def _generator(parts: Parts) -> Any:
    return _torch().Generator().set_state(_from_array(parts[0], "uint8"))


TENSOR = Kind("tensor", ("torch.Tensor", f"{__name__}.TensorArray"), _tensor_parts, _tensor, _update_tensor)
KINDS = [
    TENSOR,
    Kind("torch dtype", ("torch.dtype",), lambda dtype: [_name(dtype)], lambda parts: _constant(parts[0], "dtype")),
    Kind("device", ("torch.device",), lambda device: [str(device)], lambda parts: _torch().device(parts[0])),
    Kind(
        "torch generator",
        ("torch.Generator",),
        lambda generator: [_values(generator.get_state())],
        _generator,
        lambda generator, parts: generator.set_state(_from_array(parts[0], "uint8")),
    ),
]
