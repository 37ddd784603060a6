"""How a step ended, as the runner for each tool reports it."""

import inspect
import numbers
import os
from dataclasses import dataclass
from typing import Any

from mlgrade.worker.imported.messages import Found, Listing


@dataclass
class Ending:
    """`failure` is the tool's own reason for failing a test in which nothing was raised."""

    error: BaseException | None = None
    line: str = ""  # of the test, where the error's traceback does not have it
    failure: str | None = None
    skipped: str | None = None
    score: Any = None
    leaderboard_value: Any = None
    listing: Listing | None = None


def plain(value: Any) -> float | str | None:
    """A score or a leaderboard's value, which is often a NumPy number or a tensor."""
    value = value.item() if hasattr(value, "item") else value
    return value if value is None else float(value) if isinstance(value, numbers.Number) else str(value)  # type: ignore[arg-type]


def described(name: str, title: str, file: str, function: Any, top: str) -> Found:
    """With what gradescope-utils' decorators have put on the function."""

    def mark(key: str) -> Any:
        return getattr(function, f"__{key}__", None)

    code, column = getattr(inspect.unwrap(function), "__code__", None), mark("leaderboard_column")
    return Found(
        name=name,
        title=title,
        file=relative(file, top),
        defined_in=relative(code.co_filename, top) if code else "",
        line=code.co_firstlineno if code else 0,
        weight=None if mark("weight") is None else float(mark("weight")),
        number=mark("number"),
        visibility=mark("visibility"),
        tags=[str(tag) for tag in mark("tags") or ()],
        hide_errors=str(mark("hide_errors")) if mark("hide_errors") else None,
        leaderboard=(str(column), str(mark("leaderboard_sort_order"))) if column else None,
    )


def relative(path: str, top: str) -> str:
    return os.path.relpath(os.path.realpath(path), top).replace(os.sep, "/")
