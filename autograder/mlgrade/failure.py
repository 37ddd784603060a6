"""How a check says that something is wrong."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from mlgrade.result import Location, Outcome


@dataclass(eq=False)
class Failure(Exception):
    """`problem` and `hint` are always shown. Values go in `detail`, which hidden tests withhold."""

    problem: str
    hint: str = ""
    detail: str = ""
    outcome: Outcome = Outcome.WRONG
    location: Location | None = None
    call: str = ""
    output: str = ""
    staff_note: str = ""
    trace: str = ""
    about: str = ""  # the student's function, as "module.function"

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.problem, self.detail]))

    def __str__(self) -> str:
        return self.text


def grader_error(staff_note: str = "", trace: str = "") -> Failure:
    problem = "The autograder failed here, through no fault of yours. Please tell the course staff."
    return Failure(problem, outcome=Outcome.GRADER_ERROR, staff_note=staff_note, trace=trace)


def fail(problem: str, *, hint: str = "", detail: str = "") -> NoReturn:
    raise Failure(problem, hint, detail)


def require(condition: object, problem: str, *, hint: str = "", detail: str = "") -> None:
    if not condition:
        fail(problem, hint=hint, detail=detail)


def describe(value: object) -> str:
    """A few words for a value of any size."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} array of shape {value.shape}"
    if isinstance(shape := getattr(value, "shape", None) if hasattr(type(value), "shape") else None, tuple) and shape:
        return f"{type(value).__name__} of shape {tuple(shape)}"
    if isinstance(value, list | tuple | dict | set | frozenset):
        return f"{type(value).__name__} of {len(value)} item{'' if len(value) == 1 else 's'}"
    text = f"{value:.6g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
