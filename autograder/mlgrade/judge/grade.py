"""The `grade` fixture: partial credit, slips, threshold bands, and things for the student to look at."""

import math
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from mlgrade.checks.arrays import as_number
from mlgrade.checks.mistakes import Slip
from mlgrade.checks.training import TRAINED_ON_TEST, training_mistakes
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.result import Exhibit, Measurement

_CURVE_POINTS = 200
_RECORDED_ATTEMPTS = 3
Metric = float | Callable[[int], float]


class Band(TypedDict, total=False):
    name: str
    attempts: int
    retry_within: float
    credit: float
    margin: float
    fixed: bool
    hint: str | Callable[[], str]


class _Loss(NamedTuple):
    keeps: float
    problem: str
    hint: str = ""
    detail: str = ""


def _share(fraction: float) -> float:
    if not 0 <= fraction <= 1:
        raise UsageError(f"A share of a test's points is between 0 and 1, not {fraction}.")
    return fraction


class Grade:
    def __init__(
        self,
        baselines: Mapping[str, float],
        derive: bool,
        recording: bool,
        calibrating: bool = False,
        rules: Collection[str] = (),
        pays_for: Callable[[str], bool] = bool,
    ) -> None:
        self.baselines, self._derive, self._recording, self._rules = dict(baselines), derive, recording, rules
        self.interruption: Failure | None = None  # what kept us from making a further attempt
        self.is_calibrating = calibrating
        self._pays_for = pays_for
        self._cap = _Loss(1.0, "")
        self._slips: dict[str, _Loss] = {}
        self.has_seen_a_slip = False  # also one that another test pays for
        self.deferred = ""
        self.measurements: list[Measurement] = []
        self.exhibits: list[Exhibit] = []
        self.broken_rules: dict[str, str] = {}

    @property
    def fraction(self) -> float:
        return self._cap.keeps * math.prod(slip.keeps for slip in self._slips.values())

    def _told(self, part: str) -> str:
        texts = (getattr(loss, part) for loss in (*self._slips.values(), self._cap))
        return " ".join(dict.fromkeys(filter(None, texts)))

    @property
    def problem(self) -> str:
        return self._told("problem")

    @property
    def hint(self) -> str:
        return self._told("hint")

    @property
    def detail(self) -> str:
        return self._told("detail")

    def partial(self, fraction: float, problem: str, hint: str = "") -> None:
        """Give at most this share of the test's points; the test goes on, and can still fail."""
        if _share(fraction) < self._cap.keeps:
            self._cap = _Loss(fraction, problem, hint)

    def slip(self, problem: str, hint: str = "", detail: str = "", *, keeps: float = 0.5) -> None:
        """A recognised mistake in otherwise right work: the test keeps this share of its points, and goes on.

        It costs once. Later tests of the same question and `about` pay nothing for the same problem and hint.
        """
        loss, self.has_seen_a_slip = _Loss(_share(keeps), problem, hint, detail), True
        if self._pays_for(message := f"{problem} {hint}"):
            self._slips.setdefault(message, loss)

    @contextmanager
    def allowing_slips(self, keeps: float = 0.5) -> Iterator[None]:
        """A comparison in this block that can name the mistake is a slip, and the test goes on after the block."""
        try:
            yield
        except Slip as slip:
            self.slip(slip.problem, slip.hint, slip.detail, keeps=keeps)

    def check_training(self, run: Mapping[str, Any], keeps: float = 0.5) -> None:
        """Each classic mistake that `observe_training` saw is a slip; learning from the test set fails the test."""
        for hint in training_mistakes(run):
            if hint == TRAINED_ON_TEST:
                raise Failure("The model was trained on test data.", hint)
            self.slip("The model learns, but there is a mistake in how it is trained or run.", hint, keeps=keeps)

    def break_rule(self, name: str, reason: str) -> None:
        """Apply the penalty of a rule in assignment.toml that only a test can decide, such as a running time."""
        if name not in self._rules:
            raise UsageError(f"assignment.toml has no rule named {name!r}.")
        self.broken_rules[name] = reason

    def defer(self, reason: str) -> None:
        """Give the points for now, and mark the result for a rerun by staff."""
        self.deferred = reason

    def _hold(
        self,
        higher_is_better: bool,
        value: Metric,
        full: float | None = None,
        partial: float | None = None,
        *,
        name: str = "score",
        attempts: int = 1,
        retry_within: float | None = None,
        credit: float = 0.5,
        margin: float = 0.05,
        fixed: bool = False,
        hint: str | Callable[[], str] = "",
    ) -> None:
        sign = 1 if higher_is_better else -1

        def measure(attempt: int) -> float:
            return as_number(value(attempt) if callable(value) else value, name)

        values = [measure(0)]
        if full is None or (self._derive and not fixed):
            if self._recording:
                values += [measure(attempt) for attempt in range(1, min(attempts, _RECORDED_ATTEMPTS))]
                self.baselines[name] = statistics.median(values)
            if name not in self.baselines:
                raise UsageError(f"No score of the reference is recorded for {name!r}.")
            has_partial_band = partial is not None or full is None
            full, easier = self._derived_band(name, sign * margin)
            partial = easier if has_partial_band else None
        partial = full if partial is None else partial
        if not sign * partial <= sign * full:
            raise UsageError(f"{name!r}: the partial threshold {partial} is harder than the full one, {full}.")

        if retry_within is None:
            near = sign * partial - max(abs(full - partial), margin * abs(full))
        else:
            near = sign * full - retry_within
        while len(values) < attempts and near <= max(sign * seen for seen in values) < sign * full:
            try:
                values.append(measure(len(values)))
            except Failure as failure:  # a further try can only help
                self.interruption = failure if failure.outcome.is_provisional else self.interruption
                break
        best = max(values, key=lambda seen: sign * seen)
        self.measurements.append(
            Measurement(name, best, full, partial, higher_is_better, values, attempts, sign * near)
        )
        if sign * best >= sign * full:
            return
        advice = hint() if callable(hint) else hint
        if sign * best < sign * partial:
            raise Failure(f"The {name} misses the target.", advice)
        self.partial(credit, f"The {name} earns partial credit.", advice)

    def target(self, full: float | None = None, *, name: str = "score", margin: float = 0.05) -> float:
        """Where `at_least` gives full points, so that a search can stop there. While recording, it is infinite."""
        if full is not None and not self._derive:
            return full
        if self._recording or name not in self.baselines:
            return math.inf
        return self._derived_band(name, margin)[0]

    def _derived_band(self, name: str, margin: float) -> tuple[float, float]:
        """The full and partial thresholds, from the reference's score. `margin` is negative where lower is better."""
        step = margin * abs(self.baselines[name])
        full = self.baselines[name] - step
        return full, full - 2 * step

    def at_least(
        self, value: Metric, full: float | None = None, partial: float | None = None, **more: Unpack[Band]
    ) -> None:
        """All of the test's points at `full`, the share `credit` at `partial`, and none below."""
        self._hold(True, value, full, partial, **more)

    def at_most(
        self, value: Metric, full: float | None = None, partial: float | None = None, **more: Unpack[Band]
    ) -> None:
        """As `at_least`, for a metric that is better when lower."""
        self._hold(False, value, full, partial, **more)

    def show_curve(self, title: str, values: Sequence[float] | np.ndarray) -> None:
        series = np.asarray(values, float).ravel()
        if series.size:
            with np.errstate(all="ignore"):
                means = [float(chunk.mean()) for chunk in np.array_split(series, min(series.size, _CURVE_POINTS))]
            self.exhibits.append(Exhibit("curve", title, [[mean if math.isfinite(mean) else None for mean in means]]))

    def show_confusion(self, title: str, truth: Any, predicted: Any) -> None:
        """Rows are true classes."""
        truth, predicted = np.asarray(truth).ravel(), np.asarray(predicted).ravel()
        classes = np.unique(truth)
        rows: list[list[float | None]] = [
            [float(np.sum(predicted[truth == row] == column)) for column in classes] for row in classes
        ]
        self.exhibits.append(Exhibit("confusion", title, rows, [str(label) for label in classes]))

    def show_image(self, title: str, png: bytes) -> None:
        if isinstance(png, bytes) and png.startswith(b"\x89PNG") and len(png) < 2**21:
            self.exhibits.append(Exhibit("image", title, png=png))
