"""Everything that is made from the stored results: grades.csv, feedback, import files and the class page."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from mlgrade.batch import lms
from mlgrade.batch.assess import Class, assess, class_notices
from mlgrade.batch.changes import CHANGES, Change, Ledger
from mlgrade.batch.grades import GRADES, Row, for_student, grades_csv
from mlgrade.batch.page import Tally, render_page
from mlgrade.batch.roster import HandIn, Person, file_stem
from mlgrade.files import checksum, write_atomically
from mlgrade.report.html import render_html
from mlgrade.result import Result

PAGE, FEEDBACK = "class.html", "feedback"


class Published(NamedTuple):
    """`imports` are the names of the import files. `changes` is None the first time."""

    rows: list[Row]
    imports: list[str]
    notices: list[str]
    changes: list[Change] | None


def _write(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        write_atomically(path, content)


def feedback_names(students: list[Person]) -> dict[Person, str]:
    """Names that every file system takes and tells apart."""
    stems = {student: file_stem(student.id) for student in students}
    counts = Counter(stem.casefold() for stem in stems.values())
    for student, stem in stems.items():
        if stem != student.id or counts[stem.casefold()] > 1:
            stems[student] += "-" + checksum({student.id: b""})[:6]
    return {student: f"{FEEDBACK}/{stem}.html" for student, stem in stems.items()}


def publish(class_: Class, result_of: Callable[[HandIn], Result], out: Path) -> Published:
    config, names, tally, ledger = class_.config, feedback_names(class_.students), Tally(), Ledger.read(out)
    by_student, standings, untimed, last = {}, {}, 0, None
    for one in assess(class_, result_of):
        student = one.row.student
        by_student[student], standings[student.id], untimed = one.row, one.standing, untimed + one.is_untimed
        if one.result is not last:
            tally.add(last := one.result)
        if one.final:
            _write(out / names[student], render_html(for_student(one.final)).encode(errors="replace"))
    rows, changes = [by_student[student] for student in class_.students], ledger.compare(standings)
    upload = lms.SYSTEMS[class_.lms].write(config, rows, class_.sheet)
    files, notices = upload.files, [*class_.notices, *class_notices(class_, untimed), *upload.notices]
    if files and (held := sum(row.exported is None or not row.student.lms_id for row in rows)):
        notices.append(f"No grade is exported for {held} of the students; {GRADES} says why.")
    for stale in {name for system in lms.SYSTEMS.values() for name in system.import_files} - set(files):
        (out / stale).unlink(missing_ok=True)
    # The record of a change is safe before the changed grade is written.
    if (now := Ledger(standings, [*ledger.changes, *changes])) != ledger:
        now.save(out)
    page = render_page(config, rows, tally, notices, names, changes)
    for name, content in {
        **({CHANGES: now.to_csv()} if now.changes else {}),
        GRADES: grades_csv(config, rows),
        **files,
        PAGE: page.encode(errors="replace"),
    }.items():
        _write(out / name, content)
    return Published(rows, list(files), notices, changes if ledger.standings else None)
