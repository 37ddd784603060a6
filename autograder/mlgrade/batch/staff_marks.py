"""Adding the review page's marks to a student's row of manual.csv."""

from dataclasses import replace

from mlgrade.batch.manual import MANUAL, Adjustment, Marks
from mlgrade.batch.marking import MARKS, Comment, Mark, Marking
from mlgrade.batch.roster import HandIn
from mlgrade.batch.table import number_text
from mlgrade.course.config import Config, Question
from mlgrade.result import Check, Outcome, Result


def version_of(hand_in: HandIn | None, check: Check | None = None) -> str:
    """Of the work, and of its score on a test. It starts with a letter, or a spreadsheet might see a number."""
    version = f"v{hand_in.checksum[:12]}" if hand_in else ""
    return f"{version} {number_text(check.score)}" if check else version


def worded(comment: Comment) -> str:
    return f"{comment.text} ({comment.points:+g})" if comment.points else comment.text


def _add_points(marks: Marks, question: Question, mark: Mark, marking: Marking, version: str) -> None:
    points, name = marking.points_of(mark, question.points), question.name
    lines = [*(worded(marking.comments[id]) for id in mark.comments), mark.note]
    if mark.points is not None and not 0 <= mark.points <= question.points:
        marks.doubts.append(f"{MARKS} gives {mark.points:g} for {name}, which is out of {question.points:g}.")
    elif marks.points.setdefault(name, points) != points:
        marks.doubts.append(
            f"For {name}, {MANUAL} gives {marks.points[name]:g}, which counts, and the page {points:g}."
        )
    else:
        marks.comments[name] = "\n".join(filter(None, lines))
        if mark.version not in ("", version):
            marks.doubts.append(f"{name} was marked before their latest hand-in.")


def with_page_marks(
    marks: Marks, given: dict[str, Mark], marking: Marking, config: Config, hand_in: HandIn | None, result: Result
) -> Marks:
    """A comment on a test lapses once the test passes, so that mending the suite gives no points twice."""
    marks = replace(marks, points=dict(marks.points), comments={}, adjustments=[], doubts=[])
    manual = {question.name: question for question in config.questions if question.manual}
    checks = {check.name: check for check in result.checks} if given.keys() - manual else {}
    for name, mark in given.items():
        if name in manual:
            _add_points(marks, manual[name], mark, marking, version_of(hand_in))
        elif not (check := checks.get(name)):
            if checks or "::" not in name:
                marks.doubts.append(f"A mark is for {name}, which is no manual question and none of their tests.")
        elif check.outcome is not Outcome.PASSED and not check.outcome.is_provisional:
            comments = [marking.comments[id] for id in mark.comments]
            marks.adjustments += [Adjustment(check.question, one.points, one.text) for one in comments]
            if comments and mark.version not in ("", version_of(hand_in, check)):
                marks.doubts.append(
                    f'"{check.title}" has changed since staff commented on it; the comment still counts.'
                )
    return marks
