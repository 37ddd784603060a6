"""The kind and shape of a value, without its contents: enough to tell whether a test could use it."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

_DEPTH, _ITEMS, _KEYS = 3, 8, 32
_ARRAYS = {"U": "a text array", "S": "a text array", "c": "a complex array", "f": "an array"}
_WHOLE = {"a whole number": "a number", "an array of whole numbers": "an array"}

Outline = list[Any]  # [kind, shape or length, outlines of the parts]


def outline(value: object, depth: int = _DEPTH) -> Outline:
    match value:
        case None:
            return ["None", None, None]
        case np.ndarray(ndim=0):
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
    return ["an object", None, None]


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
    is_dictionary = kind == wanted_kind == "a dictionary"
    if is_dictionary and size <= _KEYS and (missing := [key for key in wanted_parts if key not in parts]):
        return Difference(path, f"a dictionary without the key {missing[0]}", "one with it", is_in_keys=True)
    # Whole numbers serve wherever others do.
    if wanted_kind not in (kind, _WHOLE.get(kind)) or (size != wanted_size and not is_dictionary):
        return Difference(path, _words(kind, size), _words(wanted_kind, wanted_size), kind == "a dictionary")
    shared = (key for key in wanted_parts or () if key in parts)
    return next(filter(None, (difference(parts[key], wanted_parts[key], f"{path}[{key}]") for key in shared)), None)
