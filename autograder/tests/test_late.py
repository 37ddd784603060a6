"""Late policies."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from conftest import ROOT, write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.course.assignment import Assignment
from mlgrade.course.config import Late
from mlgrade.course.late import apply_policy, percent_lost
from mlgrade.result import Check, Part, Result

DUE = datetime(2024, 12, 19, 23, 59)
HALF_DAYS = Late(percent=15, per_hours=12, zero_after_hours=72, time_zone="America/Los_Angeles")
DAYS = Late(percent=20, per_days=1, time_zone="America/New_York")
TEN_POINTS = Result(
    assignment="",
    parts=[Part("Q", 10)],
    checks=[Check(name="", title="", question="Q", public=True, visibility="visible", score=10)],
)


@pytest.mark.parametrize(
    ("name", "percent_by_hours"),
    [
        ("digits", {-1: 0, 0: 0, 0.01: 0, 0.02: 15, 12: 15, 12.02: 30, 24: 30, 72: 90, 72.02: 100, 999: 100}),
        ("scenes", {0: 0, 0.02: 20, 24: 20, 24.02: 40, 96: 80, 96.02: 100, 999: 100}),
    ],
)
def test_the_handouts_policies(name, percent_by_hours):
    policy = Assignment.find(name, ROOT).config.late
    due = DUE.replace(tzinfo=UTC)
    lost = {hours: percent_lost(policy, due + timedelta(hours=hours), due) for hours in percent_by_hours}
    assert lost == percent_by_hours


def test_grace_forgives_and_does_not_move_later_steps():
    policy = Late(percent=10, per_hours=1, grace_minutes=15, time_zone="UTC")
    assert [percent_lost(policy, DUE + timedelta(minutes=n), DUE) for n in (15, 16, 60, 61)] == [0, 10, 10, 20]


@pytest.mark.parametrize(
    ("policy", "due", "submitted", "percent"),
    [
        (DAYS, "2024-11-02 23:59", "2024-11-03 23:59", 20),  # a day of 25 hours
        (DAYS, "2024-03-09 23:59", "2024-03-11 00:30", 40),  # 23.5 hours, and yet the second day
        (HALF_DAYS, "2024-11-02 23:59", "2024-11-03 11:30", 30),  # 12.5 hours
        (HALF_DAYS, "2024-03-09 23:59", "2024-03-10 12:30", 15),  # 11.5 hours
        (DAYS, "2024-11-03 01:30", "2024-11-03 01:15-05:00", 0),  # of the two 01:30s, the later is the deadline
        (DAYS, "2024-11-03 01:30-04:00", "2024-11-03 01:15-05:00", 20),
    ],
)
def test_daylight_saving(policy, due, submitted, percent):
    assert percent_lost(policy, datetime.fromisoformat(submitted), datetime.fromisoformat(due)) == percent


@given(
    st.sampled_from([HALF_DAYS, DAYS]),
    st.datetimes(datetime(2024, 1, 1), datetime(2025, 1, 1), timezones=st.just(UTC)),
    st.integers(-(10**4), 10**4),
    st.integers(-48, 56),
)
def test_later_never_costs_less_in_whatever_zone_it_is_written(policy, due, minutes, quarter_hours):
    submitted = due + timedelta(minutes=minutes)
    lost = percent_lost(policy, submitted, due)
    assert (lost > 0) == (minutes > 0)
    assert lost == percent_lost(policy, submitted.astimezone(timezone(timedelta(minutes=15 * quarter_hours))), due)
    assert lost <= percent_lost(policy, submitted + timedelta(hours=2), due) <= 100


@pytest.mark.parametrize(("submitted", "due", "words"), [(DUE, None, "No due date"), (None, DUE, "is not known")])
def test_nothing_is_deducted_without_both_times(submitted, due, words):
    result = apply_policy(TEN_POINTS, DAYS, submitted, due, "all")
    assert result.score == 10 and words in result.notes[0].text


def test_gradescope_uses_the_upload_time_and_the_students_own_due_date(course, tmp_path):
    course.configure("[late]\npercent = 15\nper_hours = 12")
    metadata = {
        "created_at": "2021-11-07T13:00:00.000000-08:00",
        "assignment": {"due_date": "2021-11-01T00:00:00.000000-07:00"},
        "users": [{"assignment": {"due_date": "2021-11-07T01:30:00.000000-07:00"}}],
    }
    root = write_files(tmp_path / "root", {"submission_metadata.json": json.dumps(metadata)})
    course.upload().rename(root / "submission")
    course.run("gradescope", "toy", "--root", root)
    results = (root / "results/results.json").read_text()
    assert json.loads(results)["score"] == 6.3 and "30% of the autograded points" in results
