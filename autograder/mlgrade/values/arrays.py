"""NumPy's and SciPy's kinds of value."""

from typing import Any

import numpy as np

from mlgrade.values.kind import Kind, Parts
from mlgrade.wire import ARRAY_KINDS

_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
_SPARSE_FORMATS = ("coo", "csr", "csc", "lil", "dok", "dia", "bsr")
_LONGEST_SPARSE_SIDE = 2**25  # a format may need memory for each row, however empty


class Raw:
    """An array of plain data among a value's parts, to be written as it is."""

    __slots__ = ("array",)

    def __init__(self, array: Any) -> None:
        self.array = np.asarray(array)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.array, dtype, copy=copy)


def _array_parts(value: Any) -> Parts:
    array = np.asarray(value)
    if array.dtype.names:
        return ["fields", array.shape, {name: array[name] for name in array.dtype.names}]
    if array.dtype.kind in ARRAY_KINDS:
        return [Raw(array)]
    return ["text" if array.dtype.kind == "T" else "objects", array.shape, list(array.flat)]


def objects(items: list[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def _array(parts: Parts) -> np.ndarray:
    match parts:
        case ["fields", shape, dict(columns)]:
            shape = next(iter(columns.values())).shape[: len(shape)]
            array = np.empty(shape, [(name, one.dtype, one.shape[len(shape) :]) for name, one in columns.items()])
            for name, column in columns.items():
                array[name] = column
            return array
        case [form, shape, list(items)]:
            return objects(items).reshape(shape).astype("T" if form == "text" else object)
    return np.asarray(parts[0])


def update_array(array: np.ndarray, new: np.ndarray) -> None:
    if array.flags.writeable and array.size == new.size:
        if array.shape != new.shape:
            array.resize(new.shape)
        np.asarray(array)[...] = new


def _masked(parts: Parts) -> Any:
    return np.ma.MaskedArray(parts[0], np.asarray(parts[1]))


def _update_masked(array: Any, parts: Parts) -> None:
    update_array(array.data, parts[0])
    array.mask = np.asarray(parts[1])


def _generator(parts: Parts) -> np.random.Generator:
    bits = getattr(np.random, _BIT_GENERATORS[_BIT_GENERATORS.index(parts[0]["bit_generator"])])()
    bits.state = parts[0]
    return np.random.Generator(bits)


def _random_state(parts: Parts) -> np.random.RandomState:
    (generator := np.random.RandomState(_generator(parts).bit_generator)).set_state(parts[0])
    return generator


def _sparse_parts(matrix: Any) -> Parts:
    entries, is_matrix = matrix.tocoo(), type(matrix).__name__.endswith("_matrix")
    return [matrix.format, is_matrix, matrix.shape, Raw(entries.data), *map(Raw, entries.coords)]


def _sparse(parts: Parts) -> Any:
    from scipy import sparse

    form, is_matrix, shape, data, *coordinates = parts
    if form not in _SPARSE_FORMATS or max(shape) > _LONGEST_SPARSE_SIDE:
        raise ValueError(form)
    entries = np.asarray(data), tuple(map(np.asarray, coordinates))
    return (sparse.coo_matrix if is_matrix else sparse.coo_array)(entries, shape=shape).asformat(form)


def _update_sparse(matrix: Any, parts: Parts) -> None:
    matrix.__dict__ = vars(_sparse(parts))


ARRAY = Kind("array", ("numpy.ndarray",), _array_parts, _array, lambda array, parts: update_array(array, _array(parts)))
ARRAY_LIKE = Kind("array-like", (), _array_parts, _array)
SCALAR = Kind("scalar", ("numpy.generic",), _array_parts, lambda parts: _array(parts)[()])
KINDS = [
    ARRAY,
    ARRAY_LIKE,
    SCALAR,
    Kind(
        "masked",
        ("numpy.ma.MaskedArray",),
        lambda array: [array.data, Raw(np.ma.getmaskarray(array))],
        _masked,
        _update_masked,
    ),
    Kind(
        "dtype",
        ("numpy.dtype",),
        lambda dtype: [dtype.descr if dtype.names else "T" if dtype.kind == "T" else dtype.str],
        lambda parts: np.dtype(parts[0]),
    ),
    Kind(
        "generator",
        ("numpy.random.Generator",),
        lambda generator: [generator.bit_generator.state],
        _generator,
        lambda generator, parts: setattr(generator.bit_generator, "state", parts[0]),
    ),
    Kind(
        "random state",
        ("numpy.random.RandomState",),
        lambda generator: [generator.get_state(legacy=False)],
        _random_state,
        lambda generator, parts: generator.set_state(parts[0]),
    ),
    Kind("sparse", ("scipy.sparse.spmatrix", "scipy.sparse.sparray"), _sparse_parts, _sparse, _update_sparse),
]
