"""Metrics that the judge computes itself, and reading a training run for what went wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlgrade.checks.arrays import as_array


def accuracy(predicted: Any, truth: np.ndarray) -> float:
    kinds = "US" if truth.dtype.kind in "US" else "biuf"
    return float(np.mean(as_array(predicted, truth.shape, "the prediction", kinds) == truth))


def mean_squared_error(predicted: Any, truth: np.ndarray) -> float:
    return float(np.mean((as_array(predicted, truth.shape, "the prediction").astype(float) - truth) ** 2))


def training_hint(run: Mapping[str, Any], predicted: Any = None) -> str:
    """The cause that the evidence points to, or "". `run` has any of the keys that `observe_training` fills."""
    if run.get("backward_passes") == 0:
        return "No gradients were computed, so the parameters were never updated."
    if run.get("steps") == 0:
        return "The optimizer never took a step, so the parameters were never updated."
    if run.get("parameters_changed") is False:
        return "The parameters were never updated."
    if run.get("gradients_accumulate"):
        return "Gradients are accumulating: each step also uses those of the batches before it."
    losses = np.asarray(run.get("losses", []), float).ravel()
    if not (finite := np.isfinite(losses)).all():
        return f"The loss is NaN or infinite from step {np.argmin(finite) + 1}; the learning rate may be too high."
    part = max(1, losses.size // 10)
    start, end = (losses[: min(part, 3)].mean(), losses[-part:].mean()) if losses.size > 3 else (np.nan, np.nan)
    if end > start + abs(start):
        return f"The loss is diverging, from {start:.3g} to {end:.3g}; the learning rate may be too high."
    if predicted is not None and np.size(predicted) > 1 and len(np.unique(predicted)) == 1:
        kind = "value" if np.asarray(predicted).dtype.kind == "f" else "class"
        return f"One {kind} is always predicted, whatever the input."
    if abs(end - start) < 0.05 * abs(start):
        return f"The loss is flat, from {start:.3g} to {end:.3g}; check the learning rate and the number of epochs."
    return ""
