"""A batch's output folder, and the class as the download and the sheets in that folder describe it."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from mlgrade.batch import lms
from mlgrade.batch.lms.base import Download, Sheet
from mlgrade.batch.manual import blank_sheet, read_marks
from mlgrade.batch.publish import GRADES, MANUAL, Class
from mlgrade.batch.roster import enrol
from mlgrade.course.config import Config
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically

RESULTS = "results"
_OWNER, _SHEET = f"{RESULTS}/assignment.txt", f"{RESULTS}/lms-sheet.csv"


@contextmanager
def claimed(out: Path, assignment: str) -> Iterator[None]:
    """One assignment and one run at a time, so that neither overwrites another's grades."""
    owner = out / _OWNER
    if owner.exists() and owner.read_text("utf-8") != assignment:
        raise UsageError(f"{out} holds the grades of {owner.read_text('utf-8')}. Choose another folder.")
    if not owner.exists() and (out / GRADES).exists() and not (out / MANUAL).exists():
        raise UsageError(f"{out} has a {GRADES} that mlgrade did not write. Choose another folder.")
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        (out / RESULTS).mkdir(exist_ok=True)
        with filelock.FileLock(out / RESULTS / ".lock", blocking=False):
            for leftover in [*out.glob(".partial-*"), *out.glob("*/.partial-*")]:
                shutil.rmtree(leftover, ignore_errors=True)
            if not owner.exists():
                write_atomically(owner, assignment.encode())
            yield
    except filelock.Timeout:
        raise UsageError(f"Another `mlgrade batch` is writing to {out}.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UsageError(
                "The disk is full. Finished results are safe: make room, then run the same command."
            ) from None
        raise


def load_sheet(given: Path | None, out: Path) -> Sheet | None:
    """The LMS's sheet is remembered, so that a later run without --sheet has the same class."""
    if given:
        sheet = lms.read_sheet(given)
        write_atomically(out / _SHEET, given.read_bytes())
        return sheet
    return lms.read_sheet(out / _SHEET) if (out / _SHEET).exists() else None


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def load_class(config: Config, download: Download, sheet: Sheet | None, out: Path) -> Class:
    if not download.students:
        raise UsageError(f"Found no submissions. The download has: {_some(download.skipped) or 'nothing'}.")
    students = enrol(download.students, sheet.students, sheet.lms == download.lms) if sheet else download.students
    if not any(student.hand_in and student.lms_id for student in students) and sheet:
        (out / _SHEET).unlink()
        raise UsageError("Nobody in the LMS's sheet is in the download. Is it the sheet of this assignment?")
    students = sorted(students, key=lambda student: (student.name.casefold(), student.id))
    if not (out / MANUAL).exists():
        write_atomically(out / MANUAL, blank_sheet(config, students))
    class_ = Class(config, students, read_marks(out / MANUAL, config, students), (sheet or download).lms, sheet)
    if download.skipped:
        class_.notices.append(f"Skipped, as nobody's submission: {_some(download.skipped)}.")
    unlisted = [student.id for student in students if student not in class_.marks]
    if unlisted and len(config.autograded) < len(config.questions):
        class_.notices.append(f"{MANUAL} is never rewritten, so add rows for: {_some(unlisted)}.")
    return class_
