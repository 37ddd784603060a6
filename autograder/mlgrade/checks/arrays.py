"""Comparing arrays, and naming the mistake when the numbers show which one it is."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from mlgrade.checks.mistakes import Slip, which_mistake
from mlgrade.checks.tolerance import Tolerance
from mlgrade.failure import Failure, describe, fail, require
from mlgrade.result import Outcome
from mlgrade.values.classify import classify
from mlgrade.values.tensors import TENSOR


def require_something(value: Any, what: str) -> None:
    if value is ...:
        raise Failure("Not written yet.", detail=f"{sentence(what)} is still `...`.", outcome=Outcome.NOT_IMPLEMENTED)
    require(value is not None, f"{sentence(what)} is None.", hint="Is a `return` missing?")


def require_shape(got: tuple[int, ...], shape: Sequence[int | None] | None, what: str) -> None:
    if shape is not None and not _fits(got, shape):
        wanted = str(tuple(shape)).replace("None", "any")
        fail(
            f"{sentence(what)} has the wrong shape.",
            hint=_shape_hint(got, shape),
            detail=f"Got {got}, expected {wanted}.",
        )


def _plain(value: Any) -> np.ndarray:
    kind = classify(value)[0]
    if kind is TENSOR:
        return np.asarray(kind.parts(value)[0])
    if kind and kind.name == "sparse":
        return np.asarray(value.toarray())
    if isinstance(value, list | tuple) and value and classify(value[0])[0] is TENSOR:
        value = list(map(_plain, value))
    array = np.asarray(value)
    if array.dtype.kind in "OT" and array.size:
        if all(isinstance(part, str) for part in array.flat):
            return np.array(array.tolist())
        if all(isinstance(part, Real | Decimal | np.bool_) for part in array.flat):
            numbers = np.array(array.tolist())
            return numbers.astype(float) if numbers.dtype.kind == "O" else numbers
    return array


def _is_real(array: np.ndarray) -> bool:
    """Up to rounding, as in what `np.linalg.eig` gives for a symmetric matrix."""
    rounding = 1000 * np.finfo(array.dtype).eps * np.abs(array.real[np.isfinite(array)]).max(initial=0)
    return bool((np.abs(array.imag) <= rounding).all())


def as_numbers(value: Any, what: str, shape: Sequence[int | None] | None = None, kinds: str = "biuf") -> np.ndarray:
    """As `as_array`, but it may hold NaN and infinity."""
    name = sentence(what)
    require_something(value, what)
    if (kind := classify(value)[0]) and kind.name == "sparse":
        require_shape(value.shape, shape, what)  # before it is made dense
    try:
        array = _plain(value)
    except ValueError:
        fail(f"{name} has rows of different lengths.")
    except OverflowError:
        fail(f"{name} has a number that is far too large.")
    if array.dtype.kind == "c" and "c" not in kinds and _is_real(array):
        array = array.real
    if array.dtype.kind not in kinds:
        wanted = (
            "text"
            if "U" in kinds
            else "numbers"
            if "c" in kinds
            else "real numbers"
            if "f" in kinds
            else "whole numbers"
        )
        fail(f"{name} does not consist of {wanted}.", detail=f"Got {describe(value)}.")
    require_shape(array.shape, shape, what)
    return array


def fail_not_finite(what: str, detail: str) -> NoReturn:
    hint = "Look for a division by zero, the log of zero or an overflow."
    fail(f"{sentence(what)} has NaN or infinity.", hint=hint, detail=detail)


def require_finite(array: np.ndarray, what: str, except_at: np.ndarray | bool = False) -> None:
    if array.dtype.kind in "fc" and not (finite := np.isfinite(array) | except_at).all():
        first = np.unravel_index(np.argmin(finite), array.shape)
        is_onwards = array.ndim == 1 and not finite[first[0] :].any() and first[0] + 1 < len(array)
        fail_not_finite(what, f"Got {array[first]}{f' from [{first[0]}] on' if is_onwards else _at(first)}.")


def as_array(
    value: Any, shape: Sequence[int | None] | None = None, what: str = "the result", kinds: str = "biuf"
) -> np.ndarray:
    """A student's value as a finite array of this shape (None for any size) and one of these dtype kinds."""
    array = as_numbers(value, what, shape, kinds)
    require_finite(array, what)
    return array


def as_number(value: Any, what: str = "the result") -> float:
    return float(as_array(value, (), what))


def as_tuple(value: Any, parts: Sequence[str], what: str = "the result") -> tuple[Any, ...]:
    """A student's tuple or list, with one entry for each name in `parts`."""
    name = sentence(what)
    require_something(value, what)
    is_complete = isinstance(value, tuple | list) and len(value) == len(parts)
    require(is_complete, f"{name} must be ({', '.join(parts)}).", detail=f"Got {describe(value)}.")
    return tuple(value)


