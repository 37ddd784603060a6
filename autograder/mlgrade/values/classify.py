"""Finding a value's kind, and noticing when the value has changed."""

import copy
import sys
from collections.abc import Mapping
from functools import lru_cache
from operator import is_
from typing import Any, NamedTuple

import xxhash

from mlgrade import wire
from mlgrade.values import arrays, standard, tables, tensors
from mlgrade.values.kind import Kind, Parts, Remote

BY_NAME = {kind.name: kind for family in (standard, arrays, tables, tensors) for kind in family.KINDS}


def loaded_class(dotted: str) -> Any:
    """None if its module has not been imported, in which case no value can be of that class."""
    module, _, name = dotted.rpartition(".")
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def classify(value: object) -> tuple[Kind | None, bool]:
    """Its kind, and whether that says all about it. For an instance of a subclass it does not."""
    cls: Any = type(value)
    return _classify(cls)


@lru_cache(maxsize=1024)
def _classify(cls: type) -> tuple[Kind | None, bool]:
    if issubclass(cls, tuple) and hasattr(cls, "_fields") and hasattr(cls, "_make"):
        return standard.NAMED, False
    known = {loaded_class(name): kind for kind in BY_NAME.values() for name in kind.classes}
    if base := next((base for base in cls.__mro__ if base in known), None):
        kind = known[base]
        # These come in many classes, which the parts tell apart.
        return kind, cls is base or kind.name in ("scalar", "dtype", "path", "sparse", "index", "column")
    if issubclass(cls, Mapping):
        return standard.MAPPING, False
    return (arrays.ARRAY_LIKE if hasattr(cls, "__array__") and not issubclass(cls, Remote) else None), False


class State(NamedTuple):
    """A container's own parts, or else a digest of all that a value holds."""

    content: Any
    size: int

    def matches(self, other: "State") -> bool:
        if isinstance(self.content, list):
            return len(self.content) == len(other.content) and all(map(is_, self.content, other.content))
        return bool(self.content == other.content)


def state_of(kind: Kind, value: object) -> State:
    if kind.is_container:
        parts = kind.parts(value)
        return State(parts, 256 * len(parts))  # comparing an item takes as long as hashing this many bytes
    digest, size = xxhash.xxh3_64(), 0

    def add(parts: Parts) -> None:
        nonlocal size
        for part in parts:
            if isinstance(part, arrays.Raw):
                digest.update(f"{part.array.dtype.str}{part.array.shape}".encode())
                digest.update(wire.bytes_of(part.array).data)
                size += part.array.nbytes
            elif type(part) not in wire.SCALARS and (inner := classify(part)[0]):
                add(inner.parts(part))
            else:
                digest.update(ascii(part if type(part) in (*wire.SCALARS, bytes, complex) else id(part)).encode())
                size += 4096

    add(kind.parts(value))
    return State(digest.intdigest(), size)


def saved_parts(kind: Kind, value: object) -> Parts:
    """Parts with which `kind.update` puts the value back as it is now."""
    parts = kind.parts(value)
    return parts if kind.is_container else copy.deepcopy(parts)
