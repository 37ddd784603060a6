"""Whose total has changed since the files were last written, by how much, and why."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from mlgrade.batch.grades import GRADES, Final, Row
from mlgrade.batch.manual import Marks
from mlgrade.batch.table import csv_bytes, number_text, read_number, read_table
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.report import text
from mlgrade.result import Result

CHANGES, LEDGER = "changes.csv", "totals.json"


class Standing(Struct, omit_defaults=True):
    """What a total is made of. Of one read from grades.csv, only the first four are known."""

    name: str = ""
    total: float | None = None
    points: dict[str, float | None] = {}
    deducted: float | None = None
    hand_in: str | None = None
    lost: dict[str, dict[str, float]] = {}  # by question and test, before any mark
    staff: dict[str, str] = {}  # by question; "" for what concerns the total
    deductions: list[str] = []
    override: float | None = None


class Change(Struct, frozen=True):
    when: str
    id: str
    name: str
    before: float | None
    after: float | None
    why: str
    is_by_staff: bool

    @property
    def amount(self) -> str:
        return "" if self.before is None or self.after is None else f"{round(self.after - self.before, 2):+g}"

    def __str__(self) -> str:
        return f"{_step(self.before, self.after)}{self.amount and f' ({self.amount})'}: {self.why}."


def standing_of(row: Row, hand_in: str, result: Result, final: Final | None, marks: Marks) -> Standing:
    lost: dict[str, dict[str, float]] = {}
    for check in (check for check in result.checks if check.loses_points):
        tests = lost.setdefault(check.question, {})
        tests[check.title] = round(tests.get(check.title, 0) + (check.max_score or 0) - check.score, 4)
    staff = {question: number_text(points) for question, points in marks.points.items()}
    for one in marks.adjustments:
        staff[one.question] = f"{staff.get(one.question, '')}{one.points:+g}"
    if whole := [one for one in (marks.waived, marks.due, marks.submitted, marks.partner and marks.partner.id) if one]:
        staff[""] = " ".join(map(str, whole))
    deductions = [f"{one.rule} ({text.deduction_title(one)})" for one in final.deductions] if final else []
    return Standing(
        row.student.name, row.total, row.points, row.deducted, hand_in, lost, staff, deductions, marks.override
    )


def _step(before: float | None, after: float | None) -> str:
    return f"{number_text(before) or 'none'} to {number_text(after) or 'none'}"


def _tests(before: dict[str, float], after: dict[str, float]) -> str:
    moved = [(title, before.get(title, 0) - after.get(title, 0)) for title in before | after]
    words = [f'"{title}" {round(gain, 2):+g}' for title, gain in moved if gain]
    return ", ".join(words[:3]) + (f" and {len(words) - 3} more tests" if len(words) > 3 else "")


def _reasons(old: Standing, new: Standing) -> Iterator[tuple[str, bool]]:
    """Each with whether the staff's own entries explain it."""
    is_known, by_staff = old.hand_in is not None, old.staff.get("") != new.staff.get("")
    if is_new := is_known and old.hand_in != new.hand_in:
        yield ("a new hand-in" if new.hand_in else "their hand-in is gone"), False
    for name in (name for name in old.points | new.points if old.points.get(name) != new.points.get(name)):
        step = f"{name} {_step(old.points.get(name), new.points.get(name))}"
        tests = _tests(old.lost.get(name, {}), new.lost.get(name, {}))
        if not is_known or is_new:
            yield step, False
        elif tests:
            yield f"{step} on a regrade: {tests}", False
        elif old.staff.get(name) != new.staff.get(name):
            yield f"{step}, by staff", True
        else:
            yield step, by_staff
    if not is_known:
        if old.deducted != new.deducted:
            yield f"deductions {_step(old.deducted, new.deducted)}", False
        return
    is_overridden = old.override != new.override
    yield from ((f"no longer {one}", by_staff or is_overridden) for one in old.deductions if one not in new.deductions)
    yield from ((f"now {one}", by_staff or is_overridden) for one in new.deductions if one not in old.deductions)
    if is_overridden:
        yield f"override {_step(old.override, new.override)}", True


class Ledger(Struct):
    """The totals as last written, and every change so far."""

    standings: dict[str, Standing] = {}
    changes: list[Change] = []
    format: Literal[1] = 1

    @classmethod
    def read(cls, out: Path) -> "Ledger":
        try:
            return msgspec.json.decode((out / LEDGER).read_bytes(), type=cls)
        except FileNotFoundError:
            return cls(_from_grades(out / GRADES) if (out / GRADES).exists() else {})
        except ValueError as error:
            raise UsageError(f"{out / LEDGER} cannot be read: {error}. Delete it to go on from {GRADES}.") from None

    def compare(self, standings: dict[str, Standing]) -> list[Change]:
        """Those that staff did not make themselves come first."""
        when, changes = datetime.now().astimezone().isoformat(" ", "seconds"), []
        for id in self.standings | standings if self.standings else ():
            old, new = self.standings.get(id, Standing()), standings.get(id, Standing())
            if number_text(old.total) == number_text(new.total):
                continue
            if id in self.standings and id in standings:
                reasons = list(_reasons(old, new)) or [("the autograder's result is another", False)]
            else:
                reasons = [("new in the class" if id in standings else "no longer in the class", False)]
            why, by_staff = "; ".join(words for words, _ in reasons), all(is_theirs for _, is_theirs in reasons)
            changes.append(Change(when, id, new.name or old.name, old.total, new.total, why, by_staff))
        return sorted(changes, key=lambda change: change.is_by_staff)

    def to_csv(self) -> bytes:
        lines = [
            [one.when, one.id, one.name, number_text(one.before), number_text(one.after), one.amount, one.why]
            for one in self.changes
        ]
        return csv_bytes([["when", "id", "name", "before", "after", "change", "why"], *lines], bom=True)

    def save(self, out: Path) -> None:
        write_atomically(out / LEDGER, msgspec.json.encode(self))


def _from_grades(path: Path) -> dict[str, Standing]:
    """For a folder that has no ledger."""
    table = read_table(path, lambda row: {"id", "deductions", "total"} <= set(row), "id, deductions and total")
    end = table.header.index("deductions")
    return {
        row[0]: Standing(
            row[1],
            read_number("".join(table.cells(row, "total"))),
            {
                name.removesuffix(" (question)"): read_number(cell)
                for name, cell in zip(table.header[2:end], row[2:], strict=False)
            },
            read_number(row[end]),
        )
        for row in table.rows.values()
    }
