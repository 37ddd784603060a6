"""Raising a worker's error in the test as what it was, so that `pytest.raises(ValueError)` catches it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from functools import lru_cache
from typing import Any

from mlgrade.failure import Failure
from mlgrade.values.classify import loaded_class

_LONGEST_LINEAGE = 10
# A worker may name any class. These have a meaning to the judge itself.
_OURS = ("_pytest", "pytest", "pluggy", "mlgrade", "unittest", "bdb")


@lru_cache(maxsize=1024)
def _made_up(dotted: str) -> type[Exception]:
    return type(dotted.rpartition(".")[2], (Exception,), {})


def error_class(dotted: str) -> type[Exception]:
    """The class of that name if the judge has it, and else one that stands for it."""
    found = loaded_class(dotted)
    is_usable = isinstance(found, type) and issubclass(found, Exception) and not found.__module__.startswith(_OURS)
    return found if is_usable else _made_up(ascii(dotted[:200])[1:-1])


def as_raised(failure: Failure, lineage: Sequence[str], message: str) -> Failure:
    """`lineage` names the error's class and those above it. If no test catches the result, it is that failure."""
    members = {"__str__": lambda _: message, "args": (message,)}
    bases: list[type] = []
    for cls in map(error_class, lineage[:_LONGEST_LINEAGE]):
        if not any(issubclass(base, cls) for base in [Failure, *bases]):
            bases.append(cls)
    for count in range(len(bases), 0, -1):
        with suppress(TypeError):  # classes that cannot be mixed, or that need arguments
            mixed: Any = type(bases[0].__name__, (Failure, *bases[:count]), members)
            error: Failure = mixed.__new__(mixed)
            Failure.__init__(error, *(getattr(failure, field.name) for field in fields(Failure)))
            return error
    return failure
