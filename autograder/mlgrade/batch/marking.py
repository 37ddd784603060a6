"""What staff enter on the review page: three tables in marks/, which can also be edited in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from mlgrade.batch.roster import Directory, Person
from mlgrade.batch.table import check_rows_are_whole, csv_bytes, number_text, read_number, read_table
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.report.text import printable

MARKS, COMMENTS, SETTLED = "marks/marks.csv", "marks/comments.csv", "marks/settled.csv"
_FORMAT = "mlgrade format 1"
_COLUMNS = {
    MARKS: ["id", "question", "points", "comments", "note", "version"],
    COMMENTS: ["id", "question", "points", "text"],
    SETTLED: ["id", "reason", "version"],
}


@dataclass(frozen=True)
class Comment:
    """`question` is a manual question, or the name of a test. `points` are added, so a deduction is negative."""

    question: str
    points: float
    text: str


@dataclass(frozen=True)
class Mark:
    """`points` are before the comments; None is full marks. `version` tells which work the marker saw."""

    points: float | None = None
    comments: tuple[str, ...] = ()
    note: str = ""
    version: str = ""


@dataclass
class Marking:
    """`marks` are by student and question; `settled` has the student, a reason for a look, and the version."""

    comments: dict[str, Comment] = field(default_factory=dict)
    marks: dict[str, dict[str, Mark]] = field(default_factory=dict)
    settled: set[tuple[str, str, str]] = field(default_factory=set)

    def shared_by(self, group: Iterable[Person]) -> dict[str, Mark]:
        """A mark is for the hand-in, so for all who share it. The first one's own marks come before the others'."""
        found: dict[str, Mark] = {}
        for student in group:
            found = self.marks.get(student.id, {}) | found
        return found

    def points_of(self, mark: Mark, most: float) -> float:
        start = most if mark.points is None else mark.points
        return round(min(most, max(0, start + sum(self.comments[id].points for id in mark.comments))), 4)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _rows(out: Path, name: str, directory: Directory) -> Iterator[tuple[str, dict[str, str]]]:
    """Each with its place, for messages."""
    path, columns = out / name, _COLUMNS[name]
    if not path.exists():
        return
    table = read_table(path, lambda row: "id" in map(str.casefold, row), "the column `id`")
    for title in (title for title in table.titles if title.startswith("mlgrade format") and title != _FORMAT):
        raise UsageError(f"{path} is in {title}, which needs a later mlgrade.")
    if sorted(title.casefold() for title in table.header if title) != sorted(columns):
        raise UsageError(f"{path} must have just these columns: {', '.join(columns)}.")
    check_rows_are_whole(table, lambda id: bool(re.fullmatch(r"c\d+", id) if name == COMMENTS else directory.find(id)))
    indexes = {column: table.column(column) or 0 for column in columns}
    for number, row in table.rows.items():
        cells = {column: row[index] for column, index in indexes.items()}
        if sum(map(bool, row)) > sum(map(bool, cells.values())):
            raise UsageError(f"{path}, row {number}: a cell has no column. Put text that has a comma in quotes.")
        if name != COMMENTS and (student := directory.find(cells["id"])):
            cells["id"] = student.id
        yield f"{path}, row {number}", cells


def _number(text: str, where: str) -> float | None:
    if (value := read_number(text)) is None and text:
        raise UsageError(f"{where}, points: {text!r} is not a number.")
    return value


def read_marking(out: Path, students: list[Person]) -> Marking:
    """Marks are read first: a comment is written before the first mark that has it."""
    marking, directory = Marking(), Directory(students)
    marks = list(_rows(out, MARKS, directory))
    for where, row in _rows(out, COMMENTS, directory):
        if not re.fullmatch(r"c\d+", row["id"]) or row["id"] in marking.comments:
            raise UsageError(f"{where}: each comment needs an id of its own, such as c12.")
        marking.comments[row["id"]] = Comment(row["question"], _number(row["points"], where) or 0, row["text"])
    for where, row in marks:
        ids, own = (
            tuple(dict.fromkeys(re.findall(r"[^\s,;]+", row["comments"]))),
            marking.marks.setdefault(row["id"], {}),
        )
        for id in (id for id in ids if id not in marking.comments or marking.comments[id].question != row["question"]):
            raise UsageError(f"{where}: {COMMENTS} has no comment {id} for {row['question']!r}.")
        if row["question"] in own:
            raise UsageError(f"{where}: {row['id']} has another row for {row['question']!r} above. Keep one.")
        own[row["question"]] = Mark(_number(row["points"], where), ids, row["note"], row["version"])
    marking.settled = {(row["id"], row["reason"], row["version"]) for _, row in _rows(out, SETTLED, directory)}
    return marking


def _lines(marking: Marking, name: str) -> list[list[str]]:
    if name == COMMENTS:
        return [[id, one.question, number_text(one.points), one.text] for id, one in marking.comments.items()]
    if name == SETTLED:
        return [list(one) for one in sorted(marking.settled)]
    return [
        [id, question, number_text(mark.points), " ".join(mark.comments), mark.note, mark.version]
        for id, marks in marking.marks.items()
        for question, mark in marks.items()
    ]


def marks_lock(out: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(out / ".marks.lock", timeout=30)


class MarkFiles:
    """For a program that stays open while others, and people, change the files too."""

    def __init__(self, out: Path, students: list[Person]) -> None:
        self._out, self._students = out, students
        self._known: tuple[dict[str, bytes], Marking] = {}, Marking()

    def _current(self) -> tuple[dict[str, bytes], Marking]:
        contents = {name: (self._out / name).read_bytes() for name in _COLUMNS if (self._out / name).exists()}
        if contents != (known := self._known)[0]:
            known = self._known = contents, read_marking(self._out, self._students)
        return known

    def read(self) -> Marking:
        """It is shared, so it must not be changed."""
        return self._current()[1]

    @contextmanager
    def changing(self) -> Iterator[Marking]:
        """Changes are saved at the end, before anybody else can make one."""
        with marks_lock(self._out):
            contents, old = self._current()
            new = Marking(dict(old.comments), {id: dict(marks) for id, marks in old.marks.items()}, set(old.settled))
            yield new
            changed = {
                COMMENTS: new.comments != old.comments,
                MARKS: new.marks != old.marks,
                SETTLED: new.settled != old.settled,
            }
            written = {
                name: csv_bytes([[_FORMAT], _COLUMNS[name], *_lines(new, name)], bom=True)
                for name in changed
                if changed[name]
            }
            for name, content in written.items():
                write_atomically(self._out / name, content)
            self._known = contents | written, new
