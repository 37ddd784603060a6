"""A few bytes that tell whether two calls had the same arguments, up to the rounding in which machines differ."""

import math
from pathlib import PurePath
from typing import Any

import numpy as np
import xxhash

from mlgrade.judge.student import Call
from mlgrade.values.arrays import Raw
from mlgrade.values.classify import classify

_GROUPS = 32
_RTOL = 1e-5
_WEIGHTS = np.random.RandomState(0).uniform(-1, 1, 4099)  # a stream that NumPy promises never to change

Sketch = list[Any]  # [a digest of what is exact, a projection and a norm for each group of real numbers]


def _summary(values: np.ndarray) -> list[float]:
    """A fixed projection, in which the order of the values counts, and their norm."""
    values = np.asarray(values, float)
    with np.errstate(all="ignore"):
        if not math.isfinite(values @ values):
            values = np.clip(np.nan_to_num(values, nan=0.618), -1e100, 1e100)
        rows, rest = divmod(len(values), len(_WEIGHTS))
        by_row = values[: len(values) - rest].reshape(rows, len(_WEIGHTS)) @ _WEIGHTS
        projection = by_row @ np.resize(_WEIGHTS, rows) + values[len(values) - rest :] @ _WEIGHTS[:rest]
        return [float(projection), math.sqrt(values @ values)]


def sketch(arguments: object) -> Sketch:
    digest, groups = xxhash.xxh3_64(), list[Any]()

    def add(value: Any) -> None:
        match value:
            case PurePath():  # the folders above it differ between machines
                add(value.name)
            case dict():
                add(sorted(value.items(), key=lambda pair: repr(pair[0])))
            case set() | frozenset():
                add(sorted(value, key=repr))
            case list() | tuple():
                digest.update(f"[{len(value)}".encode())
                for part in value:
                    add(part)
            case float() | complex() | np.generic():
                add(np.asarray(value))
            case np.ndarray() if value.dtype.kind in "fc":
                digest.update(f"~{value.shape}".encode())
                groups.extend(
                    part.ravel() for part in ([value.real, value.imag] if value.dtype.kind == "c" else [value])
                )
            case np.ndarray() if value.dtype.kind in "biu" and value.ndim:
                digest.update(f"#{value.shape}".encode())
                digest.update(np.ascontiguousarray(value, np.int64).data)
            case np.ndarray() if value.dtype.kind in "mM":
                add(value.astype(np.int64))
            case np.ndarray():
                add(value.tolist())
            case None | int() | str() | bytes():
                digest.update(ascii(value).encode())
            case Raw():
                add(value.array)
            case _ if kind := classify(value)[0]:
                add(kind.parts(value))
            case _:
                digest.update(b"object")

    add(arguments)
    if len(groups) > _GROUPS:
        groups[_GROUPS - 1 :] = [np.concatenate(groups[_GROUPS - 1 :])]
    summaries = [_summary(group) for group in groups]
    groups.clear()  # `add` refers to itself, and would hold them until Python next collects garbage
    return [digest.hexdigest(), summaries]


def sketch_call(call: Call) -> Sketch:
    return sketch([call.args, call.kwargs])


def are_alike(one: Sketch, other: Sketch) -> bool:
    return one[0] == other[0] and all(
        abs(projection - other_projection) + abs(norm - other_norm) <= _RTOL * max(norm, other_norm) + 1e-12
        for (projection, norm), (other_projection, other_norm) in zip(one[1], other[1], strict=True)
    )
