"""Call-only handles on code that runs in a worker."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from mlgrade import wire
from mlgrade.failure import describe
from mlgrade.files import contents_of


@dataclass(frozen=True)
class Call:
    """`origin` is "student", "probes", "worker" or a list of one handle; `name` is as the student knows it."""

    origin: Any
    names: tuple[str, ...]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    name: str = ""

    def request(self) -> list[Any]:
        return [self.origin, self.names, self.args, self.kwargs]

    @property
    def key(self) -> str:
        """The same for the student's call and the reference's."""
        return self.name or ".".join(self.names)

    def __str__(self) -> str:
        arguments = [
            *map(describe, self.args),
            *(f"{key}={describe(value)}" for key, value in self.kwargs.items()),
        ]
        return f"{self.name}({', '.join(arguments)})" if self.name else ""


Send = Callable[[Call], Any]


class Remote:
    """A name in the worker. Dots extend it; nothing crosses until it is called."""

    def __init__(self, send: Send, origin: Any, names: tuple[str, ...], name: str) -> None:
        self._send, self._origin, self._names, self._name = send, origin, names, name

    def __getattr__(self, name: str) -> "Remote":
        if name.startswith("__"):
            raise AttributeError(name)
        return Remote(self._send, self._origin, (*self._names, name), self._name and f"{self._name}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._send(Call(self._origin, self._names, args, kwargs, self._name))

    def __bool__(self) -> NoReturn:  # or `assert result` would pass for any object at all
        raise TypeError(f"{self!r} is neither true nor false")

    def __repr__(self) -> str:
        return f"the name {'.'.join(self._names)}, not yet called"


class Handle(Remote):
    """An object that a call returned and that stays in the worker."""

    def __init__(self, send: Send, token: wire.Token, made_by: Call) -> None:
        super().__init__(send, [self], (), made_by.name)
        self._token = token

    def __repr__(self) -> str:
        return f"an object of type {self._token.type_name}"


def token_of(value: object) -> wire.Token:
    return value._token if isinstance(value, Handle) else wire.refuse(value)


class _Probes:
    """`probes.fit` is only a name: probes.py, and the libraries that it imports, load in the worker."""

    def __getattr__(self, name: str) -> str:
        if name.startswith("_"):
            raise AttributeError(name)
        return name


probes = _Probes()


class Student:
    """`student.models.CNN()` calls `CNN` of models.py in the worker; `student["run"]` reaches any module name."""

    def __init__(self, send: Send, seconds: Callable[[], float] = float) -> None:
        self._send, self._seconds = send, seconds

    def __getitem__(self, module: str) -> Remote:
        return Remote(self._send, "student", (module,), module)

    def __getattr__(self, module: str) -> Remote:
        if module.startswith("_"):
            raise AttributeError(module)
        return self[module]

    def run(self, probe: str, /, *args: Any, **kwargs: Any) -> Any:
        """Run a function of probes.py in the worker."""
        return self._send(Call("probes", (probe,), args, kwargs))

    def write_files(self, files: Mapping[str, bytes | str | Path]) -> None:
        """Put files in the worker's working directory; a Path gives the content of the judge's file."""
        self._send(Call("worker", ("write_files",), (contents_of(files),), {}))

    @property
    def seconds(self) -> float:
        """The time that this worker has been charged so far, measured from outside, to about 0.02 s."""
        return self._seconds()
