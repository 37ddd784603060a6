"""The late policy, for Gradescope and batches alike. It never looks at the clock."""

import math
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from mlgrade.course.config import Late
from mlgrade.result import Deduction, Note, Result

RULE = "late"


def instant(moment: datetime, policy: Late) -> datetime:
    """In UTC and to the minute, so that 23:59:30 meets a deadline of 23:59.

    A time without an offset is in the policy's zone. If the clocks change just then, it is the later reading.
    """
    assert moment.tzinfo or policy.zone, "the machine's own zone must never be assumed"
    readings = [moment] if moment.tzinfo else [moment.replace(tzinfo=policy.zone, fold=fold) for fold in (0, 1)]
    return max(reading.astimezone(UTC) for reading in readings).replace(second=0, microsecond=0)


def percent_lost(policy: Late, submitted: datetime, due: datetime) -> float:
    """Each period that has begun counts. Past the grace period, lateness counts from the due time."""
    submitted, due = instant(submitted, policy), instant(due, policy)
    delay = submitted - due
    if delay <= timedelta(minutes=policy.grace_minutes):
        return 0
    if policy.zero_after_hours is not None and delay > timedelta(hours=policy.zero_after_hours):
        return 100
    if policy.per_days:  # a day ends at the same time on the wall clock, be that 23, 24 or 25 hours on
        zone = policy.zone or UTC
        periods = (submitted.astimezone(zone) - due.astimezone(zone)) / timedelta(days=policy.per_days)
    else:
        periods = delay / timedelta(hours=policy.per_hours or 0)
    return min(100, round(policy.percent * max(1, math.ceil(periods)), 4))


def _duration(delay: timedelta) -> str:
    hours, minutes = divmod(int(delay.total_seconds()) // 60, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def apply_policy(
    result: Result, policy: Late | None, submitted: datetime | None, due: datetime | None, applies_to: str
) -> Result:
    """`due` is this student's own due time, if they have one. `applies_to` names the score that is reduced."""

    def noting(text: str) -> Result:
        return replace(result, notes=[*result.notes, Note(text)])

    if policy is None:
        return result
    due = due or policy.due
    if due is None or submitted is None:
        unknown = "No due date is set" if due is None else "The time of this submission is not known"
        return noting(f"{unknown}, so nothing was deducted for lateness.")
    submitted, due = instant(submitted, policy), instant(due, policy)
    handed_in, deadline = (f"{moment.astimezone(policy.zone or UTC):%Y-%m-%d %H:%M %Z}" for moment in (submitted, due))
    if submitted <= due:
        return noting(f"On time: handed in {handed_in}, due {deadline}.")
    facts = f"Handed in {handed_in}, {_duration(submitted - due)} after the due time of {deadline}."
    if not (percent := percent_lost(policy, submitted, due)):
        return noting(f"{facts} This costs no points.")
    lost = Deduction(RULE, f"{facts} This costs {percent:g}% of {applies_to}.", 0, percent=percent)
    return replace(result, deductions=[*result.deductions, lost])
