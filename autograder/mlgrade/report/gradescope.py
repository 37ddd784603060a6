"""A result as Gradescope's results.json."""

import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from mlgrade.files import write_atomically
from mlgrade.report import text
from mlgrade.result import EARLIEST_FIRST, Check, Outcome, Result, Visibility


def _test(check: Check) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": text.printable(f"{check.question}: {check.title}"),
        "status": "passed" if check.outcome is Outcome.PASSED else "failed",
        "output": "\n".join(text.check_lines(check)),
        "visibility": check.visibility,
        "extra_data": {"question": check.question, "outcome": check.outcome.value},
    }
    if check.trace:  # without the error's message, which may hold a hidden test's values
        entry["extra_data"]["trace"] = text.printable(check.trace)
    if check.max_score is not None:
        entry |= {"score": check.score, "max_score": check.max_score}
    return entry | {key: value for key, value in (("number", check.number), ("tags", check.tags)) if value}


def _remark(name: str, output: str, visibility: Visibility = "visible") -> dict[str, Any]:
    return {"name": name, "status": "failed", "output": output, "visibility": visibility}


def _remarks_due(result: Result, visibility: Visibility) -> list[str]:
    """The status line and the notes that may first be shown at this time."""
    rank = EARLIEST_FIRST.index(visibility)

    def status_with(count: int) -> str:
        shown = [check for check in result.checks if check.visibility in EARLIEST_FIRST[:count]]
        return text.status_line(replace(result, checks=shown)) if count else ""

    status = status_with(rank + 1) if status_with(rank + 1) != status_with(rank) else ""
    return list(filter(None, [status, *(str(note) for note in result.notes if note.visibility == visibility)]))


def to_gradescope(result: Result) -> dict[str, Any]:
    """The top-level output is always shown, so it holds no total, and nothing that only a hidden test caused.

    Gradescope shows no total while any entry is hidden, so only a fault of ours adds one. Other notes for staff
    are in the log.
    """
    tests = [
        _remark(text.deduction_title(lost), text.deduction_text(lost), lost.visibility) for lost in result.deductions
    ]
    if result.deductions:
        latest = EARLIEST_FIRST[max((EARLIEST_FIRST.index(check.visibility) for check in result.checks), default=0)]
        tests.append(_remark("Total after deductions", text.score_line(result), latest))
    for visibility in EARLIEST_FIRST[1:]:
        if remarks := _remarks_due(result, visibility):
            tests.append(_remark("Notes", text.printable("\n".join(remarks)), visibility))
    if text.fault_lines(result):
        tests.append(_remark("For staff", "\n".join(text.staff_lines(result, everything=False)), "hidden"))
    summary = [
        *_remarks_due(result, "visible"),
        *(f"TODO {todo}" for todo in result.todos),
        text.manual_line(result),
        result.release and f"Graded against release {result.release}.",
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


def write_report(report: dict[str, Any], path: Path) -> None:
    write_atomically(path, json.dumps(report, indent=1, allow_nan=False).encode())


def write_results(result: Result, path: Path) -> None:
    write_report(to_gradescope(result), path)
