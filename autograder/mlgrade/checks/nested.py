"""`assert_close`: taking containers and tables apart, until there are arrays to compare."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from mlgrade.checks import arrays
from mlgrade.checks.arrays import require_something, sentence
from mlgrade.checks.mistakes import Slip, which_mistake
from mlgrade.errors import UsageError
from mlgrade.failure import Failure, describe, require
from mlgrade.values.classify import classify
from mlgrade.values.kind import Remote

_LARGEST_DENSE = 2**22
Piece = tuple[Any, Any, str, Any]  # what is there, what is expected, its name, and the labels of its rows


def _kind(value: object) -> str:
    kind = classify(value)[0]
    return kind.name if kind else ""


def _is_one_array(value: Any) -> bool:
    """Numbers or texts in a regular grid. The arrays of a tuple are separate results, each with its own scale."""
    if not isinstance(value, list | tuple | np.ndarray):
        return _kind(value) in ("tensor", "range") or isinstance(
            value, str | int | float | complex | np.number | np.bool_
        )
    if isinstance(value, tuple) and (hasattr(value, "_fields") or any(hasattr(part, "shape") for part in value)):
        return all(np.ndim(part) == 0 and isinstance(part, np.number) for part in value)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return False
    if array.dtype.kind == "U" and not isinstance(value, np.ndarray):
        return all(isinstance(part, str) for part in np.asarray(value, object).flat)
    return array.dtype.kind in "biufcUS"


def _require_same(labels: Any, wanted: Any, noun: str, what: str) -> None:
    missing, extra = [one for one in wanted if one not in labels], [one for one in labels if one not in wanted]
    lists = (
        f"{word} {', '.join(map(describe, some[:5]))}."
        for word, some in (("Missing:", missing), ("Extra:", extra))
        if some
    )
    require(not (missing or extra), f"{sentence(what)} has the wrong {noun}.", detail=" ".join(lists))


def _aligned(actual: Any, expected: Any, what: str) -> Any:
    """The student's table in the order of the expected one's labels."""
    for axis, noun in enumerate(["row labels", "columns"][: expected.ndim]):
        labels, wanted = actual.axes[axis], expected.axes[axis]
        if not labels.equals(wanted):
            _require_same(labels, wanted, noun, what)
            require(
                labels.is_unique and wanted.is_unique, f"{sentence(what)} has the wrong {noun}.", hint="Some repeat."
            )
            actual = actual.take(labels.get_indexer(wanted), axis=axis)
    return actual


def _column(series: Any) -> np.ndarray:
    if series.dtype.kind in "biufc":
        return np.asarray(
            series.to_numpy(float, na_value=np.nan)
            if series.hasnans and series.dtype.kind != "c"
            else series.to_numpy()
        )
    return np.asarray(series.astype(object).to_numpy(object, na_value=None))


def _table_pieces(actual: Any, expected: Any, what: str) -> Iterator[Piece]:
    if _kind(actual) == _kind(expected):
        actual = _aligned(actual, expected, what)
    elif isinstance(actual, Mapping):
        _require_same(actual, expected.keys(), "keys", what)
        yield from ((actual[key], part, f"{what}[{key!r}]", None) for key, part in expected.items())
        return
    else:  # without labels, the places must agree
        actual = type(expected)(arrays.as_numbers(actual, what, expected.shape, "biufcUO"))
    if expected.ndim == 1:
        yield _column(actual), _column(expected), what, expected.index
        return
    for place, label in enumerate(expected.columns):
        name = f"the column {label!r} of {what}"
        yield _column(actual.iloc[:, place]), _column(expected.iloc[:, place]), name, expected.index


def _sparse_piece(actual: Any, expected: Any, what: str) -> Piece:
    if _kind(actual) != "sparse" or np.prod(expected.shape, dtype=float) <= _LARGEST_DENSE:
        return arrays.as_numbers(actual, what, expected.shape, "biufc"), expected.toarray(), what, None
    arrays.require_shape(actual.shape, expected.shape, what)
    places = ((actual != 0) + (expected != 0)).nonzero()
    both = (np.asarray(matrix.tocsr()[places]).ravel() for matrix in (actual, expected))
    return next(both), next(both), what, np.transpose(places)


def _pieces(actual: Any, expected: Any, what: str, rows: Any) -> Iterator[Piece]:
    kind, name = _kind(expected), sentence(what)
    if kind in ("frame", "series"):
        yield from _table_pieces(actual, expected, what)
    elif kind == "sparse":
        yield _sparse_piece(actual, expected, what)
    elif isinstance(expected, Mapping):
        is_keyed = isinstance(actual, Mapping) or _kind(actual) in ("frame", "series")
        require(is_keyed, f"{name} must be a dictionary.", detail=f"Got {describe(actual)}.")
        _require_same(actual.keys(), expected.keys(), "keys", what)
        yield from ((actual[key], part, f"{what}[{key!r}]", None) for key, part in expected.items())
    elif kind == "masked":
        yield np.ma.getmaskarray(actual), np.ma.getmaskarray(expected), f"the mask of {what}", None
        yield np.ma.filled(actual, 0), expected.filled(0), what, None
    else:
        is_sequence = isinstance(actual, list | tuple) or _kind(actual) in ("deque", "range") or np.ndim(actual) > 0
        require(is_sequence, f"{name} must have {len(expected)} parts.", detail=f"Got {describe(actual)}.")
        require(
            len(actual) == len(expected),
            f"{name} has the wrong length.",
            detail=f"Got {len(actual)}, expected {len(expected)}.",
        )
        labels = range(len(expected)) if rows is None else rows
        yield from (
            (got, wanted, f"{what}[{label!r}]", None)
            for got, wanted, label in zip(actual, expected, labels, strict=True)
        )


def _failures(piece: Piece, compare: Callable[..., None]) -> Iterator[Failure]:
    actual, expected, what, rows = piece
    kind = _kind(expected)
    try:
        if expected is not None:
            require_something(actual, what)
        if isinstance(expected, int) and not -(2**63) <= expected < 2**63:
            is_same = isinstance(actual, int | float) and actual == expected
        elif kind in ("fraction", "Decimal"):
            return compare(actual, float(expected), what)
        elif kind != "masked" and _is_one_array(expected):
            return compare(actual, expected, what, rows=rows)
        elif (
            kind in ("frame", "series", "sparse", "masked", "deque")
            or isinstance(expected, Mapping | list | tuple)
            or np.ndim(expected)
        ):
            for inner in _pieces(actual, expected, what, rows):
                yield from _failures(inner, compare)
            return
        elif isinstance(expected, Remote):
            raise UsageError(f"assert_close cannot compare {describe(expected)}. Compare its attributes.")
        else:
            equal = actual is expected or (not isinstance(actual, Remote) and actual == expected)
            is_same = isinstance(equal, bool | np.bool_) and bool(equal)
        require(
            is_same, f"{sentence(what)} is wrong.", detail=f"Got {describe(actual)}, expected {describe(expected)}."
        )
    except Failure as failure:
        yield failure


def assert_close(
    actual: Any,
    expected: Any,
    what: str = "the result",
    *,
    rtol: float | None = None,
    atol: float | None = None,
    hint: str = "",
    factors: Mapping[str, float] | None = None,
    mistakes: Mapping[str, Any] | None = None,
) -> None:
    """`mistakes` maps a hint to the value that its mistake gives; `factors` names constants, like the batch size.

    `hint` is shown only when the numbers point to no particular cause.
    """
    compare = partial(arrays.assert_close, rtol=rtol, atol=atol, hint=hint, factors=factors)
    if mistakes and _is_one_array(expected):
        return compare(actual, expected, what, mistakes=mistakes)

    def are_same(wanted: Any, other: Any) -> bool:
        return next(_failures((other, wanted, what, None), compare), None) is None

    known = which_mistake(actual, expected, mistakes or {}, are_same)
    failures = _failures((actual, expected, what, None), compare)
    if first := next(failures, None):
        if known:
            raise Slip(first.problem, known, first.detail)
        if isinstance(first, Slip) and next(failures, None):  # its cause does not explain the other parts
            raise Failure(first.problem, first.hint, first.detail)
        raise first
