"""From the finished tests to the result of a grading."""

import math
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from mlgrade.course.config import Config
from mlgrade.files import checksum
from mlgrade.intake.submission import penalty
from mlgrade.judge import decorators
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.events import Finished
from mlgrade.judge.explain import explain_abandoned
from mlgrade.judge.grading import Grading
from mlgrade.judge.reuse import worth_keeping
from mlgrade.judge.rules import breaches
from mlgrade.judge.verdict import is_left_out, plain_number
from mlgrade.report.text import check_lines
from mlgrade.result import EARLIEST_FIRST, Deduction, LeaderboardEntry, Location, Note, Outcome, Result

_MAX_NOTES = 12


def is_reported(test: Finished) -> bool:
    """A leaderboard test without points gives only its entry, unless staff must hear of it."""
    is_only_entry = decorators.read(test.run.test.function, "leaderboard_column") and not test.check.max_score
    is_wanted = test.run.test.is_wanted and not is_left_out(test.run)
    return is_wanted and (not is_only_entry or test.check.outcome is Outcome.GRADER_ERROR)


def _entry(test: Finished) -> LeaderboardEntry | None:
    function, value = test.run.test.function, plain_number(test.run.leaderboard_value)
    if not (column := decorators.read(function, "leaderboard_column")) or is_left_out(test.run):
        return None
    is_valid = isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value))
    problem = " ".join([*check_lines(test.check), test.check.staff_note]).strip()
    problem = "" if is_valid and test.check.outcome is Outcome.PASSED else problem or f"Its value is {value!r}."
    return LeaderboardEntry(
        column, value if is_valid else None, decorators.read(function, "leaderboard_sort_order"), problem
    )


def _loading_notes(run: CheckRun, grading: Grading) -> Iterator[Note]:
    """Not for a statement that ended when it was given more time, nor for starter code that fails for everybody
    or is waiting for a TODO."""
    loading, submission = grading.loading, grading.submission
    for key, abandoned in run.abandoned.items():
        has_ended = abandoned.reason == "slow" and key in loading.started and key not in loading.slow
        location = submission.locate(*key[:2])
        is_ours = location and code_digest(location) in grading.suite.recording.abandoned
        if location and submission.todos and abandoned.reason == "raised":
            is_ours = is_ours or location.code.encode() in submission.starter.get(key[0], b"")
        if not (has_ended or is_ours or abandoned.reason == "optional"):
            yield Note(explain_abandoned(abandoned), location)


def code_digest(location: Location) -> str:
    return checksum({"": location.code.encode()})[:12]


def _notes(tests: list[Finished], grading: Grading) -> list[Note]:
    found: dict[Note, Note] = {}
    for test in sorted(tests, key=lambda test: EARLIEST_FIRST.index(test.check.visibility)):
        notes = [*_loading_notes(test.run, grading), *test.run.notes]
        for note in notes if test.check.visibility == "visible" or is_reported(test) else ():
            found.setdefault(note, replace(note, visibility=test.check.visibility))
    return list(found.values())[:_MAX_NOTES]


def in_report_order(tests: Iterable[Finished], config: Config) -> list[Finished]:
    order = {question.name: index for index, question in enumerate(config.questions)}
    return sorted(
        tests, key=lambda test: (order[test.check.question], not test.check.public, test.run.test.item.location[:2])
    )


def summarise(grading: Grading, tests: list[Finished], errors: list[str]) -> Result:
    config, submission = grading.suite.config, grading.submission
    reported = in_report_order(filter(is_reported, tests), config)
    checks = {test.run: test.check for test in reported}
    deductions, notes = list(submission.deductions), list(submission.notes)
    for breach in (broken := breaches(config, tests)):
        rule, run, check = breach.rule, breach.seen_in.run, breach.seen_in.check
        cost = penalty(rule.name, rule.penalty, breach.reason, breach.question, breach.location)
        if not isinstance(cost, Deduction):
            notes.append(replace(cost, visibility=check.visibility))
        elif breach.question in (None, *(test.check.question for test in reported)):
            deductions.append(replace(cost, visibility=check.visibility))
            if run in checks and checks[run].outcome is Outcome.PASSED and not rule.require:
                checks[run] = replace(check, outcome=Outcome.RULE_BROKEN, problem=cost.reason, location=cost.location)
    is_repeated = grading.loading.has_full_time or grading.hides_changes  # then one test's failure has affected others
    return Result(
        assignment=config.title,
        data=grading.suite.recording.data_label,
        parts=config.rubric,
        checks=list(checks.values()),
        deductions=deductions,
        notes=notes + _notes(tests, grading),
        todos=list(submission.todos),
        leaderboard=list(filter(None, map(_entry, tests))),
        error="\n".join(errors),
        keepable=[] if broken or errors or is_repeated else sorted(worth_keeping(tests, config)),
    )
