"""The closed format in which values cross between judge and worker. Reading it never runs code.

A message is the length of a JSON header, the header, then the raw bytes of each array in it.
In the header, JSON scalars stand for themselves and everything else is a list: [tag, *parts].
"""

import json
import math
import struct
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

MAX_DEPTH = 50
MAX_HEADER_BYTES = 8 * 2**20
_LENGTH = struct.Struct("<Q")
_ARRAY_KINDS = "biufcSU"
_COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class WireError(Exception):
    """A value cannot be sent, or some bytes are not a message."""


@dataclass(frozen=True)
class Token:
    """Stands for an object that is not plain data and stays in the worker."""

    index: int
    type_name: str


def refuse(value: object) -> Token:
    raise WireError(f"a {type(value).__name__} is not plain data")


def dump(
    value: object,
    stream: IO[bytes],
    keep: Callable[[Any], Token] = refuse,
    max_header: float = math.inf,
) -> None:
    """Write a value, or nothing if it cannot be sent. `keep` names the objects that are not plain data."""
    buffers: list[np.ndarray] = []

    def encode(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise WireError(f"it is nested more than {MAX_DEPTH} deep, or contains itself")
        if isinstance(item, np.generic) and item.dtype.kind in _ARRAY_KINDS:
            item = float(item) if isinstance(item, np.floating) else item.item()
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, complex):
            return ["complex", item.real, item.imag]
        if isinstance(item, bytes | bytearray):
            buffers.append(np.frombuffer(item, np.uint8))
            return ["bytes", len(item)]
        if isinstance(item, Mapping):
            return ["dict", *(encode(part, depth + 1) for pair in item.items() for part in pair)]
        for tag, kind in _COLLECTIONS.items():
            if isinstance(item, kind):
                return [tag, *(encode(part, depth + 1) for part in item)]  # type: ignore[attr-defined]
        array = _as_array(item)
        if array is None:
            token = item if isinstance(item, Token) else keep(item)
            return ["token", token.index, token.type_name]
        if array.dtype.kind not in _ARRAY_KINDS:
            return encode(array.tolist(), depth + 1)
        buffers.append(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        return ["array", array.dtype.str, *array.shape]

    try:
        header = json.dumps(encode(value, 0), separators=(",", ":")).encode()
    except ValueError as error:  # an integer of thousands of digits
        raise WireError(str(error)) from error
    if len(header) > max_header:
        raise WireError(f"its lists and strings exceed {MAX_HEADER_BYTES >> 20} MB; use a NumPy array")
    stream.write(_LENGTH.pack(len(header)) + header)
    for buffer in buffers:
        stream.write(buffer.data)
    stream.flush()


def _as_array(item: Any) -> np.ndarray | None:
    torch = sys.modules.get("torch")
    if torch and isinstance(item, torch.Tensor):
        item = (item.float() if item.dtype == torch.bfloat16 else item).to_dense().numpy(force=True)
    if not (isinstance(item, range) or hasattr(type(item), "__array__")):
        return None
    array = np.asarray(item)
    if array.dtype.kind in "OT" and all(isinstance(part, str | int | float | np.generic) for part in array.flat):
        return np.array(array.tolist())
    return array


def load(
    stream: IO[bytes],
    resolve: Callable[[Token], Any] = lambda token: token,
    max_header: float = math.inf,
    max_bytes: float = math.inf,
) -> Any:
    """Read one value. Raises EOFError if the stream ends first, and WireError for anything malformed."""

    def read(count: int) -> np.ndarray:
        nonlocal max_bytes
        max_bytes -= count
        if max_bytes < 0:
            raise WireError("it is larger than the memory limit")
        buffer = np.empty(count, np.uint8)
        if stream.readinto(buffer.data) != count:  # type: ignore[attr-defined]
            raise EOFError
        return buffer

    def decode(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise WireError("it is nested too deeply")
        match item:
            case None | bool() | int() | float() | str():
                return item
            case ["complex", float(real), float(imaginary)]:
                return complex(real, imaginary)
            case ["bytes", int(count)]:
                return read(count).tobytes()
            case ["token", int(index), str(type_name)]:
                return resolve(Token(index, type_name))
            case ["array", str(code), *shape] if all(isinstance(side, int) and side >= 0 for side in shape):
                dtype = np.dtype(code)
                if dtype.kind in _ARRAY_KINDS and dtype.itemsize:
                    return read(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
            case ["dict", *parts]:
                values = [decode(part, depth + 1) for part in parts]
                return dict(zip(values[::2], values[1::2], strict=True))
            case [str(tag), *parts] if tag in _COLLECTIONS:
                return _COLLECTIONS[tag](decode(part, depth + 1) for part in parts)
        raise WireError("it is not in the wire format")

    (length,) = _LENGTH.unpack(read(_LENGTH.size).data)
    if length > max_header:
        raise WireError("its header is too long")
    try:
        return decode(json.loads(read(length).tobytes()), 0)
    except (ValueError, TypeError, OverflowError, RecursionError, SyntaxError) as error:
        raise WireError("it is not in the wire format") from error
