"""Metrics that the judge computes itself, and reading a training run for what went wrong."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from mlgrade.checks.arrays import as_array

_FEWEST_STEPS = 4  # to speak of a trend
TRAINED_ON_TEST = (
    "The model learns from the test set, so its score there means nothing. Train on the training set only."
)
_FLAT, _FLAT_IF_NOISY = 0.05, 0.2  # shares of the loss


def accuracy(predicted: Any, truth: np.ndarray) -> float:
    kinds = "US" if truth.dtype.kind in "US" else "biuf"
    return float(np.mean(as_array(predicted, truth.shape, "the prediction", kinds) == truth))


def mean_squared_error(predicted: Any, truth: np.ndarray) -> float:
    return float(np.mean((as_array(predicted, truth.shape, "the prediction").astype(float) - truth) ** 2))


def training_hint(run: Mapping[str, Any], predicted: Any = None) -> str:
    """The cause that the evidence points to, or "". `run` has any of the keys that `observe_training` fills."""
    losses = np.asarray(run.get("losses", []), float).ravel()
    seen = _about_updates(run) or next(training_mistakes(run), "")
    return seen or _not_finite(losses) or _diverging(losses) or _one_answer(predicted) or _flat(losses)


def training_mistakes(run: Mapping[str, Any]) -> Iterator[str]:
    """The classic mistakes with which a model still learns, so that no accuracy target shows them."""
    if run.get("trained_on_test"):
        yield TRAINED_ON_TEST
    if run.get("softmax_twice"):
        yield "A softmax comes before the cross-entropy, which applies one itself. Give it the raw logits."
    if run.get("left_out_of_optimizer") and run.get("parameters_changed"):
        yield "The optimizer holds only some of the model's parameters, so the others are never trained."
    if run.get("fresh_optimizers", 0) >= max(_FEWEST_STEPS, run.get("steps", 0)):
        yield "The optimizer is made anew for each batch, so it forgets its momentum. Make it once, before the loop."
    if run.get("random_in_evaluation"):
        yield (
            "The output is random in evaluation, as when dropout is left on. "
            "Call eval() first, and give F.dropout the argument training=self.training."
        )


def _about_updates(run: Mapping[str, Any]) -> str:
    if run.get("gradients_accumulate") and run.get("parameters_changed", True):
        return "Gradients are accumulating: each step also uses those of the batches before it."
    if run.get("parameters_changed"):  # a loop may well do without `backward` or an optimizer
        return ""
    if run.get("backward_passes") == 0:
        return "No gradients were computed, so the parameters were never updated."
    if run.get("steps") == 0:
        return "The optimizer never took a step, so the parameters were never updated."
    return "The parameters were never updated." if "parameters_changed" in run else ""


def _not_finite(losses: np.ndarray) -> str:
    if (finite := np.isfinite(losses)).all():
        return ""
    step = int(np.argmin(finite)) + 1
    if step > 1 and not finite[step:].any():
        return f"The loss is NaN or infinite from step {step}; the learning rate may be too high."
    # Before the first update, or with a recovery after it, the learning rate is not to blame.
    where = "at" if finite.any() else "from"
    return f"The loss is NaN or infinite {where} step {step}; look for a division by zero or the log of zero."


def _noise(losses: np.ndarray) -> float:
    """About the standard deviation of one batch's loss around the trend."""
    changes = np.diff(losses)
    return float(np.median(np.abs(changes - np.median(changes))))


def _diverging(losses: np.ndarray) -> str:
    if losses.size < _FEWEST_STEPS:
        return ""
    few = min(3, losses.size // 2)
    start, end = np.median(losses[:few]), np.median(losses[-max(few, losses.size // 10) :])
    if end - start > max(abs(start), 5 * _noise(losses[: max(3, losses.size // 2)])):
        return f"The loss is diverging, from {start:.3g} to {end:.3g}; the learning rate may be too high."
    return ""


def _one_answer(predicted: Any) -> str:
    answers = np.asarray(predicted)
    if answers.ndim == 0 or len(answers) < 2:
        return ""
    if answers.dtype.kind == "f":
        is_constant = np.isfinite(answers).all() and np.allclose(answers, answers[0], rtol=1e-6, atol=0)
        return "One value is always predicted, whatever the input." if is_constant else ""
    return "One class is always predicted, whatever the input." if (answers == answers[0]).all() else ""


def _flat(losses: np.ndarray) -> str:
    """Level throughout: not so a loss that falls in its first few steps, or falls and comes back."""
    if losses.size < _FEWEST_STEPS:
        return ""
    level, noise, tenths = losses.mean(), _noise(losses), np.array_split(losses, min(10, losses.size))

    def is_level(part: np.ndarray) -> bool:
        allowed = min(_FLAT / 2 * abs(level) + 3 * noise / np.sqrt(part.size), _FLAT_IF_NOISY * abs(level))
        return bool(abs(part.mean() - level) < allowed)

    if all(map(is_level, [losses[:3], *tenths])):
        start, end = tenths[0].mean(), tenths[-1].mean()
        return f"The loss is flat, from {start:.3g} to {end:.3g}; check the learning rate and the number of epochs."
    return ""
