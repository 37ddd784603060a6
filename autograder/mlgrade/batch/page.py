"""The class page: one file, for staff, that shows how the class did and who needs a look."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlgrade.batch.changes import Change
from mlgrade.batch.grades import Row
from mlgrade.batch.lms.base import full_marks
from mlgrade.batch.roster import Person
from mlgrade.batch.table import number_text
from mlgrade.course.config import Config
from mlgrade.report.html import templates_in
from mlgrade.report.text import printable, staff_note
from mlgrade.result import Measurement, Outcome, Result, Status

_BINS = 20


@dataclass
class _Test:
    question: str
    title: str
    seen: int = 0
    blocked: int = 0
    messages: Counter[str] = field(default_factory=Counter)


@dataclass
class _Metric:
    title: str
    band: Measurement
    values: list[float] = field(default_factory=list)

    def reaching(self, threshold: float) -> int:
        return sum(value >= threshold if self.band.higher_is_better else value <= threshold for value in self.values)

    def chart(self) -> "_Chart":
        """A diverged run must not squeeze the rest into one bar, so far values go in the end bars."""
        values = sorted(filter(math.isfinite, self.values)) or [self.band.full]
        low, high = values[len(values) // 4], values[-1 - len(values) // 4]
        reach = 3 * max(high - low, abs(self.band.full - self.band.partial), 0.05 * abs(self.band.full))
        ends = max(values[0], low - reach), min(values[-1], high + reach), self.band.full, self.band.partial
        margin = (max(ends) - min(ends)) * 0.03 or 0.5
        return _chart(list(filter(math.isfinite, self.values)), min(ends) - margin, max(ends) + margin)


class Tally:
    """Counts over the submissions, taken one at a time so that no result is kept."""

    def __init__(self) -> None:
        self.tests: dict[str, _Test] = {}
        self.metrics: dict[tuple[str, str], _Metric] = {}
        self.errors: dict[tuple[str, str, Outcome], list[Any]] = {}  # a count and an example for each trace
        self.data = ""

    def add(self, result: Result) -> None:
        self.data = result.data or self.data
        for check in result.checks:
            if check.trace:
                errors = self.errors.setdefault((check.name, check.trace, check.outcome), [0, staff_note(check)])
                errors[0] += 1
            if check.outcome.is_provisional:
                continue
            test = self.tests.setdefault(check.name, _Test(check.question, check.title))
            test.seen += 1
            if check.outcome is Outcome.BLOCKED:
                test.blocked += 1
            elif check.outcome is not Outcome.PASSED:
                message = (check.hint if check.measurements else "") or check.problem
                test.messages[f"{check.outcome.capitalize()}: {message.partition(chr(10))[0][:200]}"] += 1
            for measured in check.measurements:
                metric = self.metrics.setdefault((check.name, measured.name), _Metric(check.title, measured))
                metric.values.append(measured.value)


@dataclass(frozen=True)
class _Chart:
    low: float
    high: float
    counts: list[int]

    def place(self, value: float) -> float:
        """In percent of the width."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def edge(self, index: float) -> float:
        return self.low + (self.high - self.low) * index / len(self.counts)


def _chart(values: list[float], low: float, high: float) -> _Chart:
    counts = Counter(min(_BINS - 1, int((min(max(value, low), high) - low) / (high - low) * _BINS)) for value in values)
    return _Chart(low, high, [counts[index] for index in range(_BINS)])


def render_page(
    config: Config,
    rows: list[Row],
    tally: Tally,
    notices: list[str],
    feedback: dict[Person, str],
    changes: list[Change],
) -> str:
    environment = templates_in(Path(__file__).parent)
    environment.filters |= {"number": number_text, "short": lambda value: f"{value:.3g}"}
    totals = [row.total for row in rows if row.total is not None]
    by_question = {
        question: [points for row in rows if (points := row.points[question.name]) is not None]
        for question in config.questions
    }
    marked = [question for question, points in by_question.items() if points or not question.manual]
    most = sum(question.points for question in marked if not question.extra_credit) or full_marks(config)
    failed = sorted((test for test in tally.tests.values() if test.messages), key=lambda test: -test.messages.total())
    page = environment.get_template("page.html.jinja").render(
        title=config.title,
        data=tally.data,
        notices=notices,
        changes=changes,
        rows=rows,
        statuses=Counter(row.status for row in rows).most_common(),
        to_look_at=sorted(
            (row for row in rows if row.concerns), key=lambda row: (row.status != Status.GRADER_ERROR, row.concerns)
        ),
        feedback=feedback,
        totals=totals,
        most=most,
        distribution=_chart(totals, 0, max([most, *totals]) or 1),
        by_question=by_question,
        failed=failed[:12],
        errors=tally.errors,
        metrics=tally.metrics.values(),
        mean=statistics.fmean,
        median=statistics.median,
    )
    return printable(page)
