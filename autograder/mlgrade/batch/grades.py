"""One student's grade: the autograder's result, the late policy and the staff's marks, put together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import asdict, replace

from mlgrade.batch.manual import Marks
from mlgrade.batch.marking import one_line
from mlgrade.batch.roster import Person, plain
from mlgrade.batch.table import csv_bytes, number_text
from mlgrade.course import late
from mlgrade.course.config import Config, Question
from mlgrade.report import text
from mlgrade.result import Check, Note, Outcome, Result, Status

GRADES = "grades.csv"
NO_SUBMISSION, UNMARKED, HELD = "no submission", "awaiting manual points", "held"
NOTHING_HANDED_IN = "Nothing was handed in."
_AT_A_LIMIT = (Outcome.TOO_SLOW, Outcome.OUT_OF_MEMORY)


class Final(Result, kw_only=True):
    """A result in which the staff's points count like any others, so that every report adds up to the grade."""

    override: float | None = None

    def total(self, manual_points: float = 0) -> float:
        return super().total(manual_points) if self.override is None else self.override


@dataclass(frozen=True)
class Row:
    """A line of grades.csv: `points` less `deducted` is `total`. A number that is not known is None, never zero.

    `concerns` need a person's look, and have not had one. Some of them hold the grade back from the LMS.
    """

    student: Person
    points: dict[str, float | None]
    deducted: float | None
    total: float | None
    status: str
    concerns: list[str]
    remarks: list[str]
    is_held: bool = False
    unfinished: Sequence[str] = ()  # the concerns that a look cannot settle

    @property
    def exported(self) -> float | None:
        """The total, if it is fit to publish."""
        return self.total if self.status in (Status.GRADED, Status.REFUSED) and not self.is_held else None


def _summary(question: str, title: str, score: float, most: float, reason: str = "") -> Check:
    outcome = Outcome.PASSED if score >= most else Outcome.PARTIAL if score else Outcome.WRONG
    return Check(
        name=f"{question}: {title}",
        title=title,
        question=question,
        public=True,
        visibility="visible",
        max_score=most,
        score=score,
        outcome=outcome,
        problem=reason,
    )


def _without(result: Final, questions: Iterable[str]) -> Final:
    """These questions' tests still give their feedback, and no longer count."""
    questions = set(questions)
    checks = [
        replace(check, score=0, max_score=None) if check.question in questions else check
        for check in result.checks
        if not (check.question in questions and check.outcome.is_provisional)
    ]
    deductions = [lost for lost in result.deductions if lost.question not in questions]
    return replace(result, checks=checks, deductions=deductions)


def _adjust(final: Final, question: Question, marks: Marks) -> None:
    """Within the question's range. It shows as a line without a maximum, so that the points still add up."""
    earned = sum(check.score for check in final.checks_of(question.name))
    given = [one for one in marks.adjustments if one.question == question.name]
    change = round(min(max(question.points, earned), max(0, earned + sum(one.points for one in given))) - earned, 4)
    title = f"Adjusted by the course staff: {change:+g}" if change else "From the course staff"
    if given:
        line = _summary(question.name, title, change, 0, "\n".join(one.reason for one in given))
        final.checks.append(replace(line, max_score=None, outcome=Outcome.PASSED if change > 0 else Outcome.PARTIAL))


def finalise(result: Result, config: Config, marks: Marks, submitted: datetime | None, due: datetime | None) -> Final:
    result = late.apply_policy(result, config.late, submitted, due, "the whole total, manual points included")
    final = _without(Final(**asdict(result), override=marks.override), marks.points)
    final.parts = [replace(part, manual=False) if part.name in marks.points else part for part in final.parts]
    for question in config.questions:
        if (points := marks.points.get(question.name)) is not None:
            reason = marks.comments.get(question.name, "") if question.manual else marks.reason
            final.checks.append(_summary(question.name, "Set by the course staff", points, question.points, reason))
        else:
            _adjust(final, question, marks)
    waived = [lost for lost in final.deductions if lost.rule in marks.waived]
    final.deductions = [lost for lost in final.deductions if lost not in waived]
    final.notes = [*final.notes, *(Note(f"Waived ({marks.reason}): {lost.reason}", lost.location) for lost in waived)]
    if marks.override is not None:
        final = _without(final, (check.question for check in final.checks if check.outcome.is_provisional))
        final.notes.insert(0, Note(f"The course staff set the total to {text.points(marks.override)}: {marks.reason}"))
        final.deductions = [lost for lost in final.deductions if lost.question]
    if marks.override is not None or all(question.name in marks.points for question in config.autograded):
        final.error = final.refusal = ""
    return final


def for_student(final: Final) -> Final:
    """As Gradescope shows published grades: nothing meant for staff, and of `hidden` tests only their sum."""
    checks = [replace(check, staff_note="", trace="") for check in final.checks if check.visibility != "hidden"]
    secret = {check.title for check in final.checks if check.visibility == "hidden"}
    for check in checks:
        if check.blocked_by in secret:
            check.problem, check.blocked_by = "Not run, because of a test that is not shown.", ""
    for part in final.parts:
        if hidden := [check for check in final.checks_of(part.name) if check.visibility == "hidden"]:
            score, most = sum(check.score for check in hidden), sum(check.max_score or 0 for check in hidden)
            checks.append(summary := _summary(part.name, "Tests that are not shown", score, most))
            summary.outcome = next((check.outcome for check in hidden if check.outcome.is_provisional), summary.outcome)
    notes = [note for note in final.notes if note.visibility != "hidden"]
    return replace(final, checks=checks, notes=notes, staff_notes=[], error=final.error and "The autograder failed.")


