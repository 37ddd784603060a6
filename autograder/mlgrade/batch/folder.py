"""A batch's output folder, and the class as the download and the sheets in that folder describe it."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from mlgrade.batch import lms
from mlgrade.batch.assess import Class
from mlgrade.batch.changes import LEDGER, Ledger
from mlgrade.batch.download import open_download
from mlgrade.batch.grades import GRADES
from mlgrade.batch.kept import HAND_INS, INDEX, Kept, add_download, keep
from mlgrade.batch.lms.base import Download, Sheet
from mlgrade.batch.manual import MANUAL, blank_sheet, read_marks
from mlgrade.batch.marking import MARKS, marks_lock, read_marking
from mlgrade.batch.roster import Directory, HandIn, Person, enrol
from mlgrade.batch.store import Store
from mlgrade.course.config import Config
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically

RESULTS, OWNER, SHEET = "results", "assignment.txt", "lms-sheet.csv"


def owner_of(out: Path) -> str:
    """The assignment whose grades the folder holds. An older folder has this, and the sheet, in results/."""
    found = (path for path in (out / OWNER, out / RESULTS / OWNER) if path.exists())
    return next((path.read_text("utf-8-sig").strip() for path in found), "")


@contextmanager
def claimed(out: Path, assignment: str) -> Iterator[None]:
    """One assignment and one run at a time, so that neither overwrites another's grades."""
    if (owner := owner_of(out)) not in ("", assignment):
        raise UsageError(f"{out} holds the grades of {owner}. Choose another folder.")
    if not owner and (out / GRADES).exists() and not (out / MANUAL).exists():
        raise UsageError(f"{out} has a {GRADES} that mlgrade did not write. Choose another folder.")
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(out / ".lock", timeout=0):
            with marks_lock(out):
                for leftover in [*out.glob(".partial-*"), *out.glob("*/.partial-*")]:
                    shutil.rmtree(leftover, ignore_errors=True)
            if not (out / OWNER).exists():
                write_atomically(out / OWNER, assignment.encode())
            if (out / RESULTS / SHEET).exists():
                (out / RESULTS / SHEET).replace(out / SHEET)
            yield
    except filelock.Timeout:
        raise UsageError(f"Another `mlgrade batch` is writing to {out}.") from None
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UsageError(
                "The disk is full. Finished results are safe: make room, then run the same command."
            ) from None
        raise


def kept_sheet(out: Path) -> Sheet | None:
    return lms.read_sheet(out / SHEET) if (out / SHEET).exists() else None


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _students(downloaded: list[Person], sheet: Sheet | None) -> list[Person]:
    students = enrol(downloaded, sheet.students, sheet.lms) if sheet else downloaded
    return sorted(students, key=lambda student: (student.name.casefold(), student.id))


def load_class(config: Config, kept: Kept, sheet: Sheet | None, out: Path) -> Class:
    students = _students(kept.students, sheet)
    if not (out / MANUAL).exists():
        write_atomically(out / MANUAL, blank_sheet(config, students))
    marks, marking = read_marks(out / MANUAL, config, students), read_marking(out, students)
    class_ = Class(config, students, marks, marking, sheet.lms if sheet else kept.students[0].source, sheet)
    if strangers := sorted(marking.marks.keys() - {student.id for student in students}):
        class_.notices.append(f"{MARKS} has marks for some who are not in the class: {_some(strangers)}.")
    return class_


def _check_nobody_is_lost(class_: Class, out: Path) -> None:
    """A folder that has kept no hand-ins cannot add a download to them."""
    if (out / INDEX).exists() or not (out / GRADES).exists():
        return
    autograded = {question.name for question in class_.config.autograded}
    directory = Directory(
        [one for one in class_.students if class_.hand_in_of(one) or autograded & class_.marks_of(one).points.keys()]
    )
    graded = (id for id, old in Ledger.read(out).standings.items() if any(map(old.points.get, autograded)))
    if lost := [id for id in graded if not directory.find(id)]:
        raise UsageError(
            f"{out} has grades for {_some(lost)}, who are not in this download, and has not kept their hand-ins. "
            f"Grade the whole download into it once. To go on without them, delete {GRADES}"
            + (f" and {LEDGER}." if (out / LEDGER).exists() else ".")
        )


def _download_notices(class_: Class, download: Download, carried: list[Person], has_new_sheet: bool) -> Iterator[str]:
    if download.skipped:
        yield f"Skipped, as nobody's submission: {_some(download.skipped)}."
    if carried:
        yield (
            f"Not in this download, so their earlier hand-ins count: {_some([student.id for student in carried])}. "
            f"To drop one, delete it in {HAND_INS}/."
        )
    again = [one.id for one in class_.students if one.hand_in and one.hand_in.replaced and one.submitted]
    if again and class_.config.late and not has_new_sheet:
        yield f"Handed in again, while the times are from the remembered sheet: {_some(again)}. Give a new --sheet."
    unlisted = [student.id for student in class_.students if student not in class_.marks]
    if unlisted and len(class_.config.autograded) < len(class_.config.questions) and not class_.marking.marks:
        yield f"A batch never rewrites {MANUAL}, so add rows for: {_some(unlisted)}."


def take_download(
    config: Config, export: Path, system: str | None, sheet_file: Path | None, out: Path
) -> tuple[Class, Kept]:
    """The class with this download added. It is in the folder's index once `Kept` is saved."""
    sheet, kept, store = (
        lms.read_sheet(sheet_file) if sheet_file else kept_sheet(out),
        Kept.read(out),
        Store(out / RESULTS),
    )
    with open_download(export) as members:
        download = lms.read_download(members, config, system, sheet)
        if not download.students:
            raise UsageError(f"Found no submissions. The download has: {_some(download.skipped) or 'nothing'}.")
        keep(download.students, export, out)

    def was_refused(hand_in: HandIn) -> bool:
        return bool(hand_in.problem or ((result := store.load(hand_in.result)) and result.refusal))

    carried = add_download(kept, download.students, out, was_refused)
    if sheet and not any(student.hand_in and student.lms_id for student in _students(download.students, sheet)):
        raise UsageError("Nobody in the LMS's sheet is in the download. Is it the sheet of this assignment?")
    class_ = load_class(config, kept, sheet, out)
    _check_nobody_is_lost(class_, out)
    if sheet_file:  # so that a later run without --sheet has the same class
        write_atomically(out / SHEET, sheet_file.read_bytes())
    class_.notices += _download_notices(class_, download, carried, bool(sheet_file))
    return class_, kept
