"""Python's own kinds of value."""

import collections
import datetime
import decimal
import fractions
import random
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from mlgrade.values.kind import Kind, Parts


def _pairs(mapping: Mapping[Any, Any]) -> Parts:
    return [part for pair in mapping.items() for part in pair]


def _dictionary(parts: Parts) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _update_dictionary(dictionary: dict[Any, Any], parts: Parts) -> None:
    dictionary.clear()
    for key, value in _dictionary(parts).items():  # a Counter's `update` would add
        dictionary[key] = value


def _refill(collection: Any, parts: Parts) -> None:
    collection.clear()
    (collection.update if isinstance(collection, set) else collection.extend)(parts)


@lru_cache(maxsize=256)
def _named_class(name: str, fields: tuple[str, ...]) -> Any:
    return collections.namedtuple(name if name.isidentifier() else "Named", fields, rename=True)


def _random(parts: Parts) -> random.Random:
    (generator := random.Random()).setstate(parts[0])
    return generator


def _path(parts: Parts) -> PurePath:
    return (Path if parts[1] else PurePosixPath)(parts[0])


def _in_order(items: Any) -> Parts:
    """The order of a set of strings differs from one process to the next."""
    return sorted(items, key=lambda item: item if isinstance(item, str) else "")


def _as_text(kind: Any, name: str, read: Any, write: Any = str) -> Kind:
    return Kind(kind.__name__, (name,), lambda value: [write(value)], lambda parts: read(parts[0]))


def _start_stop_step(value: range | slice) -> Parts:
    return [value.start, value.stop, value.step]


NAMED = Kind(
    "named",
    (),
    lambda value: [type(value).__name__, *value._fields, *value],
    lambda parts: _named_class(parts[0], tuple(parts[1 : len(parts) // 2 + 1]))(*parts[len(parts) // 2 + 1 :]),
    is_container=True,
)
MAPPING = Kind("mapping", (), _pairs, _dictionary, is_container=True)
KINDS = [
    NAMED,
    MAPPING,
    Kind("dict", ("builtins.dict",), _pairs, _dictionary, _update_dictionary, is_container=True),
    Kind("list", ("builtins.list",), list, list, _refill, is_container=True),
    Kind("set", ("builtins.set",), _in_order, set, _refill, is_container=True),
    Kind(
        "deque",
        ("collections.deque",),
        lambda queue: [queue.maxlen, *queue],
        lambda parts: collections.deque(parts[1:], parts[0]),
        lambda queue, parts: _refill(queue, parts[1:]),
        is_container=True,
    ),
    Kind("tuple", ("builtins.tuple",), list, tuple, is_container=True),
    Kind("frozenset", ("builtins.frozenset",), _in_order, frozenset, is_container=True),
    Kind(
        "bytearray",
        ("builtins.bytearray",),
        lambda value: [bytes(value)],
        lambda parts: bytearray(memoryview(parts[0])),
        lambda value, parts: _refill(value, parts[0]),
    ),
    Kind("range", ("builtins.range",), _start_stop_step, lambda parts: range(*parts)),
    Kind("slice", ("builtins.slice",), _start_stop_step, lambda parts: slice(*parts)),
    Kind("ellipsis", ("types.EllipsisType",), lambda _: [], lambda _: ...),
    Kind("path", ("pathlib.PurePath",), lambda path: [path.as_posix(), isinstance(path, Path)], _path),
    Kind(
        "fraction",
        ("fractions.Fraction",),
        lambda value: [value.numerator, value.denominator],
        lambda parts: fractions.Fraction(parts[0], parts[1]),
    ),
    _as_text(decimal.Decimal, "decimal.Decimal", decimal.Decimal),
    _as_text(datetime.datetime, "datetime.datetime", datetime.datetime.fromisoformat),
    _as_text(datetime.date, "datetime.date", datetime.date.fromisoformat),
    Kind(
        "timedelta",
        ("datetime.timedelta",),
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
    Kind(
        "random",
        ("random.Random",),
        lambda generator: [generator.getstate()],
        _random,
        lambda generator, parts: generator.setstate(parts[0]),
    ),
]
