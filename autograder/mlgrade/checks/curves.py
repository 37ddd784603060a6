"""What the mathematics promises about a training curve."""

from typing import Any

import numpy as np

from mlgrade.checks.arrays import as_array, as_numbers, fail_not_finite
from mlgrade.failure import fail, require


def assert_never_falls(curve: Any, what: str = "the curve", *, rtol: float = 1e-6, hint: str = "") -> None:
    """`curve` is one value a step, flat or as a column. A fall within `rtol` of the value is rounding."""
    values = as_numbers(curve, what).astype(float)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim == 1 and not (finite := np.isfinite(values)).all():
        step = int(np.argmin(finite))
        fail_not_finite(what, f"Got {values[step]} {'at' if finite[step:].any() else 'from'} step {step + 1}.")
    values = as_array(values, (None,), what)
    require(len(values) > 1, f"Expected {what} to have a value for each step.", detail=f"Got {len(values)}.")
    changes, rounding = np.diff(values), rtol * np.abs(values[:-1])
    if (falls := changes < -rounding).any():
        step = int(np.argmax(falls)) + 1
        only_falls = falls.sum() > 1 and not (changes > rounding).any()
        fail(
            f"Expected {what} never to fall, but it does.",
            hint="It only ever falls; the sign may be flipped." if only_falls else hint,
            detail=f"It goes from {values[step - 1]:.8g} at step {step} to {values[step]:.8g} at step {step + 1}.",
        )
