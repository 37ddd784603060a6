"""The judge's side of the values that cross."""

import copyreg
import enum
import inspect
import re
from argparse import Namespace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np

from mlgrade.errors import UsageError
from mlgrade.judge.changes import Changes, Side
from mlgrade.judge.errors import error_class
from mlgrade.judge.lazy_torch import LazyModule
from mlgrade.judge.student import Call, Handle, Module, Send, Student, read
from mlgrade.values.arrays import ARRAY_LIKE
from mlgrade.values.classify import BY_NAME, classify
from mlgrade.values.kind import Kind, Parts
from mlgrade.values.links import OBJECT, SAME, Link, Links
from mlgrade.values.standard import MAPPING, NAMED
from mlgrade.values.tensors import TENSOR, TensorArray
from mlgrade.wire import SCALARS, Tagged, WireError

_CODE = (type, partial, enum.Enum, re.Pattern, ModuleType, LazyModule, np.ufunc)
_OF_THE_ORIGINAL_TENSOR = ("grad", "grad_fn", "requires_grad", "is_leaf", "backward", "device")
_WITH_SUBCLASSES = ("dict", "mapping", "list", "tuple", "named", "set")
_PLAIN_ROUTINES = (inspect.isfunction, inspect.isbuiltin, inspect.ismethoddescriptor)


@lru_cache(maxsize=256)
def _with_attributes(base: type, name: str) -> type:
    """Stands for a subclass, such as a Counter: what the copy lacks is looked up on the original."""

    def look_up(self: Any, attribute: str) -> Any:
        if base is TensorArray and attribute not in _OF_THE_ORIGINAL_TENSOR:
            raise AttributeError(f"this test does not use torch, so it has a tensor as an array, without `{attribute}`")
        if attribute.startswith("_") or "_made_by" not in vars(self):
            raise AttributeError(attribute)
        try:
            return read(self._made_by[0], self._made_by[1].name, self._made_by[1].key, self, attribute)
        except UsageError as error:  # the copy has outlived its worker
            raise AttributeError(str(error)) from None

    return type(name, (base,), {"__getattr__": look_up, "_base": base})


def _is_code(value: object) -> bool:
    return isinstance(value, _CODE) or any(is_one(value) for is_one in _PLAIN_ROUTINES)


def _is_just_attributes(value: Any) -> bool:
    try:
        maker, arguments, *rest = value.__reduce_ex__(2)
        object.__new__(type(value))
    except (TypeError, ValueError):
        return False
    is_plain = maker is vars(copyreg)["__newobj__"] and len(arguments) == 1 and not any(rest[1:])
    return is_plain and hasattr(value, "__dict__") and not isinstance(rest[0], tuple)


