"""The hand-ins that a batch's folder keeps, so that a later download adds to the class and the page can show them."""

import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from mlgrade.batch.download import Work
from mlgrade.batch.roster import HandIn, Person, file_stem
from mlgrade.errors import UsageError
from mlgrade.files import checksum, write_atomically
from mlgrade.intake.members import Refusal

HAND_INS, INDEX = "hand-ins", "class.json"
_EMPTY = Work({}, []).checksum()


class _HandIn(Struct):
    submitted: datetime | None
    marked_late: bool
    remarks: list[str]
    checksum: str
    file: str
    problem: str
    download: str
    replaced: list[str]
    result: str


class _Person(Struct):
    id: str
    name: str
    aliases: list[str]
    group: str
    lms_id: str
    source: str
    hand_in: int


class _Index(Struct):
    course: str
    hand_ins: list[_HandIn]
    students: list[_Person]
    format: Literal[1] = 1


@dataclass
class Kept:
    """`students` are as the downloads name them, the latest download's last. `course` is relative to the folder."""

    students: list[Person] = field(default_factory=list)
    course: str = ""

    @classmethod
    def read(cls, out: Path) -> "Kept":
        try:
            index = msgspec.json.decode((out / INDEX).read_bytes(), type=_Index)
        except FileNotFoundError:
            return cls()
        except ValueError as error:
            advice = "If it is from a later mlgrade, use that. Otherwise delete it, and grade the whole download again."
            raise UsageError(f"{out / INDEX} cannot be read: {error}. {advice}") from None
        hand_ins = [HandIn(**msgspec.structs.asdict(one)) for one in index.hand_ins]
        fields: Iterator[dict[str, Any]] = (
            msgspec.structs.asdict(one) | {"hand_in": hand_ins[one.hand_in]} for one in index.students
        )
        return cls([Person(**one) for one in fields], index.course)

    def save(self, out: Path, course: Path) -> None:
        hand_ins = {one: index for index, one in enumerate({student.hand_in: None for student in self.students})}
        index = _Index(
            os.path.relpath(course, out.resolve()),
            [msgspec.convert(one, _HandIn, from_attributes=True) for one in hand_ins],
            [msgspec.convert(vars(one) | {"hand_in": hand_ins[one.hand_in]}, _Person) for one in self.students],
        )
        content = msgspec.json.format(msgspec.json.encode(index), indent=1)
        if not ((out / INDEX).exists() and (out / INDEX).read_bytes() == content):
            write_atomically(out / INDEX, content)


def keep(students: list[Person], download: Path, out: Path) -> None:
    """Copies each hand-in into the folder, one at a time."""
    for student in students:
        if not (hand_in := student.hand_in) or hand_in.checksum:
            continue
        hand_in.download = str(download.resolve()).encode(errors="replace").decode()
        try:
            work = Work.read(hand_in.files)
        except Refusal as refusal:  # the download is the staff's, so this is no zero
            hand_in.problem = f"This hand-in could not be taken from the download. {refusal}"
            hand_in.checksum = checksum({hand_in.problem: b""})
            continue
        hand_in.checksum = work.checksum()
        hand_in.file = f"{HAND_INS}/{file_stem(student.id)}-{hand_in.checksum[:12]}.zip"
        if not zipfile.is_zipfile(out / hand_in.file):
            write_atomically(out / hand_in.file, work.to_zip())


def work_of(hand_in: HandIn, out: Path) -> Work:
    """Raises Refusal, with words for the staff."""
    if hand_in.problem:
        raise Refusal(hand_in.problem)
    if (work := Work.from_zip(out / hand_in.file)).checksum() != hand_in.checksum:
        raise Refusal(f"{hand_in.file} has been changed. Delete it, and grade the download again.")
    return work


def _successor(old: HandIn, new: HandIn, was_refused: Callable[[HandIn], bool]) -> HandIn:
    """Running a first download again must not undo a later one, unless that had none of the assignment's files."""
    if old.checksum == new.checksum:
        new.replaced = old.replaced
    elif new.checksum == _EMPTY:
        return old
    elif new.checksum in old.replaced and new.download != old.download and not was_refused(old):
        remark = f"Graded their later hand-in, from {Path(old.download).name}. To go back, delete {old.file}."
        old.remarks += [remark] * (remark not in old.remarks)
        return old
    else:
        new.replaced = [*old.replaced, old.checksum]
    return new


def add_download(kept: Kept, students: list[Person], out: Path, was_refused: Callable[[HandIn], bool]) -> list[Person]:
    """Whoever is not in this download keeps their earlier hand-in; they are returned."""
    read_as = {one.hand_in.download: one.source for one in students if one.hand_in}
    earlier = {
        one.id: one
        for one in kept.students
        if one.hand_in
        and (out / one.hand_in.file).exists()
        and read_as.get(one.hand_in.download, one.source) == one.source
    }
    for student in students:
        if (before := earlier.pop(student.id, None)) and before.hand_in and student.hand_in:
            student.hand_in = _successor(before.hand_in, student.hand_in, was_refused)
            if before.source != student.source:  # such as work that came by email, in a folder named with their id
                student.name, student.lms_id, student.source = before.name, before.lms_id, before.source
    kept.students = [*earlier.values(), *students]
    return list(earlier.values())
