"""Who is in the class, and whose work is whose."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from mlgrade.intake.members import Member


@dataclass(eq=False)
class HandIn:
    """The files of one student or group. `remarks` are for a person to look at.

    `files` are there only while the download is open. The fields after `remarks` are set as the folder keeps it.
    """

    files: list[Member] = field(default_factory=list)
    submitted: datetime | None = None
    marked_late: bool = False
    remarks: list[str] = field(default_factory=list)
    checksum: str = ""
    file: str = ""
    problem: str = ""  # why there is no file
    download: str = ""
    replaced: list[str] = field(default_factory=list)  # the checksums of their earlier hand-ins
    result: str = ""  # its key in the store


@dataclass(eq=False)
class Person:
    """`aliases` are their other ids, such as a login. `lms_id` is what the import file knows them by.

    `source` is the LMS of their download. The fields after it come from the LMS's sheet.
    """

    id: str
    name: str = ""
    hand_in: HandIn | None = None
    aliases: list[str] = field(default_factory=list)
    group: str = ""
    lms_id: str = ""
    source: str = ""
    submitted: datetime | None = None
    due: datetime | None = None
    unread: dict[str, str] = field(default_factory=dict)  # why "submitted" or "due" is not known
    is_draft: bool = False


def file_stem(id: str) -> str:
    return re.sub(r"[^\w@.-]", "_", id).strip(".")[:60]


def plain(text: str) -> str:
    """What is left of a name after any LMS or spreadsheet has been at it."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)).casefold()


def _loose(id: str) -> str:
    return unicodedata.normalize("NFKC", id).strip().casefold().lstrip("0")  # spreadsheets drop leading zeros


class Directory:
    """Finds a student by id, or else by anything that can only mean them."""

    def __init__(self, students: list[Person]) -> None:
        self._exact = {student.id: student for student in students}
        self._loose: dict[str, set[Person]] = defaultdict(set)
        for student in students:
            for id in filter(None, map(_loose, [student.id, *student.aliases])):
                self._loose[id].add(student)

    def find(self, id: str) -> Person | None:
        if id in self._exact:
            return self._exact[id]
        alike = self._loose.get(_loose(id), set())
        return next(iter(alike)) if len(alike) == 1 else None


def enrol(downloaded: list[Person], listed: list[Person], lms: str) -> list[Person]:
    """Join the downloads to the sheet of this LMS. Nobody in either is left out.

    Work from another LMS is joined by login, student number or email. Of two hand-ins, the later download's counts.
    """
    groups = {plain(work.name) or work.id: work for work in downloaded}
    teams = {row: groups.get(row.group) or groups.get(plain(row.group)) for row in listed if row.group}
    of_teams = set(teams.values())  # a team's number may be some other student's as well
    by_id = Directory([work for work in downloaded if work not in of_teams and work.source == lms])
    by_alias = Directory([work for work in downloaded if work not in of_teams and work.source != lms])
    position = {work: index for index, work in enumerate(downloaded)}
    students, claimed = [], set[Person]()
    for row in listed:
        team = teams.get(row)
        found = by_id.find(row.id), next(filter(None, map(by_alias.find, row.aliases)), None)
        own = sorted((work for work in found if work and work not in claimed), key=position.__getitem__)
        if works := [team] if team else own:
            claimed.update(works)
            id = row.id if team or len(works) > 1 else works[0].id
            row = replace(row, id=id, hand_in=works[-1].hand_in, aliases=[row.id, *row.aliases])
        students.append(row)
    taken = {student.id for student in students}
    for work in downloaded:
        if work not in claimed:
            students.append(replace(work, id=f"{work.id} (download)" if work.id in taken else work.id, lms_id=""))
    return students
