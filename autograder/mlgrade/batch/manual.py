"""manual.csv: what the staff add to the autograder's results. A batch makes it once, and then only reads it."""

import difflib
import itertools
import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mlgrade.batch.roster import Directory, Person, plain
from mlgrade.batch.table import (
    Table,
    check_rows_are_whole,
    csv_bytes,
    number_text,
    read_number,
    read_table,
    read_time,
    with_rows,
)
from mlgrade.course import late
from mlgrade.course.config import Config, Question
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically

MANUAL = "manual.csv"
_COLUMNS = ["id", "name", "override", "waive", "due", "submitted", "partner", "reason", "notes"]
_BUILT_IN_RULES = [late.RULE, "format", "required", "locked", "outside_todo"]


class Adjustment(NamedTuple):
    question: str
    points: float
    reason: str


@dataclass
class Marks:
    """One row. `points` are by question; `partner` is the group member under whose name the work came.

    The fields after `reason` come from the review page.
    """

    name: str = ""
    points: dict[str, float] = field(default_factory=dict)
    override: float | None = None
    waived: list[str] = field(default_factory=list)
    due: datetime | None = None
    submitted: datetime | None = None
    partner: Person | None = None
    reason: str = ""
    comments: dict[str, str] = field(default_factory=dict)
    adjustments: list[Adjustment] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def blank_sheet(config: Config, students: list[Person]) -> bytes:
    manual = [f"{question.name} ({number_text(question.points)})" for question in config.questions if question.manual]
    header = [*_COLUMNS[:2], *manual, *_COLUMNS[2:]]
    rows = ([student.id, student.name, *[""] * (len(header) - 2)] for student in students)
    return csv_bytes([header, *rows], bom=True)


def _suggestion(word: str, choices: list[str]) -> str:
    return "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(word, choices, 1))


def _meanings(table: Table, config: Config) -> list[str | Question | None]:
    """What each column is for. A question's title may have its points after it, in brackets."""
    questions = {plain(question.name): question for question in config.questions}
    meanings: list[str | Question | None] = []
    for title in table.header:
        bare = re.sub(r"\s*\([\d., ]*\)$", "", unicodedata.normalize("NFKC", title))
        meaning = (
            plain(title) if title.casefold() in _COLUMNS else questions.get(plain(title), questions.get(plain(bare)))
        )
        if title and meaning is None:
            choices = [*_COLUMNS, *(question.name for question in config.questions)]
            raise UsageError(
                f"{table.path}: unknown column {title!r}.{_suggestion(bare, choices)} Columns: {', '.join(choices)}."
            )
        if meaning and meaning != "notes" and meaning in meanings:
            raise UsageError(f"{table.path}: there are two columns for {title!r}.")
        meanings.append(meaning)
    return meanings


def _points(text: str, most: float) -> float:
    value = read_number(text)
    if value is None or not 0 <= value <= most:
        raise ValueError(f"is not a number from 0 to {number_text(most)}.")
    return value


def _time(text: str, config: Config) -> datetime:
    if config.late is None:
        raise ValueError("has no effect, since assignment.toml has no [late] table.")
    try:
        moment = read_time(text)
    except ValueError as error:
        raise ValueError(f"{error}. Write it as 2024-12-21 23:59, or as 21 Dec 2024 23:59.") from None
    if not (moment.tzinfo or config.late.zone):
        raise ValueError("is in no time zone. Set late.time_zone in assignment.toml.")
    return moment


def _rules(text: str, config: Config) -> list[str]:
    known = {plain(name): name for name in [*_BUILT_IN_RULES, *(rule.name for rule in config.rules)]}
    names = [plain(name) for name in re.split("[,;]", text) if name.strip()]
    if not set(names) <= set(known):
        raise ValueError(f"is not a list of rules. The rules are: {', '.join(known.values())}.")
    return [known[name] for name in names]


