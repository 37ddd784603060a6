"""How far a number may be from the expected one."""

from dataclasses import dataclass

import numpy as np

RTOL, ATOL = 1e-4, 1e-6
# Expected values of this size are what rounding leaves of a zero, as in the mean of centred data.
_ROUNDING = (1e-19, 1e-14)
_LARGEST_COUNT = 2**20  # beyond it, a float32 is often whole by chance


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    is_for_whole_numbers: bool = False

    @classmethod
    def fitting(cls, actual: np.ndarray, expected: np.ndarray, rtol: float | None, atol: float | None) -> "Tolerance":
        """What the author gave holds as given. Otherwise `atol` shrinks with small expected values."""
        sizes = np.abs(expected[np.isfinite(expected)].astype(complex if expected.dtype.kind == "c" else float))
        largest = float(sizes.max(initial=0))
        are_whole = expected.dtype.kind in "biu" or (largest < _LARGEST_COUNT and _are_whole(expected, actual))
        is_zero = largest == 0 or _ROUNDING[0] < largest < _ROUNDING[1]
        scaled = ATOL if largest == 0 else _ROUNDING[1] if is_zero else min(ATOL, RTOL * largest)
        is_default = rtol is None and atol is None
        return cls(RTOL if rtol is None else rtol, scaled if atol is None else atol, is_default and are_whole)

    @np.errstate(all="ignore")  # a student's values may be large enough to overflow
    def holds(self, actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """For each element. NaN and infinity match only themselves."""
        if self.is_for_whole_numbers and actual.dtype.kind in "biu" and expected.dtype.kind in "biu":
            return np.asarray(actual == expected)
        actual, expected = (array.astype(np.result_type(array, float)) for array in (actual, expected))
        close = np.isclose(actual, expected, self.rtol, self.atol, equal_nan=True)
        return np.asarray(close & ~(np.abs(actual - expected) >= 0.25) if self.is_for_whole_numbers else close)


def _are_whole(*arrays: np.ndarray) -> bool:
    return all(array.dtype.kind in "biu" or bool((array == np.round(array)).all()) for array in arrays)