class JudgeLinks(Links):
    """`uses_torch` says whether tensors are built as such. It holds from the first one that the test passes."""

    def __init__(self, send: Send, side: Side, folder: Path, uses_torch: bool) -> None:
        super().__init__(1)
        self._send, self._side, self._folder, self.uses_torch = send, side, folder, uses_torch
        self.call: Call | None = None
        self.changes = Changes()
        self.released: set[int] = set()

    def pack_request(self, request: Any) -> tuple[Parts, Any]:
        """What the test has changed since the last call, and the request."""
        self._packed.clear()
        changes = []
        for link in list(self.watched()):
            self.changes.show_to(self._side, link.value)
            if id(link.value) not in self._packed and self.has_changed(link):
                changes.append(self.pack_change(link))
        self._packed.clear()
        return changes, self.pack(request)

    def _pack(self, value: Any, kind: Kind | None, is_exact: bool, depth: int, is_linked: bool) -> Any:
        self.changes.show_to(self._side, value)
        known = self._by_id.get(id(value))
        if known and (is_linked or not known.kind):
            return self._pack_known(known, depth)
        if kind is None or (kind in (MAPPING, ARRAY_LIKE) and _is_just_attributes(value)):
            return self._pack_object(value, depth)
        self.uses_torch |= kind is TENSOR and not isinstance(value, TensorArray)
        if not is_exact and kind.is_container and kind not in (MAPPING, NAMED) and not hasattr(type(value), "_base"):
            return self._pack_subclass(value, kind, depth)
        if not (is_linked and kind.update):
            return Tagged(kind.name, [None, *self._pack_parts(kind, value, depth, is_linked)])
        link, parts = self._pack_new(value, kind, depth)
        self._follow(link)
        # A gradient may yet come back for the result of the test's own graph.
        link.is_pinned = kind is TENSOR and not isinstance(value, TensorArray) and not value.is_leaf
        return Tagged(kind.name, [link.number, *parts])

    def _pack_known(self, link: Link, depth: int) -> Tagged:
        if self.has_changed(link):
            return self.pack_change(link)
        self._follow(link)
        self._packed[id(link.value)] = link.value, link.number
        inside = link.kind.parts(link.value) if link.kind and link.kind.is_container else []
        return Tagged(
            SAME, [link.number, *(self.pack(part, depth + 1) for part in inside if type(part) not in SCALARS)]
        )

    def _pack_subclass(self, value: Any, kind: Kind, depth: int) -> Tagged:
        """Such as a defaultdict, which is made empty in the worker and then filled."""
        if not isinstance(value, dict | list):
            return self._pack_code(value, depth)
        maker, arguments, *_ = cast(Any, value).__reduce_ex__(2)
        link, parts = self._pack_new(value, kind, depth)
        self._follow(link)
        empty = self._pack_code(partial(maker, *arguments), depth)
        attributes = tuple(getattr(value, "__dict__", {}).items())
        return Tagged(kind.name, [[link.number, "subclass"], empty, self.pack(attributes), *parts])

    def _pack_object(self, value: Any, depth: int) -> Tagged:
        if isinstance(value, Module):
            return Tagged("module", [None, value._dotted])
        if isinstance(value, Handle | Student):
            raise WireError(f"{value!r} belongs to another worker. Make it again with the one that gets this call")
        if _is_code(value):
            return self._pack_code(value, depth)
        if inspect.ismethod(value):
            return Tagged(
                "method", [None, self._pack_code(value.__func__, depth), self.pack(value.__self__, depth + 1)]
            )
        if type(value) is SimpleNamespace:
            return Tagged("instance", [None, self._pack_code(Namespace, depth), self.pack(vars(value), depth + 1)])
        if not _is_just_attributes(value):
            remedy = "Make it inside a function, and give that to student.run"
            remedy = "Pass a list of its items" if inspect.isgenerator(value) else remedy
            raise WireError(f"a {type(value).__name__} cannot be copied. {remedy}")
        self._packed[id(value)] = value, None
        parts = [self._pack_code(type(value), depth), self.pack(vars(value), depth + 1)]
        self._follow(link := self._add(value, None))
        self._packed[id(value)] = value, link.number
        return Tagged("instance", [link.number, *parts])

    def _pack_code(self, value: object, depth: int) -> Tagged:
        from mlgrade.judge.pickling import pickled

        code, shared = pickled(value, self._folder, self._suite_modules, self._is_shared)
        return Tagged("pickled", [None, code, *(self.pack(part, depth + 1) for part in shared)])

    def _is_shared(self, value: object) -> bool:
        kind = None if type(value) is LazyModule else classify(value)[0]
        return isinstance(value, Handle | Module | Student) or id(value) in self._by_id or bool(kind and kind.update)

    @cached_property
    def _suite_modules(self) -> list[ModuleType]:
        from mlgrade.judge.pickling import suite_modules

        return suite_modules(self._folder)

    def _build(self, tag: str, parts: Parts, class_name: str) -> Any:
        assert self.call
        if tag == OBJECT:
            return Handle(self._send, self.call, str(class_name)[:80])
        if tag == "error class":
            return error_class(parts[0])
        is_array = tag == TENSOR.name and not self.uses_torch
        value = np.asarray(parts[0]).view(TensorArray) if is_array else BY_NAME[tag].build(parts)
        if not (class_name and (is_array or tag in _WITH_SUBCLASSES)):
            return value
        base: Any = type(value)
        cls: Any = _with_attributes(base, class_name if class_name.isidentifier() else "Copy")
        copy: Any = value.view(cls) if is_array else cls(*value) if tag == "named" else cls(value)
        copy._made_by = self._send, Call("read", None, self.call.name, self.call.key)
        return copy

    def _met(self, link: Link) -> None:
        if link.number not in self.released:
            self._follow(link)

    def _update(self, link: Link, parts: Parts) -> None:
        assert link.kind and link.kind.update
        self.changes.apply(self._side, link.kind, link.value, parts)
        link.state = None
