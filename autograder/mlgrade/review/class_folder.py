"""A batch's folder as the page sees it. The files are the truth: whatever has changed there is read again."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from werkzeug.exceptions import NotFound

from mlgrade.authoring.stencil import derive_stencil
from mlgrade.batch.assess import Class
from mlgrade.batch.folder import RESULTS, SHEET, claimed, kept_sheet, load_class, owner_of
from mlgrade.batch.kept import INDEX, Kept
from mlgrade.batch.manual import MANUAL
from mlgrade.batch.marking import MarkFiles
from mlgrade.batch.publish import publish
from mlgrade.batch.roster import HandIn, Person
from mlgrade.batch.store import Store
from mlgrade.course.assignment import CONFIG, SUITES, Assignment
from mlgrade.errors import UsageError
from mlgrade.files import checksum
from mlgrade.result import Result
from mlgrade.review.pdf import PdfPages


@dataclass(frozen=True, eq=False)
class Entry:
    """A hand-in with all who share it, or a student without one. `handle` stands for it in addresses."""

    handle: str
    hand_in: HandIn | None
    students: list[Person]


@dataclass(frozen=True, eq=False)
class ClassState:
    """The class at one moment. `entries` are in an order that tells nothing of the names."""

    assignment: Assignment
    stencil: dict[str, bytes]
    class_: Class
    entries: dict[str, Entry]
    mark_files: MarkFiles

    def entry(self, handle: str) -> Entry:
        if handle not in self.entries:
            raise NotFound("That student is no longer in the class.")
        return self.entries[handle]

    def with_marks(self) -> Class:
        return replace(self.class_, marking=self.mark_files.read())


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        return (status := path.stat()).st_mtime_ns, status.st_size, status.st_ino
    return None


def _assignment(out: Path) -> Assignment:
    if not (name := owner_of(out)):
        raise UsageError(f"{out} is not the --out folder of `mlgrade batch`.")
    if not (kept := Kept.read(out)).students:
        raise UsageError(
            f"{out} has no copy of the hand-ins yet. Run `mlgrade batch {name} DOWNLOAD --out {out}` once more; "
            f"{MANUAL} stays as it is."
        )
    course = out.resolve() / kept.course
    return Assignment.find(name, course if (course / SUITES / name / CONFIG).exists() else None)


class ClassFolder:
    def __init__(self, out: Path) -> None:
        self.out, self.pdf_pages = out, PdfPages()
        self._found, self._store, self._lock = _assignment(out), Store(out / RESULTS), threading.Lock()
        self._results: dict[str, tuple[object, Result]] = {}
        self._state = lru_cache(maxsize=1)(self._load)
        self.title = self.state().assignment.config.title

    def close(self) -> None:
        self.pdf_pages.close()

    def _load(self, _stamps: object) -> ClassState:
        assignment = Assignment.find(self._found.name, self._found.course)
        if not (kept := Kept.read(self.out)).students:
            raise UsageError(f"{self.out / INDEX} is gone. Run `mlgrade batch` again.")
        class_ = load_class(assignment.config, kept, kept_sheet(self.out), self.out)
        entries = [Entry(checksum({group[0].id: b""})[:12], hand_in, group) for hand_in, group in class_.groups]
        by_handle = {entry.handle: entry for entry in sorted(entries, key=lambda entry: entry.handle)}
        mark_files = MarkFiles(self.out, class_.students)
        return ClassState(assignment, derive_stencil(assignment)[0], class_, by_handle, mark_files)

    def state(self) -> ClassState:
        with self._lock:
            files = [self._found.suite / CONFIG, *(self.out / name for name in (INDEX, MANUAL, SHEET))]
            return self._state(tuple(map(_stamp, files)))

    def result_of(self, hand_in: HandIn) -> Result:
        """Without its pictures, so that a whole class fits in memory."""
        stamp = _stamp(self._store.path_of(hand_in.result))
        if (known := self._results.get(hand_in.result)) and known[0] == stamp:
            return known[1]
        result = self.whole_result_of(hand_in)
        for check in result.checks:
            check.exhibits = []
        self._results[hand_in.result] = stamp, result
        return result

    def whole_result_of(self, hand_in: HandIn) -> Result:
        return self._store.result_of(hand_in)

    def write_files(self) -> None:
        with claimed(self.out, self._found.name):
            class_ = self.state().with_marks()
            wanted = {part for part in class_.config.rubric if not part.manual}
            for parts in (self.result_of(hand_in).parts for hand_in, _ in class_.groups if hand_in):
                if parts and {part for part in parts if not part.manual} != wanted:
                    raise UsageError("The autograded questions have changed since grading. Run `mlgrade batch` again.")
            publish(class_, self.whole_result_of, self.out)
