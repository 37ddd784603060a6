"""Grading an upload so that no change to the starter code costs its student anything."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msgspec import structs

from mlgrade.course.packages import imported_names
from mlgrade.course.suite import Suite
from mlgrade.intake.outdated import Reading, Updater
from mlgrade.intake.source import parse
from mlgrade.intake.submission import Submission
from mlgrade.intake.take_in import take_in
from mlgrade.result import Note, Result

_NOT_TRIED = (
    "This work differs from the current starter code, and could not also be graded with the course's changes, which "
    "may score higher. Run `mlgrade update` and hand it in again, or tell the course staff."
)


def updater_for(suite: Suite, reading: Reading = Reading.USUAL, restored: frozenset[str] = frozenset()) -> Updater:
    return Updater(suite.config, suite.recording.stencil, suite.history, reading, restored)


def read_upload(upload: Path, updater: Updater, name_is_known: bool = True) -> Submission:
    submission = take_in(upload, updater.config, updater.stencil, name_is_known, updater=updater)
    return replace(submission, notes=[*submission.notes, *map(Note, updater.notes)])


def _changed_given_modules(suite: Suite, submission: Submission) -> frozenset[str]:
    """Those that other files import. The student could as well have left them out of the upload."""
    changed = [name for name in submission.own if name.endswith(".py") and name in suite.config.files.given]
    trees = (parse(content) for name, content in submission.files.items() if changed and name.endswith(".py"))
    imported = {part for tree in filter(None, trees) for name in imported_names(tree) for part in name.split(".")}
    return frozenset(name for name in changed if PurePosixPath(name).stem in imported)


def _further_attempts(suite: Suite, first: Updater, submission: Submission) -> Iterator[Updater]:
    yield from (updater_for(suite, reading) for reading in Reading if reading in first.other_readings)
    if restored := _changed_given_modules(suite, submission):
        yield updater_for(suite, Reading.MERGED, restored)


def best_attempt(upload: Path, suite: Suite, name_is_known: bool, judge: Callable[[Submission], Result]) -> Result:
    """A change may mend the student's work or break it, so each reading is tried until one is perfect.

    Raises Refusal.
    """
    submission = read_upload(upload, first := updater_for(suite), name_is_known)
    best = judge(submission)
    for updater in _further_attempts(suite, first, submission):
        if best.is_perfect:
            break
        other = judge(read_upload(upload, updater, name_is_known))
        if other.score > best.score:
            best = structs.replace(other, keepable=[])  # a regrade starts with the first reading
        elif other.status.is_provisional and not best.status.is_provisional:
            best.notes.append(Note(_NOT_TRIED, doubt="look"))
            break
    best.release = suite.history.release
    return best
