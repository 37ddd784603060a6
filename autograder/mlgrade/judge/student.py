"""What a test holds in place of the student's modules and objects, which stay in a worker."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NoReturn

import numpy as np

from mlgrade.failure import describe
from mlgrade.files import contents_of
from mlgrade.values.arrays import objects
from mlgrade.values.kind import Remote
from mlgrade.wire import WireError

Action = Literal["call", "read", "operate", "run", "probe", "chore"]


@dataclass(frozen=True)
class Call:
    """`subject` is what is called or read from; for an operator, a probe or a chore, its name.

    `name` is as the student knows it, and may be empty. `key` is the same for the student and the reference.
    """

    action: Action
    subject: Any
    name: str
    key: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    @property
    def entry(self) -> str:
        """Its name in a recording, where reading a function is not calling it."""
        return f"{self.key}{'' if self.action == 'read' else '(...)'}"

    def __str__(self) -> str:
        if self.action != "call" or not self.name:
            return self.name
        keywords = (f"{key}={describe(value)}" for key, value in self.kwargs.items())
        return f"{self.name}({', '.join([*map(describe, self.args), *keywords])})"


Send = Callable[[Call], Any]


def read(send: Send, name: str, key: str, subject: object, attribute: str) -> Any:
    return send(Call("read", subject, name and f"{name}.{attribute}", f"{key}.{attribute}", (attribute,)))


class _Attributes(Remote):
    """Attributes are read from the worker, and set there."""

    _send: Send
    _name: str
    _key: str

    def __init__(self, send: Send, name: str, key: str, **more: object) -> None:
        vars(self).update(_send=send, _name=name, _key=key, **more)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute not in ("__name__", "__all__", "__version__"):
            raise AttributeError(attribute)
        return read(self._send, self._name, self._key, self, attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        self._operate("setattr", attribute, value)

    def __delattr__(self, attribute: str) -> None:
        self._operate("delattr", attribute)

    def __dir__(self) -> list[str]:
        return list(self._operate("dir"))

    def _operate(self, operator: str, *more: object, is_reversed: bool = False) -> Any:
        operands = (*more, self) if is_reversed else (self, *more)
        return self._send(Call("operate", operator, self._name, f"{self._key} {operator}", operands))

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise WireError(f"{self!r} stays in its worker. Pass it as an argument")


class Module(_Attributes):
    """Nothing crosses until something in it is used. `known` are the dotted names of the starter's modules."""

    _dotted: str
    _known: Collection[str]

    def __init__(self, send: Send, dotted: str, known: Collection[str]) -> None:
        super().__init__(send, dotted, dotted, _dotted=dotted, _known=known)

    def __getattr__(self, attribute: str) -> Any:
        inner = f"{self._dotted}.{attribute}"
        return Module(self._send, inner, self._known) if inner in self._known else super().__getattr__(attribute)

    def __repr__(self) -> str:
        return f"the module {self._dotted}"


class Handle(_Attributes):
    """An object in the worker. It is never asked whether it is true, or how it compares with a plain value."""

    _class_name: str

    def __init__(self, send: Send, made_by: Call, class_name: str) -> None:
        # A method keeps its object's handle alive, so that `Net().eval()` is still called Net in messages.
        owner = made_by.subject if made_by.action == "read" else None
        super().__init__(send, made_by.name, made_by.key, _class_name=class_name, _owner=owner)

    def __repr__(self) -> str:
        return f"an object of type {self._class_name}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._send(Call("call", self, self._name, self._key, args, kwargs))

    def __bool__(self) -> NoReturn:  # or `assert result` would pass for any object at all
        raise TypeError(f"{self!r} is neither true nor false. Test one of its attributes, or `is not None`")

    def _compare(self, operator: str, other: object) -> Any:
        if other is None and operator in ("eq", "ne"):
            return operator == "ne"
        if not isinstance(other, Handle):
            raise TypeError(f"{self!r} cannot be compared with {describe(other)}. Compare one of its attributes")
        return self._operate(operator, other)

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        """Or NumPy would ask the worker whether this is a sequence."""
        return objects([self]).reshape(())

    def __iter__(self) -> Iterator[Any]:
        return _Items(self._operate("iter"))

    def __next__(self) -> Any:
        return next(_Items(self))

    def __enter__(self) -> Any:
        return self._operate("enter")

    def __exit__(self, *_: object) -> None:
        self._operate("exit")

    def __deepcopy__(self, memo: object) -> Any:
        return self._operate("deepcopy")

    def __instancecheck__(self, value: object) -> Any:
        return self._operate("isinstance", value, is_reversed=True)

    def __getitem__(self, index: Any) -> Any:
        return self._operate("getitem", index)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._operate("setitem", index, value)

    def __len__(self) -> int:
        return self._operate("len")  # type: ignore[no-any-return]

    __hash__ = object.__hash__


class _Items:
    def __init__(self, iterator: Remote) -> None:
        self._iterator = iterator

    def __iter__(self) -> "_Items":
        return self

    def __next__(self) -> Any:
        for item in self._iterator._operate("next"):  # one, or none at the end
            return item
        raise StopIteration


def _forward(operator: str, is_reversed: bool = False) -> Any:
    return lambda self, *more: self._operate(operator, *more, is_reversed=is_reversed)


for _name in ("delitem", "contains", "str", "float", "int", "neg", "abs", "invert", "copy"):
    setattr(Handle, f"__{_name}__", _forward(_name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"):
    setattr(Handle, f"__{_name}__", _forward(_name))
    setattr(Handle, f"__r{_name}__", _forward(_name, is_reversed=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Handle, f"__{_name}__", lambda self, other, operator=_name: self._compare(operator, other))


class _Probes:
    """`probes.fit` is only a name: probes.py, and the libraries that it imports, load in the worker."""

    def __getattr__(self, name: str) -> str:
        if name.startswith("_"):
            raise AttributeError(name)
        return name


probes = _Probes()


class Student:
    """`student.models.CNN()` calls `CNN` of models.py in the worker; `student["run"]` reaches any module name."""

    def __init__(self, send: Send, modules: Collection[str] = (), seconds: Callable[[], float] = float) -> None:
        self._send, self._modules, self._seconds = send, modules, seconds

    def __getitem__(self, module: str) -> Any:
        return Module(self._send, module, self._modules)

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return self[module]

    def __repr__(self) -> str:
        return "the fixture `student` or `reference`"

    def run(self, function: Callable[..., Any] | str, /, *args: Any, **kwargs: Any) -> Any:
        """Run one of the suite's functions in the worker, where it can import the student's modules."""
        if isinstance(function, str):
            return self._send(Call("probe", function, "", function, args, kwargs))
        return self._send(Call("run", function, "", getattr(function, "__qualname__", "run"), args, kwargs))

    def write_files(self, files: Mapping[str, bytes | str | Path]) -> None:
        """Put files in the worker's working directory; a Path gives the content of the judge's file."""
        self._send(Call("chore", "write_files", "", "write_files", (contents_of(files),)))

    @property
    def seconds(self) -> float:
        """The time that this worker has been charged so far, measured from outside, to about 0.02 s."""
        return self._seconds()
