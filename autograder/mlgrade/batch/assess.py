"""From the stored results and the staff's marks to each student's grade. Nothing is written here."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from mlgrade.batch.changes import Standing, standing_of
from mlgrade.batch.grades import NOTHING_HANDED_IN, Final, Row, absent_row, finalise, make_row
from mlgrade.batch.lms.base import Sheet
from mlgrade.batch.manual import MANUAL, Marks
from mlgrade.batch.marking import Marking
from mlgrade.batch.roster import HandIn, Person, plain
from mlgrade.batch.staff_marks import version_of, with_page_marks
from mlgrade.course import late
from mlgrade.course.config import Config, Late
from mlgrade.result import Result


@dataclass
class Class:
    """`lms` is the one that the grades go to. `notices` are about the class as a whole."""

    config: Config
    students: list[Person]
    marks: dict[Person, Marks]
    marking: Marking
    lms: str
    sheet: Sheet | None
    notices: list[str] = field(default_factory=list)

    def marks_of(self, student: Person) -> Marks:
        return self.marks.get(student) or Marks()

    def hand_in_of(self, student: Person) -> HandIn | None:
        return (self.marks_of(student).partner or student).hand_in

    @property
    def groups(self) -> list[tuple[HandIn | None, list[Person]]]:
        """Each hand-in with all who share it, and everybody who has none."""
        groups: dict[object, list[Person]] = defaultdict(list)
        for student in self.students:
            groups[self.hand_in_of(student) or student].append(student)
        return [(self.hand_in_of(group[0]), group) for group in groups.values()]

    @property
    def being_marked(self) -> list[str]:
        """The manual questions for which somebody has points, and so everybody should."""
        begun = {
            name for one in self.students for name in [*self.marks_of(one).points, *self.marking.marks.get(one.id, ())]
        }
        return [one.name for one in self.config.questions if one.manual and not one.extra_credit and one.name in begun]


class Assessed(NamedTuple):
    """`final` is None for somebody without a grade. A group's members share one `result`."""

    row: Row
    result: Result
    final: Final | None
    standing: Standing
    is_untimed: bool = False


class _Times(NamedTuple):
    submitted: datetime | None = None
    due: datetime | None = None
    doubts: list[str] = []


def _times(group: list[Person], hand_in: HandIn, class_: Class, policy: Late) -> _Times:
    """As on Gradescope, a group has its members' latest due time. A time that is in doubt costs nothing."""
    marks, doubts = [class_.marks_of(student) for student in group], []

    def latest(moments: list[datetime | None]) -> datetime | None:
        known = [moment for moment in moments if moment]
        if not (policy.zone or all(moment.tzinfo for moment in known)):
            doubts.append("The LMS's times are in no time zone. Set late.time_zone in assignment.toml.")
            return None
        return max((late.instant(moment, policy) for moment in known), default=None)

    def unread(column: str, students: list[Person]) -> list[str]:
        return [f"{one.unread[column]}, or enter `{column}` in {MANUAL}." for one in students if column in one.unread][
            :1
        ]

    submitted = (
        latest([one.submitted for one in marks]) or hand_in.submitted or latest([one.submitted for one in group])
    )
    doubts += [] if submitted else unread("submitted", group)
    unknown = unread("due", [one for one in group if not class_.marks_of(one).due])
    due = latest([class_.marks_of(one).due or one.due or policy.due for one in group])
    if unknown and not (submitted and due and submitted <= due):
        return _Times(None, due, doubts + unknown)
    if hand_in.marked_late and not (submitted and due):
        doubts.append(f"Canvas marks this late, without saying when. Enter `submitted` in {MANUAL}, with a due time.")
    is_from_sheet = not any(one.due for one in marks)
    if submitted and due and policy.due and is_from_sheet and due < min(submitted, late.instant(policy.due, policy)):
        doubts.append("Late by their due date in the LMS, which is earlier than late.due in assignment.toml.")
    return _Times(submitted, due, doubts)


def _doubts(student: Person, marks: Marks, class_: Class, times: _Times) -> list[str]:
    doubts = list((class_.hand_in_of(student) or HandIn()).remarks)
    if marks.override is None and late.RULE not in marks.waived:
        doubts += times.doubts
    if student.is_draft and student.hand_in:
        doubts.append("Moodle has this as a draft that was never submitted. It was graded like any other.")
    if class_.sheet and not student.lms_id:
        doubts.append("Not in the LMS's sheet, so not in the import file.")
    ours, theirs = plain(student.name), plain(marks.name)
    if ours not in theirs and theirs not in ours:
        doubts.append(f"Their row in {MANUAL} has another name: {marks.name}.")
    return doubts


def _assess(class_: Class, student: Person, group: list[Person], result: Result, being_marked: list[str]) -> Assessed:
    config, marking, hand_in = class_.config, class_.marking, class_.hand_in_of(student)
    given, checksum = marking.shared_by([student, *group]), hand_in.checksum if hand_in else ""
    marks = with_page_marks(class_.marks_of(student), given, marking, config, hand_in, result)

    def is_settled(reason: str) -> bool:
        return (student.id, reason, version_of(hand_in)) in marking.settled

    if not (hand_in or marks.points or marks.override is not None):
        row = absent_row(student, config, is_settled)
        return Assessed(row, result, None, standing_of(row, checksum, result, None, marks))
    times = _times(group, hand_in or HandIn(), class_, config.late) if config.late else _Times()
    final = finalise(result, config, marks, times.submitted, times.due)
    row = make_row(student, final, marks, being_marked, _doubts(student, marks, class_, times), is_settled)
    if is_untimed := bool(config.late and not (times.submitted and times.due)):
        row.remarks.append(f"No {'submission' if times.due else 'due'} time is known: nothing off for lateness.")
    return Assessed(row, result, final, standing_of(row, checksum, result, final, marks), is_untimed)


def assess(class_: Class, result_of: Callable[[HandIn], Result], only: Person | None = None) -> Iterator[Assessed]:
    """One group after another, so that no result need be kept."""
    config, being_marked = class_.config, class_.being_marked
    for hand_in, group in (pair for pair in class_.groups if not only or only in pair[1]):
        result = result_of(hand_in) if hand_in else Result(assignment="", refusal=NOTHING_HANDED_IN)
        result = replace(result, assignment=config.title, parts=config.rubric)
        for student in group:
            yield _assess(class_, student, group, result, being_marked)


def class_notices(class_: Class, untimed: int) -> Iterator[str]:
    config, being_marked = class_.config, class_.being_marked
    manual = [question.name for question in config.questions if question.manual and not question.extra_credit]
    if not_begun := [name for name in manual if name not in being_marked]:
        yield f"No total includes {', '.join(not_begun)}: mark with `mlgrade review`, or enter points in {MANUAL}."
    if config.late and untimed:
        lacking = "submission time" if config.late.due else "due time (late.due in assignment.toml)"
        yield f"For {untimed} of the students no {lacking} is known, so lateness cost them nothing."