def column_signs(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """1 or -1 for each column, whichever turns it towards the expected one: a component's sign is arbitrary."""
    return np.where(np.sum(actual * expected, axis=0) < 0, -1, 1)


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
    rows: Any = None,
) -> None:
    """For one array. `rows` has a label for each row."""
    expected = _plain(expected)
    is_text, is_complex = expected.dtype.kind in "US", expected.dtype.kind == "c"
    kinds = "US" if is_text else "biufc" if is_complex else "biuf"
    actual = (
        as_numbers(actual, what, expected.shape, kinds)
        if expected.size
        else as_numbers(actual, what, expected.shape, "biufcUSO")
    )
    if not expected.size:
        return
    require_finite(actual, what, except_at=is_text or ~np.isfinite(expected))
    tolerance = None if is_text else Tolerance.fitting(actual, expected, rtol, atol)

    def agree(candidate: Any, target: np.ndarray) -> Any:
        return tolerance.holds(target, np.asarray(candidate)) if tolerance else target == candidate

    def matches(candidate: Any, target: np.ndarray = actual) -> bool:
        return np.shape(candidate) == target.shape and bool(np.all(agree(candidate, target)))

    known = which_mistake(actual, expected, mistakes or {}, lambda one, other: matches(one, _plain(other)))
    if matches(expected):
        return
    wrong, got, wanted = ~np.asarray(agree(expected, actual)), actual, expected
    if not is_text:
        actual, expected = (array.astype(complex if is_complex else float) for array in (actual, expected))
    with np.errstate(all="ignore"):
        gaps = wrong if is_text else np.where(wrong, np.nan_to_num(np.abs(actual - expected), nan=np.inf), -1)
    worst = np.unravel_index(np.argmax(gaps), actual.shape)
    place = _at(worst) if rows is None else f" at {rows[worst[0] :][:1].tolist()[0]!r}"
    pair = got[worst].item(), wanted[worst].item()
    show = describe if describe(pair[0]) != describe(pair[1]) else repr
    detail = f"Got {show(pair[0])}, expected {show(pair[1])}"
    detail += f"{place}; {wrong.sum()} of {wrong.size} values differ." if wrong.size > 1 else "."
    cause = known or ("" if is_text or is_complex else _cause(actual, expected, matches, factors or {}))
    is_slip = known or (cause and actual.any())
    raise (Slip if is_slip else Failure)(f"{sentence(what)} is wrong.", cause or hint, detail)


@np.errstate(all="ignore")  # a student's values may be large enough to overflow
def _cause(actual: np.ndarray, expected: np.ndarray, matches: Any, factors: Mapping[str, float]) -> str:
    def is_scaled_by(scale: float) -> bool:
        """Both ways round, since any two tiny arrays are within `atol` of each other."""
        return bool(matches(expected * scale) and matches(expected, actual / scale))

    if not actual.any():
        return "It is all zeros." if actual.size > 1 else ""
    if matches(-expected):
        return "The sign is flipped."
    if expected.ndim > 1 and matches(np.swapaxes(expected, -1, -2)):
        return "It looks transposed."
    for name, factor in {**factors, "100, as for a percentage": 100}.items():
        for scale, side in ((factor, "large"), (1 / factor, "small")):
            if is_scaled_by(scale):
                return f"It is too {side} by a constant factor: {name}."
    if expected.size > 2 and (matches(expected + 1) or matches(expected - 1)):  # fewer values fit by chance
        return "It is off by one."
    if len(np.unique(expected[expected != 0])) < 2:  # one value would fit any factor
        return ""
    scale = float(np.vdot(actual, expected) / np.vdot(expected, expected))
    if is_scaled_by(scale):
        return f"It is off by a constant factor of {scale:.4g}."
    is_shifted = len(expected) > 3 and (matches(expected[:-1], actual[1:]) or matches(expected[1:], actual[:-1]))
    # Where neighbours are equal, one wrong entry looks like a shift too.
    if is_shifted and sum(not matches(*rows) for rows in zip(expected, actual, strict=True)) > 2:
        return "The values are off by one position."
    if matches(_sorted_rows(expected), _sorted_rows(actual)):
        return f"The right {'rows' if expected.ndim > 1 else 'values'} are there, in another order."
    if expected.ndim == 2 and matches(_sorted_rows(expected.T), _sorted_rows(actual.T)):
        return "The right columns are there, in another order."
    if matches(np.sort(expected, None), np.sort(actual, None)):
        return "The right values are there, in other places; check each reshape and transpose."
    return ""


def _sorted_rows(array: np.ndarray) -> np.ndarray:
    rows = array.reshape(len(array), -1)
    # A fixed projection orders rows in a way that rounding errors do not upset.
    return rows[np.argsort(rows @ np.random.default_rng(0).normal(size=rows.shape[1]))]


def _fits(got: Sequence[int], wanted: Sequence[int | None]) -> bool:
    return len(got) == len(wanted) and all(side in (None, size) for size, side in zip(got, wanted, strict=True))


def _shape_hint(got: tuple[int, ...], wanted: Sequence[int | None]) -> str:
    sides = [side for side in wanted if side is not None]
    if _fits(got[::-1], wanted):
        return "It looks transposed."
    if _fits([size for size in got if size != 1], [side for side in wanted if side != 1]):
        return f"An axis of length 1 is {'missing' if len(got) < len(wanted) else 'extra, or in the wrong place'}."
    if len(sides) < len(wanted):
        return ""
    if sorted(got) == sorted(sides):
        return "The axes are in another order."
    if len(got) == len(sides) and sum(abs(size - side) for size, side in zip(got, sides, strict=True)) == 1:
        return "One size is off by one."
    return "It has the right number of values; check the reshape." if math.prod(got) == math.prod(sides) else ""


def _at(index: tuple[Any, ...]) -> str:
    return f" at {[int(position) for position in index]}" if index else ""


def sentence(what: str) -> str:
    """Capitalised if it is prose; a name from the code stays as it is."""
    return what[:1].upper() + what[1:] if what.startswith(("the ", "your ", "a ", "an ", "each ")) else what
