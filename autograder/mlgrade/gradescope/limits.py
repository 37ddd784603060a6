"""Limits on how often a student hands in.

Gradescope gives the results of only the latest earlier submission. So each of our results carries a ledger of which
submissions before it counted, and the next run starts from that.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any, Literal

import msgspec

from mlgrade.course.config import Submissions
from mlgrade.gradescope.metadata import Previous
from mlgrade.result import Status

Report = dict[str, Any]
_DAY = timedelta(hours=24)
_UNCOUNTED = (Status.GRADER_ERROR, Status.REFUSED)


class _Ledger(msgspec.Struct):
    """`output` is that of the result without our message."""

    counts: bool
    earlier: list[tuple[datetime, bool]]
    output: str
    format: Literal[1] = 1


def _extra(report: Report | None) -> Report:
    extra = (report or {}).get("extra_data")
    return extra if isinstance(extra, dict) else {}


def _ledger(report: Report | None) -> _Ledger | None:
    try:
        return msgspec.convert(_extra(report).get("submissions"), _Ledger)
    except msgspec.ValidationError:
        return None


def _next_allowed(limits: Submissions, counted: list[datetime], now: datetime) -> datetime | None:
    """`now` at the earliest, and None for never."""
    if limits.total and len(counted) >= limits.total:
        return None
    waits = [last + timedelta(minutes=limits.cooldown_minutes) for last in counted[-1:]]
    waits += [counted[-limits.per_day] + _DAY] if limits.per_day and len(counted) >= limits.per_day else []
    return max([now, *waits])


def _which_counted(limits: Submissions, others: list[Previous], now: datetime) -> dict[datetime, bool]:
    """Where no ledger says, a zero may have been a grader error, and the student has the benefit of the doubt."""
    known: dict[datetime, bool] = {}
    for one in others:  # in a regrade, later ones too
        if ledger := _ledger(one.results):
            known |= {**dict(ledger.earlier), one.submission_time: ledger.counts}
    verdicts, counted = {}, list[datetime]()
    for one in (one for one in others if one.submission_time < now):
        time, was_graded = one.submission_time, one.points > 0
        if one.results:
            was_graded = _extra(one.results).get("status") not in _UNCOUNTED
        counts = known.get(time, was_graded and _next_allowed(limits, counted, time) == time)
        verdicts[time] = counts and not one.autograder_error
        counted += [time] * verdicts[time]
    return verdicts


def _count(number: float, thing: str) -> str:
    return f"{number:g} {thing}{'s' * (number != 1)}"


@dataclass(frozen=True)
class Quota:
    """Where one submission stands. `now` is its own time, so that a regrade agrees."""

    limits: Submissions
    now: datetime
    zone: tzinfo | None
    previous: list[Previous]
    earlier: dict[datetime, bool]

    @classmethod
    def of(cls, limits: Submissions, now: datetime, zone: tzinfo | None, previous: list[Previous]) -> "Quota":
        others = sorted(previous, key=lambda one: one.submission_time)
        before = [one for one in others if one.submission_time < now]
        return cls(limits, now, zone or now.tzinfo, before, _which_counted(limits, others, now))

    @property
    def _counted(self) -> list[datetime]:
        return [time for time, counts in self.earlier.items() if counts]

    @property
    def is_over(self) -> bool:
        return _next_allowed(self.limits, self._counted, self.now) != self.now

    def _clock(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M %Z}"

    def _outlook(self, counted: list[datetime]) -> str:
        limits, allowed = self.limits, _next_allowed(self.limits, counted, self.now)
        rules = [
            limits.total and f"{_count(limits.total, 'submission')} in all",
            limits.per_day and f"{_count(limits.per_day, 'submission')} in any 24 hours",
            limits.cooldown_minutes and f"one submission every {_count(limits.cooldown_minutes, 'minute')}",
        ]
        text = f"The course allows {' and '.join(rule for rule in rules if rule) or 'any number of submissions'}."
        if allowed is None:
            return f"{text} You have none left."
        text += f" You have {limits.total - len(counted)} left." if limits.total else ""
        if allowed == self.now:
            return text
        hours, minutes = divmod(math.ceil((allowed - self.now) / timedelta(minutes=1)), 60)
        rounded_up = self._clock(allowed + timedelta(minutes=1, microseconds=-1))
        return (
            f"{text} The next is allowed from {rounded_up}, {f'{hours} h ' * bool(hours)}{minutes} min after this one."
        )

    def _with_ledger(self, report: Report, counts: bool, output: str, message: str) -> Report:
        ledger = msgspec.to_builtins(_Ledger(counts, list(self.earlier.items()), output))
        text = "\n".join(filter(None, [message, output]))
        return report | {"output": text, "extra_data": _extra(report) | {"submissions": ledger}}

    def graded(self, report: Report) -> Report:
        counts = _extra(report).get("status") not in _UNCOUNTED
        outlook = self._outlook([*self._counted, self.now] if counts else self._counted)
        return self._with_ledger(report, counts, report["output"], "This one does not count. " * (not counts) + outlook)

    def kept(self) -> Report:
        """For one over the limit: the results of the last that counted, which those since then have repeated."""
        last = self._counted[-1]
        since = [one for one in self.previous if one.submission_time >= last and not one.autograder_error]
        usable = (one.results for one in since if one.results and _extra(one.results).get("status") not in _UNCOUNTED)
        # Without the tests, a total could give away what hidden ones scored.
        unseen = {"name": "Earlier score", "status": "passed", "visibility": "after_published"}
        report = next(usable, {"score": since[0].points, "tests": [unseen], "output_format": "text"})
        output = ledger.output if (ledger := _ledger(report)) else str(report.get("output") or "")
        message = f"This submission was NOT graded. You keep the score and results of {self._clock(last)}."
        return self._with_ledger(report, False, output, f"{message} {self._outlook(self._counted)}")
