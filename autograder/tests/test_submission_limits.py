"""Limits on submissions, over histories as Gradescope gives them: only the latest entry has its results."""

import json
import sys
from datetime import datetime, timedelta

import msgspec
import pytest
from conftest import write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.course.config import Submissions
from mlgrade.gradescope.limits import Quota
from mlgrade.gradescope.metadata import Previous

START = datetime.fromisoformat("2027-03-01T09:00:30.250000-08:00")


class Gradescope:
    def __init__(self, **limits):
        self.limits, self.history = Submissions(**limits), []

    def standing(self, hours):
        entries = [entry | {"results": None} for entry in self.history[:-1]] + self.history[-1:]
        previous = msgspec.json.decode(json.dumps(entries[::-1]), type=list[Previous])
        return Quota.of(self.limits, START + timedelta(hours=hours), None, previous)

    def submit(self, hours, score=0, status="graded"):
        """With the status "died", Gradescope got no results."""
        standing = self.standing(hours)
        report = {"score": score, "output": "Notes.", "tests": [{"score": score}], "extra_data": {"status": status}}
        report = None if status == "died" else standing.kept() if standing.is_over else standing.graded(report)
        entry = {"score": str(report["score"]) if report else None, "autograder_error": not report, "results": report}
        self.history.append(entry | {"submission_time": standing.now.isoformat()})
        return report


def test_a_total():
    site = Gradescope(total=2)
    assert "2 submissions in all. You have 1 left." in site.submit(0, 3)["output"]
    assert "This one does not count" in site.submit(1, 2, "grader error")["output"]
    assert "none left" in site.submit(2, 5)["output"]
    for hours in (3, 100):
        over = site.submit(hours, 9)
        assert (over["score"], over["tests"]) == (5, [{"score": 5}])
        assert over["output"].count("NOT graded") == 1 and over["output"].endswith("none left.\nNotes.")
    assert not site.standing(2).is_over  # a regrade of the one that counted


def test_one_over_the_limit_says_when_and_does_not_put_that_off():
    site = Gradescope(per_day=2, cooldown_minutes=30)
    site.submit(0, 1)
    assert "allowed from 2027-03-01 09:31 UTC-08:00, 15 min after" in site.submit(0.25, 2)["output"]
    assert site.submit(0.5, 3)["score"] == 3
    assert "from 2027-03-02 09:01 UTC-08:00, 1 h 0 min after" in site.submit(23, 4)["output"]
    assert site.submit(24, 5)["score"] == 5


def test_the_score_is_kept_where_its_results_are_gone():
    site = Gradescope(total=1)
    site.submit(0, 7)
    site.submit(1, status="died")
    over = site.submit(2, 9)
    assert over["score"] == 7 and [test["visibility"] for test in over["tests"]] == ["after_published"]


@given(
    st.lists(st.tuples(st.integers(1, 20), st.integers(0, 3), st.sampled_from(["graded", "grader error", "refused"])))
)
def test_any_history_counts_just_what_was_graded(submissions):
    site, now, counted, kept = Gradescope(total=6, per_day=2, cooldown_minutes=180), 0, [], None
    for wait, score, status in submissions:
        now += wait
        is_over = len(counted) == 6 or sum(now - at < 24 for at in counted) == 2 or any(now - at < 3 for at in counted)
        report = site.submit(now, score, status)
        assert ("NOT graded" in report["output"], report["score"]) == (is_over, kept if is_over else score)
        if not is_over and status == "graded":
            counted, kept = [*counted, now], score


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope is Linux")
def test_in_the_container(course, tmp_path):
    course.configure("[submissions]\ntotal = 1")

    def run(mean, metadata):
        root = write_files(tmp_path / "root", {"submission_metadata.json": json.dumps(metadata), "results/x": ""})
        (root / "submission").exists() and (root / "submission").rename(tmp_path / f"was-{len(mean)}")
        course.upload(mean=mean).rename(root / "submission")
        course.run("gradescope", "toy", "--root", root, check=True)
        return json.loads((root / "results/results.json").read_bytes())

    first = run("return 0", {"created_at": START.isoformat(), "previous_submissions": []})
    earlier = {"submission_time": START.isoformat(), "score": 5.0, "autograder_error": False, "results": first}
    later = {"created_at": (START + timedelta(days=2)).isoformat(), "previous_submissions": [earlier]}
    over = run("return rows.mean(0)", later)
    assert (first["score"], over["score"], over["tests"]) == (5, 5, first["tests"])
    assert run("return rows.mean(axis=0)", later | {"created_at": "unreadable"})["score"] == 9
