"""The closed format in which values cross between judge and worker. Reading it never runs code.

A message is the length of a JSON header, the header, then the raw bytes of each array in it.
In the header, JSON scalars stand for themselves and everything else is a list: [tag, *parts].
"""

import json
import math
import struct
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

MAX_DEPTH = 60
MAX_HEADER_BYTES = 8 * 2**20
_BYTE = np.dtype(np.uint8)
_LENGTH = struct.Struct("<Q")
ARRAY_KINDS = "biufcSUmM"
SCALARS = frozenset([type(None), bool, int, float, str])
_COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class WireError(Exception):
    """A value cannot be sent, or some bytes are not a message."""


@dataclass(slots=True)
class Tagged:
    """Parts of a value that is more than plain data. `mlgrade.values` gives the tags their meaning."""

    tag: str
    parts: list[Any]


def dump(value: object, stream: IO[bytes], max_header: float = math.inf) -> None:
    """Write a value, or nothing if it cannot be sent."""
    buffers: list[np.ndarray] = []

    def encode(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise WireError(f"it is nested more than {MAX_DEPTH} deep, or contains itself")
        match item:
            case None | int() | float() | str():
                return item
            case Tagged():
                return ["#", item.tag, *each(item.parts, depth)]
            case list() | tuple() | set() | frozenset():
                return [next(tag for tag, kind in _COLLECTIONS.items() if isinstance(item, kind)), *each(item, depth)]
            case dict():
                return ["dict", *each([part for pair in item.items() for part in pair], depth)]
            case np.ndarray() if item.dtype.kind in ARRAY_KINDS:
                buffers.append(bytes_of(item))
                return ["array", item.dtype.str, *item.shape]
            case bytes():
                buffers.append(np.frombuffer(item, np.uint8))
                return ["bytes", len(item)]
            case complex():
                return ["complex", item.real, item.imag]
            case np.number() | np.bool_():
                return encode(as_python(item), depth)
        raise WireError(f"a {type(item).__name__} is not plain data")

    def each(parts: Any, depth: int) -> list[Any]:
        return [part if type(part) in SCALARS else encode(part, depth + 1) for part in parts]

    try:
        header, arrays = json.dumps(encode(value, 0), separators=(",", ":")).encode(), buffers.copy()
    except ValueError as error:  # an integer of thousands of digits
        raise WireError(str(error)) from error
    finally:
        buffers.clear()  # `encode` and `each` are a cycle, which would hold them until Python next collects garbage
    if len(header) > max_header:
        raise WireError(f"its lists and strings exceed {MAX_HEADER_BYTES >> 20} MB; use a NumPy array")
    stream.write(_LENGTH.pack(len(header)) + header)
    for array in arrays:
        stream.write(array.data)
    stream.flush()


def as_python(number: np.generic) -> Any:
    return {"f": float, "c": complex}.get(number.dtype.kind, type(number).item)(number)


def bytes_of(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def load(stream: IO[bytes], max_header: float = math.inf, max_bytes: float = math.inf) -> Any:
    """Read one value. Raises EOFError if the stream ends first, and WireError for anything malformed."""

    def read(*shape: int, dtype: np.dtype[Any] = _BYTE) -> np.ndarray:
        nonlocal max_bytes
        max_bytes -= math.prod(shape) * dtype.itemsize
        if max_bytes < 0:
            raise WireError("it is larger than the memory limit")
        array = np.empty(shape, dtype)
        if stream.readinto(bytes_of(array).data) != array.nbytes:  # type: ignore[attr-defined]
            raise EOFError
        return array

    def each(parts: list[Any], depth: int) -> list[Any]:
        return [part if type(part) in SCALARS else decode(part, depth + 1) for part in parts]

    def decode(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise WireError("it is nested too deeply")
        match item:
            case None | bool() | int() | float() | str():
                return item
            case ["#", str(tag), *parts]:
                return Tagged(tag, each(parts, depth))
            case ["complex", float(real), float(imaginary)]:
                return complex(real, imaginary)
            case ["bytes", int(count)]:
                return read(count).tobytes()
            case ["token", int(index), str(type_name)]:  # in recordings of format 1
                return Tagged("object", [[-1 - index, type_name]])
            case ["array", str(code), *shape] if all(isinstance(side, int) and side >= 0 for side in shape):
                dtype = np.dtype(code)
                if dtype.kind in ARRAY_KINDS and dtype.itemsize:
                    return read(*shape, dtype=dtype)
            case ["dict", *parts]:
                values = each(parts, depth)
                return dict(zip(values[::2], values[1::2], strict=True))
            case [str(tag), *parts] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](each(parts, depth))
        raise WireError("it is not in the wire format")

    (length,) = _LENGTH.unpack(read(_LENGTH.size).data)
    if length > max_header:
        raise WireError("its header is too long")
    try:
        return decode(json.loads(read(length).tobytes()), 0)
    except (ValueError, TypeError, OverflowError, RecursionError, SyntaxError) as error:
        raise WireError("it is not in the wire format") from error
