"""Moodle: "Download all submissions", and the offline grading worksheet."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from mlgrade.batch.grades import Row
from mlgrade.batch.lms.base import Download, Import, Sheet, System, Tops
from mlgrade.batch.roster import HandIn, Person, plain
from mlgrade.batch.table import Table, csv_bytes, guard, number_text, read_number, read_time
from mlgrade.course.config import Config

_NAME = re.compile(r"(?P<owner>.*?)(?:_(?P<id>\d+))?_assignsubmission_(?P<kind>[a-z]+)_?(?P<file>.*)", re.DOTALL)
_IDENTIFIER = re.compile(r"\D+(\d+)")
_EXTENSION = re.compile(r"Extension granted until:? *(.+?)(?: -(?: |$)|\n|$)")


def recognises(tops: Tops) -> bool:
    return any(map(_NAME.fullmatch, tops))


def read(tops: Tops, *_: object) -> Download:
    download = Download("moodle")
    hand_ins: dict[str, HandIn] = {}
    for name, files in tops.items():
        if not (match := _NAME.fullmatch(name)):
            download.skipped.append(name)
            continue
        id = match["id"] or match["owner"]  # the default team has no number
        if id not in hand_ins:
            hand_ins[id] = HandIn()
            download.students.append(Person(id, match["owner"], hand_ins[id]))
        for member in files:
            is_flat = str(member.path) == name
            hand_ins[id].files.append(replace(member, path=PurePosixPath(match["file"] or name)) if is_flat else member)
    return download


def _grade_columns(table: Table) -> tuple[int, int] | None:
    """The grade and its maximum. In any language, the maximum is the same number in every row, after the grade."""
    grade, maximum = table.column("Grade"), table.column("Maximum grade")
    if grade is not None and maximum is not None:
        return grade, maximum
    for index in reversed(range(3, len(table.header) - 2)):
        values = {read_number(row[index]) for row in table.rows.values()}
        if len(values) == 1 and values.pop():
            return index - 1, index
    return None


def _participant(table: Table, row: list[str]) -> str:
    match = _IDENTIFIER.fullmatch(row[table.column("Identifier") or 0])
    return match[1] if match else ""


def _with_times(student: Person, table: Table, row: list[str]) -> Person:
    """Only an English worksheet is understood, and its times are by the clock of whoever downloaded it."""
    status = "".join(table.cells(row, "Status"))
    student.is_draft = status.startswith("Draft")
    extension = _EXTENSION.search(status)
    texts = {
        "submitted": "".join(table.cells(row, "Last modified (submission)")),
        "due": extension[1] if extension else "".join(table.cells(row, "Due date")),
    }
    if table.column("Last modified (submission)") is None:
        student.unread["submitted"] = "Moodle's worksheet has no times in English. Download it in English"
    elif texts["submitted"] in ("", "-"):
        student.unread["submitted"] = "Moodle's worksheet does not say when this came. Download it again"
    if not extension and re.search(r"\d{4}", status):
        student.unread["due"] = f'The status "{status}" may hold an extension. Download the worksheet in English'
    for field, text in texts.items():
        try:
            if text not in ("", "-") and field not in student.unread:
                setattr(student, field, read_time(text))
        except ValueError as error:
            student.unread[field] = f'In Moodle\'s worksheet, "{text}" {error}. Download it in English'
    return student


def read_sheet(table: Table) -> Sheet | None:
    columns = _grade_columns(table)
    rows = [row for row in table.rows.values() if _participant(table, row)]
    if not (columns and rows):
        return None
    # Moodle's word for a group, in the languages that we know it in.
    group = table.column("Group", "Gruppe", "Groupe", "Grupo", "Gruppo", "Groep", "모둠", "그룹", "グループ", "小组")
    is_blind = table.column("Identifier") is not None and table.column("Full name") is None
    return Sheet(
        "moodle",
        table,
        [
            _with_times(
                Person(
                    _participant(table, row),
                    "" if is_blind else row[table.column("Full name") or 1],
                    aliases=[*table.cells(row, "Username", "ID number"), *(cell for cell in row[:5] if "@" in cell)],
                    group="" if group is None else plain(row[group]),
                    lms_id=_participant(table, row),
                ),
                table,
                row,
            )
            for row in rows
        ],
    )


def write(config: Config, rows: list[Row], sheet: Sheet | None) -> Import:
    """The worksheet with its grades filled in. Moodle skips a blank one."""
    upload = Import()
    if not (sheet and (columns := _grade_columns(sheet.table))):
        upload.notices.append("For a file to upload to Moodle, download the grading worksheet and add --sheet FILE.")
        return upload
    table, (grade, maximum) = sheet.table, columns
    lines = [list(line) for line in table.rows.values() if _participant(table, line)]
    most, decimal_mark = read_number(lines[0][maximum]), "," if "," in lines[0][maximum] else "."
    scale = upload.scaling(config, most, rows)
    totals = {row.student.lms_id: scale(row.exported) for row in rows if row.exported is not None}
    if most and (over := sum(total > most for total in totals.values())):
        upload.notices.append(
            f"Moodle refuses more than {number_text(most)}, so {over} of the grades are capped at that."
        )
    comments = table.column("Feedback comments") or len(table.header) - 1  # imported again, so left as they are
    for line in lines:
        total = totals.get(_participant(table, line))
        line[grade] = number_text(total and min(total, most or total)).replace(".", decimal_mark)
        line[:] = (cell if index == comments else guard(cell) for index, cell in enumerate(line))
    upload.files["moodle-import.csv"] = csv_bytes([table.header, *lines], guarded=False)
    return upload


SYSTEM = System("Moodle", read, recognises, read_sheet, write, ("moodle-import.csv",))
