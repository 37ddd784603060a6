"""Packing values for the wire, so that what both sides hold stays one value.

A value that can change, or that its parts do not say all about, gets a number that both sides know it by. A packed
value is `Tagged(kind, [label, *parts])`. The label is None, a number, or a number and the name of the class.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from mlgrade.values.arrays import Raw
from mlgrade.values.classify import BY_NAME, State, classify, state_of
from mlgrade.values.kind import Kind, Parts
from mlgrade.wire import SCALARS, Tagged, WireError

MAX_DEPTH = 50
WATCHED_BYTES = 16 * 2**20  # looked at in every call; the rest only when they are passed again
_LEAST_BYTES = 4096
_FEW = 200
SAME, OBJECT = "same", "object"


@dataclass(slots=True, eq=False)
class Link:
    """`state` is as of the last time that both sides agreed. A pinned value is kept while the other side has it."""

    number: int
    value: Any
    kind: Kind | None
    state: State | None = None
    is_pinned: bool = False


class Links:
    """One side's table. The judge counts up from 1, and a worker down from -1."""

    def __init__(self, step: int) -> None:
        self._numbers = count(step, step)
        self.by_number: dict[int, Link] = {}
        self._by_id: dict[int, Link] = {}
        self._watched: dict[Link, None] = {}
        self._size_after_sweep = 0
        self._packed: dict[int, tuple[object, int | None]] = {}  # in this message; None while it is being packed

    def _add(self, value: object, kind: Kind | None, number: int | None = None) -> Link:
        link = Link(number or next(self._numbers), value, kind)
        self.by_number[link.number] = link
        return link

    def _follow(self, link: Link) -> None:
        """From now on the value is known by this link, and changes to it are noticed."""
        self._by_id[id(link.value)] = link
        if link.kind and link.kind.update:
            link.state = link.state or state_of(link.kind, link.value)
            self._watched.pop(link, None)
            self._watched[link] = None

    def forget(self, number: int) -> None:
        if link := self.by_number.pop(number, None):
            self._watched.pop(link, None)
            if self._by_id.get(id(link.value)) is link:
                del self._by_id[id(link.value)]
            link.value = link.state = None

    def sweep(self) -> list[int]:
        """Forget what nothing else on this side holds, containers before what is in them."""
        self._packed.clear()
        is_whole = not _FEW <= len(self.by_number) < 2 * self._size_after_sweep
        newest = reversed(self.by_number.values())
        dropped = []
        for link in list(newest) if is_whole else [next(newest) for _ in range(_FEW // 4)]:
            if sys.getrefcount(link.value) <= _UNHELD and not link.is_pinned:
                dropped.append(link.number)
                self.forget(link.number)
        self._size_after_sweep = len(self.by_number) if is_whole else self._size_after_sweep
        return dropped

    def watched(self) -> Iterator[Link]:
        room = WATCHED_BYTES
        for link in reversed(self._watched):
            if room < _LEAST_BYTES:
                return
            if link.state and link.state.size <= room:
                room -= max(_LEAST_BYTES, link.state.size)
                yield link

    def has_changed(self, link: Link) -> bool:
        return bool(link.kind and link.state and not link.state.matches(state_of(link.kind, link.value)))

    def pack_change(self, link: Link) -> Tagged:
        assert link.kind
        link.state = None
        self._follow(link)
        self._packed[id(link.value)] = link.value, link.number
        return Tagged(link.kind.name, [link.number, *self._pack_parts(link.kind, link.value, 0, True)])

    def pack(self, value: Any, depth: int = 0, is_linked: bool = True) -> Any:
        if type(value) in SCALARS or type(value) in (bytes, complex):
            return value
        if type(value) is Raw:
            return value.array
        if depth > MAX_DEPTH or self._packed.get(id(value), (None, 0))[1] is None:
            raise WireError(f"it is nested more than {MAX_DEPTH} deep, or contains itself")
        if is_linked and id(value) in self._packed:
            return Tagged(SAME, [self._packed[id(value)][1]])
        return self._pack(value, *classify(value), depth, is_linked)

    def _pack(self, value: Any, kind: Kind | None, is_exact: bool, depth: int, is_linked: bool) -> Any:
        raise NotImplementedError

    def _pack_parts(self, kind: Kind, value: object, depth: int, is_linked: bool) -> Parts:
        is_linked &= kind.is_container
        parts = self._parts(kind, value)
        return [part if type(part) in SCALARS else self.pack(part, depth + 1, is_linked) for part in parts]

    def _parts(self, kind: Kind, value: object) -> Parts:
        return kind.parts(value)

    def _pack_new(self, value: object, kind: Kind, depth: int) -> tuple[Link, Parts]:
        self._packed[id(value)] = value, None
        parts = self._pack_parts(kind, value, depth, True)
        link = self._add(value, kind)
        self._packed[id(value)] = value, link.number
        return link, parts

    def unpack(self, packed: Any) -> Any:
        if type(packed) is not Tagged:
            return packed
        label, *parts = packed.parts
        number, class_name = label if isinstance(label, list) else (label, "")
        parts = [part if type(part) in SCALARS else self.unpack(part) for part in parts]
        if link := self.by_number.get(number):
            if packed.tag not in (SAME, OBJECT):
                self._update(link, parts)
            self._met(link)
            return link.value
        value = self._build(packed.tag, parts, class_name)
        if number:
            self._met(self._add(value, BY_NAME.get(packed.tag), number))
        return value

    def _build(self, tag: str, parts: Parts, class_name: str) -> Any:
        return BY_NAME[tag].build(parts)

    def _update(self, link: Link, parts: Parts) -> None:
        assert link.kind and link.kind.update
        link.kind.update(link.value, parts)
        link.state = None

    def _met(self, link: Link) -> None:
        """The other side has sent this value, or named it."""
        self._follow(link)


_UNHELD = sys.getrefcount(Link(0, object(), None).value) + 1
