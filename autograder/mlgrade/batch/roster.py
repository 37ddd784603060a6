"""Who is in the class, and whose work is whose."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime

from mlgrade.intake.members import Member


@dataclass(eq=False)
class HandIn:
    """The files of one student or group. `remarks` are for a person to look at."""

    files: list[Member] = field(default_factory=list)
    submitted: datetime | None = None
    marked_late: bool = False
    remarks: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Person:
    """`aliases` are their other ids, such as a login. `lms_id` is what the import file knows them by."""

    id: str
    name: str = ""
    hand_in: HandIn | None = None
    aliases: list[str] = field(default_factory=list)
    group: str = ""
    lms_id: str = ""
    submitted: datetime | None = None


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
        alike = self._loose.get(_loose(id), set())
        return self._exact.get(id) or (next(iter(alike)) if len(alike) == 1 else None)


def enrol(downloaded: list[Person], listed: list[Person], same_ids: bool) -> list[Person]:
    """Join the download to the LMS's sheet. Nobody in either is left out.

    Unless `same_ids` says that both come from one LMS, they are joined by login, student number or email.
    """
    groups = {plain(work.name) or work.id: work for work in downloaded}
    teams = {row: groups.get(row.group) or groups.get(plain(row.group)) for row in listed if row.group}
    of_teams = set(teams.values())  # a team's number may be some other student's as well
    directory = Directory([work for work in downloaded if work not in of_teams])
    students, claimed = [], set()
    for row in listed:
        team = teams.get(row)
        own = next(filter(None, map(directory.find, [row.id] if same_ids else row.aliases)), None)
        if work := team or (own if own not in claimed else None):
            claimed.add(work)
            id = row.id if team else work.id
            row = replace(row, id=id, hand_in=work.hand_in, aliases=[row.id, *row.aliases])
        students.append(row)
    taken = {student.id for student in students}
    for work in downloaded:
        if work not in claimed:
            students.append(replace(work, id=f"{work.id} (download)" if work.id in taken else work.id, lms_id=""))
    return students
