"""The worker's side of the values that cross."""

import importlib
import io
import pickle
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from mlgrade.values.arrays import SCALAR
from mlgrade.values.classify import BY_NAME
from mlgrade.values.kind import Kind, Parts
from mlgrade.values.links import OBJECT, SAME, Link, Links
from mlgrade.values.tensors import TENSOR
from mlgrade.wire import Tagged, as_python


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


class _Unpickler(pickle.Unpickler):
    """For the suite's functions. Only the judge sends these: it reads no pickle itself."""

    def __init__(self, code: bytes, shared: Parts) -> None:
        super().__init__(io.BytesIO(code))
        self._shared = shared

    def persistent_load(self, index: int) -> Any:
        return self._shared[index]


class LateModule:
    """For pytest's own module, which a test file's function needs only when an assertion in it fails."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module(self._name), name)


class WorkerLinks(Links):
    """A result is a copy as of now. Only what has been an argument is followed from then on."""

    def __init__(self) -> None:
        super().__init__(-1)
        self._arguments: dict[Link, None] = {}
        self._is_result = self._is_argument = False
        self._inexact = 0

    def receive(self, changes: Parts, request: Any) -> Any:
        self._arguments, self._is_argument = {}, False
        for change in changes:
            self.unpack(change)
        self._is_argument = True
        return self.unpack(request)

    def changed(self) -> list[Link]:
        return [link for link in {**self._arguments, **dict.fromkeys(self.watched())} if self.has_changed(link)]

    def keep_to_itself(self, changed: list[Link]) -> None:
        """The test does not see these changes, and the student's code does when it gets the same values again."""
        for link in [*self._arguments, *changed]:
            link.is_pinned, link.state = True, None
            self._follow(link)

    def treat_as_copies(self, changed: list[Link]) -> list[int]:
        numbers = [link.number for link in {*self._arguments, *changed} if link.kind]
        for number in numbers:
            self.forget(number)
        return numbers

    def pack_changes(self, links: list[Link]) -> Parts:
        self._is_result = False
        self._packed.clear()
        return [self.pack_change(link) for link in links]

    def pack_result(self, value: object) -> Any:
        self._is_result = True
        self._packed.clear()
        return self.pack(value)

    def _pack(self, value: Any, kind: Kind | None, is_exact: bool, depth: int, is_linked: bool) -> Any:
        known = self._by_id.get(id(value))
        if known and not known.kind:
            return Tagged(OBJECT, [[known.number, type(value).__name__]])
        if known and is_linked and not self._is_result:
            return Tagged(SAME, [known.number])
        if kind is SCALAR and value.dtype.kind in "biufcSU":
            self._inexact += 1
            return as_python(value)
        if kind is None:
            return self._pack_object(value)
        if not is_linked:
            return Tagged(kind.name, [None, *self._pack_parts(kind, value, depth, False)])
        before = self._inexact
        try:
            link, parts = self._pack_new(value, kind, depth)
        except (ValueError, TypeError, RuntimeError, NotImplementedError):  # such as a tensor without values
            del self._packed[id(value)]
            return self._pack_object(value)
        has_attributes = not is_exact or kind is TENSOR
        link.is_pinned = not is_exact or self._inexact > before or _has_graph(value, kind)
        link.is_pinned |= kind is TENSOR and not value.is_contiguous()
        self._inexact = before
        if not (link.is_pinned or kind.update):
            self.forget(link.number)
            del self._packed[id(value)]
            return Tagged(kind.name, [None, *parts])
        if not self._is_result:
            self._follow(link)
        return Tagged(kind.name, [[link.number, type(value).__name__] if has_attributes else link.number, *parts])

    def _pack_object(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Exception):
            return Tagged("error class", [None, class_name(value)])
        for plain in (int, float, str, bytes):  # such as a member of an IntEnum
            if isinstance(value, plain):
                self._inexact += 1
                return vars(plain)["__getnewargs__"](value)[0]
        link = self._add(value, None)
        link.is_pinned = True
        self._follow(link)
        return Tagged(OBJECT, [[link.number, type(value).__name__]])

    def _parts(self, kind: Kind, value: Any) -> Parts:
        parts = kind.parts(value)
        if kind is TENSOR and self._is_result and not value.is_leaf:
            parts[-1] = partial(value.backward, retain_graph=True)
        return parts

    def _build(self, tag: str, parts: Parts, class_name: str) -> Any:
        if tag == "pickled":
            return _Unpickler(parts[0], parts[1:]).load()
        if tag == "module":
            return importlib.import_module(parts[0])
        if tag == "method":
            return MethodType(*parts)
        if class_name:  # a subclass of a container, such as a defaultdict
            make_empty, attributes, *parts = parts
            container, update = make_empty(), BY_NAME[tag].update
            assert update
            update(container, parts)
            getattr(container, "__dict__", {}).update(attributes)
            return container
        if tag == "instance":
            instance = parts[0].__new__(parts[0])
            object.__setattr__(instance, "__dict__", parts[1])
            return instance
        return super()._build(tag, parts, class_name)

    def _met(self, link: Link) -> None:
        if self._is_argument or link.number > 0 or link in self._watched:
            self._follow(link)
            link.is_pinned |= _has_graph(link.value, link.kind)
            if self._is_argument:
                self._arguments[link] = None


def _has_graph(value: Any, kind: Kind | None) -> bool:
    """A graph holds its tensors in a way that Python's reference counts do not show."""
    return kind is TENSOR and not isinstance(value, np.ndarray) and value.requires_grad
