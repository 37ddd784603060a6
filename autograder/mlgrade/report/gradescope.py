"""A result as Gradescope's results.json."""

import json
from pathlib import Path
from typing import Any

from mlgrade.files import write_atomically
from mlgrade.report import text
from mlgrade.result import Check, Outcome, Result, Visibility

_MOST_HIDDEN_FIRST: list[Visibility] = ["hidden", "after_published", "after_due_date", "visible"]


def _test(check: Check) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": text.printable(f"{check.question}: {check.title}"),
        "status": "passed" if check.outcome is Outcome.PASSED else "failed",
        "output": "\n".join(text.check_lines(check)),
        "visibility": check.visibility,
        "extra_data": {"question": check.question, "outcome": check.outcome.value},
    }
    if check.max_score is not None:
        entry |= {"score": check.score, "max_score": check.max_score}
    return entry | {key: value for key, value in (("number", check.number), ("tags", check.tags)) if value}


def _remark(name: str, output: str, visibility: Visibility = "visible") -> dict[str, Any]:
    return {"name": name, "status": "failed", "output": output, "visibility": visibility}


def to_gradescope(result: Result) -> dict[str, Any]:
    """The top-level output is always shown, so it holds no total: that would give away the hidden tests."""
    tests = [_remark(text.deduction_title(lost), text.deduction_text(lost)) for lost in result.deductions]
    if result.deductions:
        shown = (check.visibility for check in result.checks)
        latest = min(shown, key=_MOST_HIDDEN_FIRST.index, default=_MOST_HIDDEN_FIRST[-1])
        tests.append(_remark("Total after deductions", text.score_line(result), latest))
    if staff := text.staff_lines(result, everything=False):
        tests.append(_remark("For staff", "\n".join(staff), "hidden"))
    summary = [
        text.status_line(result),
        *(f"TODO {todo}" for todo in result.todos),
        *map(str, result.notes),
        text.manual_line(result),
        result.data and f"Data: {result.data}.",
    ]
    report = {
        "score": result.score,
        "execution_time": result.seconds,
        "output": text.printable("\n".join(filter(None, summary))),
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "stdout_visibility": "hidden",
        "tests": [*tests, *map(_test, result.checks)],
        "extra_data": {"format": result.format, "status": result.status.value, "max_score": result.max_score},
    }
    leaderboard = [
        {
            "name": entry.name,
            "value": text.printable(entry.value) if isinstance(entry.value, str) else entry.value,
            "order": entry.order,
        }
        for entry in result.leaderboard
    ]
    return report | ({"leaderboard": leaderboard} if leaderboard else {})


def write_results(result: Result, path: Path) -> None:
    write_atomically(path, json.dumps(to_gradescope(result), indent=1, allow_nan=False).encode())
