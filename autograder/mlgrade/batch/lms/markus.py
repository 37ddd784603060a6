"""MarkUs: an assignment's grades file, and a marks spreadsheet. Its download is plain folders."""

from collections import defaultdict
from functools import partial

from mlgrade.batch.grades import Row
from mlgrade.batch.lms import folders
from mlgrade.batch.lms.base import Import, Sheet, System, full_marks
from mlgrade.batch.roster import Person, plain
from mlgrade.batch.table import Table, csv_bytes, number_text
from mlgrade.course.config import Config

_CRITERIA, _SPREADSHEET = "markus-criteria.csv", "markus-spreadsheet.csv"
_GROUP = "Group name", "Group"  # the second, in older versions


def read_sheet(table: Table) -> Sheet | None:
    if table.column(*_GROUP) is None or table.column("User name") is None:
        return None
    students = [
        Person(
            user,
            " ".join(table.cells(row, "First name", "Last name")),
            aliases=[user, *table.cells(row, "ID number", "Email")],
            group="".join(table.cells(row, *_GROUP)),
            lms_id=user,
        )
        for row in table.rows.values()
        for user in table.cells(row, "User name")
    ]
    return Sheet("markus", table, students)


def _criteria(config: Config, rows: list[Row], sheet: Sheet | None, upload: Import) -> list[list[str]]:
    """A group has one mark for each criterion, and MarkUs adds them up: no other total can be expressed."""
    questions = [one for one in config.questions if any(row.points[one.name] is not None for row in rows)]
    titles = [f"{question.name} (Bonus)" if question.extra_credit else question.name for question in questions]
    if sheet:
        theirs = {plain(title): title for title in sheet.table.header}
        if unknown := [title for title in titles if plain(title) not in theirs]:
            upload.notices.append(f"MarkUs will reject {_CRITERIA} until it has the criteria {', '.join(unknown)}.")
        titles = [theirs.get(plain(title), title) for title in titles]
    groups: dict[str, set[tuple[str, ...] | None]] = defaultdict(set)
    for row in rows:
        if row.student.group and row.exported is not None:
            points = [row.points[question.name] for question in questions]
            adds_up = abs(sum(filter(None, points)) - row.exported) < 0.005
            groups[row.student.group].add(tuple(map(number_text, points)) if adds_up else None)
    if left_out := [group for group, marks in groups.items() if len(marks) > 1 or None in marks]:
        upload.notices.append(
            f"{_CRITERIA} cannot hold a change to the total, or different marks within a group. "
            f"Enter these in MarkUs yourself, or use {_SPREADSHEET}: {', '.join(left_out)}."
        )
    lines = [[group, *(marks.pop() or ())] for group, marks in groups.items() if len(marks) == 1 and None not in marks]
    return [["Group name", *titles], ["", *(number_text(question.points) for question in questions)], *lines]


def write(config: Config, rows: list[Row], sheet: Sheet | None) -> Import:
    upload = Import()
    rows = [row for row in rows if row.student.lms_id]
    totals = [[row.student.lms_id, number_text(row.exported)] for row in rows if row.exported is not None]
    upload.files[_CRITERIA] = csv_bytes(_criteria(config, rows, sheet, upload))
    upload.files[_SPREADSHEET] = csv_bytes(
        [["User name", config.title], ["", number_text(full_marks(config))], *totals]
    )
    return upload


SYSTEM = System(
    "MarkUs or a plain folder",
    partial(folders.read, lms="markus"),
    read_sheet=read_sheet,
    write=write,
    import_files=("markus-criteria.csv", "markus-spreadsheet.csv"),
)
