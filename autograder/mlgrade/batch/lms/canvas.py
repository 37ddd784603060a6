"""Canvas: "Download Submissions", and the gradebook's export and import."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from mlgrade.batch.grades import Row
from mlgrade.batch.lms.base import Download, Import, Sheet, System, Tops, full_marks
from mlgrade.batch.roster import HandIn, Person, plain
from mlgrade.batch.table import Table, csv_bytes, number_text, read_number
from mlgrade.course.config import Config
from mlgrade.intake.matching import unnumbered
from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.upload import is_archive

_IDS = re.compile(r"(?=_(\d+)_(?:(\d+)_(.+)|((?:text|link)\.html))$)")
_ANONYMOUS = re.compile(r"((?:LATE_)?)(anon_[^\W_]+)_(?:(\d+)_(.+)|((?:text|link)\.html))")
_STUDENT_COLUMNS = ("Student", "LastName", "FirstName", "ID", "SIS User ID", "SIS Login ID", "Section")


class _Name(NamedTuple):
    owner: str
    is_late: bool
    user: str
    attachment: int
    file: str


def _parse(name: str, known_ids: set[str]) -> _Name | None:
    """NAME[_LATE]_USER_ATTACHMENT_FILE, where the name (`team_2`) and the file may have numbers of their own."""
    if match := _ANONYMOUS.fullmatch(name):
        return _Name("", bool(match[1]), match[2], int(match[3] or 0), match[4] or match[5])
    readings = []
    for match in _IDS.finditer(name):
        owner, is_late = re.subn(r"_(LATE|late)$", "", name[: match.start()])
        if not re.search(r"[\s.]", owner):
            readings.append(_Name(owner, bool(is_late), match[1], int(match[2] or 0), match[3] or match[4]))
    return min(readings, key=lambda one: (not one.is_late, one.user not in known_ids, len(one.user) < 3), default=None)


def recognises(tops: Tops) -> bool:
    """Archives called hw_5_1234_kim.zip fit the pattern too, but would all be by user 5."""
    users = [parsed.user for name in tops if (parsed := _parse(name, set()))]
    return len(users) > len(tops) / 2 and (len(set(users)) > 1 or sum(map(is_archive, tops)) < 2)


def _hand_in(uploads: list[tuple[_Name, Member]], config: Config) -> HandIn:
    """Canvas numbers its files in the order of upload, and adds to a name that it has seen before.

    A module gets its first name back, to be imported by. Among other versions intake chooses, knowing their order.
    """
    expected = {PurePosixPath(path).name for path in config.files.all}
    hand_in = HandIn(marked_late=any(name.is_late for name, _ in uploads))
    latest: dict[str, Member] = {}
    for order, (name, member) in enumerate(sorted(uploads, key=lambda upload: upload[0].attachment), 1):
        names = unnumbered(name.file) if name.file.endswith(".py") else [name.file]
        first_name = next((one for one in names if one in expected), names[-1])
        if first_name in latest and _differ(latest[first_name], member):
            hand_in.remarks.append(f"{first_name} was uploaded more than once; the last, {name.file}, was graded.")
        latest[first_name] = replace(member, path=PurePosixPath(first_name), order=order)
    hand_in.files = list(latest.values())
    return hand_in


def _differ(one: Member, other: Member) -> bool:
    try:
        return one.read() != other.read()
    except Refusal:
        return True


def read(tops: Tops, config: Config, sheet: Sheet | None) -> Download:
    download, known_ids = Download("canvas"), {student.id for student in sheet.students} if sheet else set()
    uploads: dict[str, list[tuple[_Name, Member]]] = {}
    for name, files in tops.items():
        if (parsed := _parse(name, known_ids)) and str(files[0].path) == name:
            uploads.setdefault(parsed.user, []).append((parsed, files[0]))
        else:
            download.skipped.append(name)
    for user, found in uploads.items():
        lms_id = user if user.isdigit() else ""
        download.students.append(Person(user, found[0][0].owner, _hand_in(found, config), lms_id=lms_id))
    return download


def read_sheet(table: Table) -> Sheet | None:
    if table.column("ID") is None or table.column("Section") is None:
        return None
    students = []
    for row in table.rows.values():
        for id in table.cells(row, "ID"):
            name = ", ".join(table.cells(row, "Student", "LastName", "FirstName"))
            students.append(Person(id, name, aliases=table.cells(row, "SIS User ID", "SIS Login ID"), lms_id=id))
    return Sheet("canvas", table, students)


def _assignment_column(table: Table, title: str) -> int | None:
    """The assignment of this title, or else the sheet's only one."""
    titles = {
        index: plain(match[1])
        for index, heading in enumerate(table.header)
        if (match := re.fullmatch(r"(.*) \(\d+\)", heading))
    }
    found = [index for index, other in titles.items() if other == plain(title)] or list(titles)
    return found[0] if len(found) == 1 else None


def write(config: Config, rows: list[Row], sheet: Sheet | None) -> Import:
    """Only this assignment's column and only final grades, so that nothing else in the gradebook can change."""
    upload = Import()
    totals = {row.student.lms_id: row.exported for row in rows if row.student.lms_id and row.exported is not None}
    title, most, excused = config.title, None, set()
    header = ["Student", "ID", "Section"]
    people = {row.student.lms_id: [row.student.name, row.student.lms_id, ""] for row in rows}
    column = _assignment_column(sheet.table, title) if sheet else None
    if sheet:
        table = sheet.table
        kept = [index for name in _STUDENT_COLUMNS if (index := table.column(name)) is not None]
        header = [table.header[index] for index in kept]
        people = {"".join(table.cells(row, "ID")): [row[index] for index in kept] for row in table.rows.values()}
        if column is not None:
            title = table.header[column]
            upload.notices.append(f'The grades go to "{title}" in Canvas.')
            most = next((read_number(row[column]) for row in table.rows.values() if "Points Possible" in row), None)
            excused = {id for row in table.rows.values() if row[column] == "EX" for id in table.cells(row, "ID")}
    if column is None:
        upload.notices.append(
            f'Unless Canvas has an assignment called "{title}", it will ask which this is. '
            "To settle that here, add --sheet with a gradebook export that has only this assignment's column."
        )
    scale = upload.scaling(config, most, rows)
    maxima = ["Points Possible", *[""] * (len(header) - 1), number_text(most or full_marks(config))]
    lines = [[*people[id], number_text(scale(total))] for id, total in totals.items() if id not in excused]
    upload.files["canvas-import.csv"] = csv_bytes([[*header, title], maxima, *lines])
    return upload


SYSTEM = System("Canvas", read, recognises, read_sheet, write, ("canvas-import.csv",))
