"""The kind and shape of a value, without its contents: enough to tell whether a test could use it."""

from dataclasses import dataclass
from itertools import islice
from types import EllipsisType
from typing import Any

import numpy as np

from mlgrade.values.classify import classify
from mlgrade.values.tensors import TENSOR

_DEPTH, _ITEMS, _KEYS = 3, 8, 32
_ARRAYS = {"U": "a text array", "S": "a text array", "c": "a complex array", "f": "an array"}
UNWRITTEN = "the `...` of the starter code"
_TABLES = {"frame": "a DataFrame", "series": "a Series"}
_WHOLE = {"a whole number": "a number", "an array of whole numbers": "an array"}

Outline = list[Any]  # [kind, shape or length, outlines of the parts]


def outline(value: Any, depth: int = _DEPTH) -> Outline:
    match value:
        case None:
            return ["None", None, None]
        case EllipsisType():
            return [UNWRITTEN, None, None]
        case np.ndarray(ndim=0) if value.dtype.kind != "O":
            return outline(value.item())
        case int() | float() | complex():
            return ["a whole number" if isinstance(value, int) else "a number", None, None]
        case str() | bytes():
            return ["text", None, None]
        case np.ndarray():
            return [_ARRAYS.get(value.dtype.kind, "an array of whole numbers"), value.shape, None]
        case dict():
            parts = islice(value.items(), _KEYS if depth else 0)
            return ["a dictionary", len(value), {repr(key)[:40]: outline(part, depth - 1) for key, part in parts}]
        case list() | tuple():
            items = {str(index): outline(part, depth - 1) for index, part in enumerate(value[: _ITEMS if depth else 0])}
            return ["a list" if isinstance(value, list) else "a tuple", len(value), items]
        case set() | frozenset():
            return ["a set", len(value), None]
    kind = classify(value)[0]
    if kind is TENSOR:
        return ["a tensor", tuple(value.shape), None]
    if kind and kind.name in _TABLES:
        labels = {repr(label)[:40]: ["a column", None, None] for label in islice(value.keys(), _KEYS)}
        return [_TABLES[kind.name], len(value.keys()), labels]
    if kind and kind.name == "sparse":
        return ["a sparse matrix", value.shape, None]
    return [f"a value of type {type(value).__name__}" if kind else "an object", None, None]


@dataclass(frozen=True)
class Difference:
    """`path` is such as "[0]['loss']". Only a difference that `is_in_keys` can explain a KeyError."""

    path: str
    got: str
    wanted: str
    is_in_keys: bool = False


def _words(kind: str, size: Any) -> str:
    if size is None:
        return kind
    return f"{kind} of {size} item{'s' * (size != 1)}" if isinstance(size, int) else f"{kind} of shape {size}"


def difference(got: Outline, wanted: Outline, path: str = "") -> Difference | None:
    (kind, size, parts), (wanted_kind, wanted_size, wanted_parts) = got, wanted
    has_keys = kind in ("a dictionary", *_TABLES.values())
    is_dictionary = has_keys and kind == wanted_kind
    if is_dictionary and size <= _KEYS and (missing := [key for key in wanted_parts if key not in parts]):
        return Difference(path, f"{kind} without the key {missing[0]}", "one with it", is_in_keys=True)
    # Whole numbers serve wherever others do.
    if wanted_kind not in (kind, _WHOLE.get(kind)) or (size != wanted_size and not is_dictionary):
        return Difference(path, _words(kind, size), _words(wanted_kind, wanted_size), has_keys)
    shared = (key for key in wanted_parts or () if key in parts)
    return next(filter(None, (difference(parts[key], wanted_parts[key], f"{path}[{key}]") for key in shared)), None)
