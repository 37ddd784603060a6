"""Everything that is made from the stored results: grades.csv, feedback, import files and the class page."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from mlgrade.batch import lms
from mlgrade.batch.grades import Row, absent_row, finalise, for_student, grades_csv, make_row
from mlgrade.batch.lms.base import Sheet
from mlgrade.batch.manual import Marks
from mlgrade.batch.page import Tally, render_page
from mlgrade.batch.roster import HandIn, Person, plain
from mlgrade.course import late
from mlgrade.course.config import Config
from mlgrade.files import checksum, write_atomically
from mlgrade.report.html import render_html
from mlgrade.result import Result

GRADES, MANUAL, PAGE, FEEDBACK = "grades.csv", "manual.csv", "class.html", "feedback"


@dataclass
class Class:
    """`lms` is the one that the grades go to. `notices` are about the class as a whole."""

    config: Config
    students: list[Person]
    marks: dict[Person, Marks]
    lms: str
    sheet: Sheet | None
    notices: list[str] = field(default_factory=list)

    def hand_in_of(self, student: Person) -> HandIn | None:
        return (self.marks.get(student, Marks()).partner or student).hand_in


def _write(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        write_atomically(path, content)


def feedback_names(students: list[Person]) -> dict[Person, str]:
    """Names that every file system takes and tells apart."""
    stems = {student: re.sub(r"[^\w@.-]", "_", student.id).strip(".")[:60] for student in students}
    counts = Counter(stem.casefold() for stem in stems.values())
    for student, stem in stems.items():
        if stem != student.id or counts[stem.casefold()] > 1:
            stems[student] += "-" + checksum({student.id: b""})[:6]
    return {student: f"{FEEDBACK}/{stem}.html" for student, stem in stems.items()}


def _times(group: list[Person], hand_in: HandIn, class_: Class) -> tuple[datetime | None, datetime | None]:
    """When a hand-in came and when it was due. As on Gradescope, a group has its members' latest due time."""
    if not (policy := class_.config.late):
        return None, None

    def latest(moments: list[datetime | None]) -> datetime | None:
        known = (moment for moment in moments if moment and (moment.tzinfo or policy.zone))
        return max((late.instant(moment, policy) for moment in known), default=None)

    marks = [class_.marks.get(student, Marks()) for student in group]
    submitted = (
        latest([one.submitted for one in marks]) or hand_in.submitted or latest([one.submitted for one in group])
    )
    return submitted, latest([one.due or policy.due for one in marks])


def _doubts(student: Person, marks: Marks, class_: Class, has_times: bool) -> list[str]:
    hand_in = class_.hand_in_of(student) or HandIn()
    doubts = list(hand_in.remarks)
    settled = has_times or marks.override is not None or late.RULE in marks.waived
    if hand_in.marked_late and class_.config.late and not settled:
        doubts.append(f"Canvas marks this late, without saying when. Enter `submitted` in {MANUAL}, with a due time.")
    if class_.sheet and not student.lms_id:
        doubts.append("Not in the LMS's sheet, so not in the import file.")
    ours, theirs = plain(student.name), plain(marks.name)
    if ours not in theirs and theirs not in ours:
        doubts.append(f"Their row in {MANUAL} has another name: {marks.name}.")
    return doubts


def _rows(class_: Class, result_of: Callable[[HandIn], Result], out: Path, tally: Tally) -> list[Row]:
    config, names = class_.config, feedback_names(class_.students)
    manual = [question.name for question in config.questions if question.manual and not question.extra_credit]
    being_marked = [name for name in manual if any(name in marks.points for marks in class_.marks.values())]
    if not_begun := [name for name in manual if name not in being_marked]:
        class_.notices.append(f"No total includes {', '.join(not_begun)}: enter the points in {MANUAL} and run again.")
    groups: dict[object, list[Person]] = defaultdict(list)
    for student in class_.students:
        groups[class_.hand_in_of(student) or student].append(student)
    rows, untimed = {}, 0
    for group in groups.values():
        hand_in = class_.hand_in_of(group[0])
        result = result_of(hand_in) if hand_in else Result(assignment=config.title, refusal="Nothing was handed in.")
        result.parts = config.rubric
        tally.add(result)
        submitted, due = _times(group, hand_in or HandIn(), class_)
        for student in group:
            marks = class_.marks.get(student, Marks())
            if not (hand_in or marks.points or marks.override is not None):
                rows[student] = absent_row(student, config)
                continue
            final = finalise(result, config, marks, submitted, due)
            rows[student] = row = make_row(student, final, marks, being_marked)
            row.concerns.extend(_doubts(student, marks, class_, bool(submitted and due)))
            if config.late and not (submitted and due):
                untimed += 1
                row.remarks.append(f"No {'submission' if due else 'due'} time is known: nothing off for lateness.")
            _write(out / names[student], render_html(for_student(final)).encode(errors="replace"))
    if config.late and untimed:
        lacking = "submission time" if config.late.due else "due time (late.due in assignment.toml)"
        class_.notices.append(f"For {untimed} of the students no {lacking} is known, so lateness cost them nothing.")
    return [rows[student] for student in class_.students]


def publish(class_: Class, result_of: Callable[[HandIn], Result], out: Path) -> tuple[list[Row], list[str]]:
    """Returns the rows, and the names of the import files."""
    tally = Tally()
    rows = _rows(class_, result_of, out, tally)
    upload = lms.SYSTEMS[class_.lms].write(class_.config, rows, class_.sheet)
    files = upload.files
    class_.notices += upload.notices
    if files and (held := sum(row.exported is None or not row.student.lms_id for row in rows)):
        class_.notices.append(f"No grade is exported for {held} of the students; {GRADES} says why.")
    for stale in {name for system in lms.SYSTEMS.values() for name in system.import_files} - set(files):
        (out / stale).unlink(missing_ok=True)
    page = render_page(class_.config, rows, tally, class_.notices, feedback_names(class_.students))
    for name, content in {
        GRADES: grades_csv(class_.config, rows),
        **files,
        PAGE: page.encode(errors="replace"),
    }.items():
        _write(out / name, content)
    return rows, list(files)