def _first_and_last_line(report: str) -> str:
    first, *rest = report.strip().splitlines() or [""]
    return " ... ".join(line[:200] for line in [first, *rest[-1:]])


def _trouble(final: Final) -> list[str]:
    """Of graded work, a person should see what earned nothing or was stopped at a limit."""
    match final.status:
        case Status.GRADER_ERROR:
            return list(map(_first_and_last_line, text.staff_lines(final, everything=False)[:2]))
        case Status.UNFINISHED:
            return [f"{check.title} {check.problem}" for check in final.checks if check.outcome.is_provisional][:1]
        case Status.REFUSED:
            return []
    failed = [check for check in final.checks if check.max_score and check.outcome is not Outcome.PASSED]
    doubtful = [check for check in failed if check.outcome in _AT_A_LIMIT or not final.earned]
    return [f"{check.question}, {check.outcome}: {_first_and_last_line(check.problem)}" for check in doubtful[:1]]


def _holds(final: Final) -> list[str]:
    """Right work may be behind these, and have scored nothing for how it arrived."""
    if final.refusal == NOTHING_HANDED_IN:
        return ["They have manual points, but nothing of theirs is in the download."]
    return [final.refusal] if final.refusal else [note.text for note in final.notes if note.doubt == "hold"]


def make_row(
    student: Person,
    final: Final,
    marks: Marks,
    being_marked: list[str],
    doubts: list[str],
    is_settled: Callable[[str], bool],
) -> Row:
    """`being_marked` are the manual questions for which somebody has points, and so everybody should."""
    failed = {check.question for check in final.checks if check.outcome is Outcome.GRADER_ERROR}
    points = {
        part.name: None
        if part.manual or part.name in failed or not (final.checks_of(part.name) or final.refusal)
        else final.question_score(part.name)
        for part in final.parts
    }
    holds = [] if marks.override is not None else [one for one in map(one_line, _holds(final)) if not is_settled(one)]
    looks = [note.text for note in final.notes if note.doubt == "look"]
    concerns, status = [*_holds(final), *_trouble(final), *looks, *marks.doubts, *doubts], final.status.value
    remarks: list[str] = []
    for lost in final.deductions:
        line = f"Rule {lost.rule}: {text.deduction_title(lost)}. {text.deduction_text(lost)}"
        (remarks if lost.rule == late.RULE and lost.percent < 100 else concerns).append(line)
    concerns = list(dict.fromkeys(map(one_line, concerns)))
    if not final.status.is_provisional:
        remarks += [f"Seen: {one}" for one in concerns if is_settled(one)]
        concerns = [one for one in concerns if not is_settled(one)]
    if holds and (final.status is Status.GRADED or final.refusal == NOTHING_HANDED_IN):
        status = HELD
    remarks += [f"{one.question} {one.points:+g}: {one.reason}" for one in marks.adjustments if one.points]
    remarks += [f"Waived: {', '.join(marks.waived)}."] if marks.waived else []
    remarks += ["Total overridden."] if marks.override is not None else []
    remarks += [f"Staff: {marks.reason}"] if marks.reason else []
    unmarked = [name for name in being_marked if name not in marks.points and marks.override is None]
    unfinished = concerns if final.status.is_provisional else []
    if unmarked and not final.status.is_provisional:
        status, unfinished = UNMARKED, [f"No points yet for {', '.join(unmarked)}."]
        concerns += unfinished
    if final.status is Status.GRADER_ERROR:
        return Row(student, points, None, None, status, concerns, remarks, unfinished=unfinished)
    deducted = None if marks.override is not None else max(0, sum(filter(None, points.values())) - final.score)
    return Row(student, points, deducted, final.score, status, concerns, remarks, bool(holds), unfinished)


def absent_row(student: Person, config: Config, is_settled: Callable[[str], bool]) -> Row:
    points: dict[str, float | None] = dict.fromkeys(question.name for question in config.questions)
    reason = ["Nothing of theirs is in the download."]
    concerns, remarks = ([], reason) if is_settled(reason[0]) else (reason, [])
    return Row(student, points, None, None, NO_SUBMISSION, concerns, remarks)


def grades_csv(config: Config, rows: list[Row]) -> bytes:
    first, last = ["id", "name"], ["deductions", "total", "status", "reason"]
    names = [question.name for question in config.questions]
    lines = [[*first, *(f"{name} (question)" if plain(name) in first + last else name for name in names), *last]]
    for row in rows:
        numbers = map(number_text, [*row.points.values(), row.deducted, row.total])
        reason = " ".join(" ".join([*row.concerns, *row.remarks]).split())
        lines.append([row.student.id, row.student.name, *numbers, row.status, reason])
    return csv_bytes(lines, bom=True)