class _Reader:
    def __init__(self, config: Config, students: list[Person]) -> None:
        self._config, self._students, self.directory = config, students, Directory(students)

    def student(self, id: str) -> Person:
        if student := self.directory.find(id):
            return student
        advice = _suggestion(id, [student.id for student in self._students])
        raise ValueError(f"is nobody in this download or in the LMS's sheet.{advice}")

    def fill(self, marks: Marks, meaning: str | Question | None, text: str) -> None:
        match meaning:
            case Question():
                marks.points[meaning.name] = _points(text, meaning.points)
            case "override":
                marks.override = _points(text, sum(question.points for question in self._config.questions))
            case "waive":
                marks.waived = _rules(text, self._config)
            case "due" | "submitted":
                setattr(marks, meaning, _time(text, self._config))
            case "partner":
                marks.partner = self.student(text)
                if not marks.partner.hand_in:
                    raise ValueError("handed in nothing.")
            case "name" | "reason":
                setattr(marks, meaning, text)
            case None:
                raise ValueError("is in a column without a title. If it is half of a number, put the number in quotes.")


def _table(path: Path, content: bytes | None = None) -> Table:
    return read_table(path, lambda row: "id" in map(str.casefold, row), "the column `id`", content)


def read_marks(path: Path, config: Config, students: list[Person], content: bytes | None = None) -> dict[Person, Marks]:
    """Every mistake in the sheet is reported at once."""
    table = _table(path, content)
    meanings, reader = _meanings(table, config), _Reader(config, students)
    check_rows_are_whole(table, lambda id: bool(reader.directory.find(id)))
    autograded = {question.name for question in config.autograded}
    found: dict[Person, Marks] = {}
    problems = []
    for number, row in table.rows.items():
        marks, id = Marks(), row[meanings.index("id")]
        for index, text in enumerate(row):
            title, meaning = (table.header[index], meanings[index]) if index < len(meanings) else ("", None)
            try:
                if text:
                    reader.fill(marks, meaning, text)
            except ValueError as error:
                problems.append(f"row {number}, {title or f'column {index + 1}'}: {text!r} {error}")
        if marks == Marks(marks.name, reason=marks.reason):
            if student := reader.directory.find(id):
                found.setdefault(student, Marks())
            continue
        if not marks.reason and (marks.override is not None or marks.waived or autograded & set(marks.points)):
            problems.append(f"row {number}: an override or a waiver needs a reason, which the student will see.")
        try:
            if found.get(student := reader.student(id), Marks()) != Marks():
                raise ValueError("has another row above. Keep one.")
            found[student] = marks
        except ValueError as error:
            problems.append(f"row {number}, id: {id!r} {error}")
    if problems:
        more = [f"and {len(problems) - 20} more."] if len(problems) > 20 else []
        raise UsageError("\n  ".join([f"{path} needs correcting:", *problems[:20], *more]))
    return found


def _column_names(table: Table, config: Config) -> list[str]:
    return [one.name if isinstance(one, Question) else one or "" for one in _meanings(table, config)]


def cells_by_student(path: Path, config: Config, students: list[Person]) -> dict[Person, dict[str, str]]:
    """As they were typed, by the name of the column or question. Of a student's rows, the fullest."""
    table, directory = _table(path), Directory(students)
    names = _column_names(table, config)
    rows = (dict(zip(names, row, strict=False)) for row in sorted(table.rows.values(), key=_filled))
    return {student: cells for cells in rows if (student := directory.find(cells["id"]))}


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def set_cells(path: Path, config: Config, students: list[Person], changes: dict[Person, dict[str, str]]) -> None:
    """Changes only these students' rows, and only if the sheet is then still right."""
    table, directory = _table(path), Directory(students)
    names = _column_names(table, config)
    added = list({name: None for cells in changes.values() for name in cells if name not in names and cells[name]})
    fullest_last = sorted(table.rows, key=lambda number: _filled(table.rows[number]))
    numbers = {directory.find(table.rows[number][names.index("id")]): number for number in fullest_last}
    rows, unused = {}, itertools.count(len(table.records) + 1)
    for student, cells in changes.items():
        number = numbers.get(student) or next(unused)
        old = [*table.rows.get(number, [""] * len(names))[: len(names)], *[""] * len(added)]
        cells = cells if student in numbers else {"id": student.id, "name": student.name} | cells
        rows[number] = [cells.get(name, cell) for name, cell in zip([*names, *added], old, strict=True)]
    if added:  # a header that is repeated further down must stay the same as the first
        repeats = [n for n, text in enumerate(table.records, 1) if text == table.records[table.header_number - 1]]
        rows |= {repeat: [*table.header, *added] for repeat in repeats}
    read_marks(path, config, students, content := with_rows(table, rows))
    write_atomically(path, content)
