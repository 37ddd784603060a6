"""The starter files of each release, which the course's repository keeps beside the suite."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from mlgrade.course.assignment import RELEASES, Assignment
from mlgrade.errors import UsageError
from mlgrade.files import checksum, write_atomically

EDITION_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$"
_INDEX = "index.json"


class Edition(msgspec.Struct, frozen=True):
    """Starter files that students may have: a packaged release, whose name is its number, or one registered by hand."""

    name: str
    starter: dict[str, bytes]

    @property
    def is_packaged(self) -> bool:
        return self.name.isdigit()

    def __str__(self) -> str:
        return f"release {self.name}" if self.is_packaged else f"the starter code `{self.name}`"


@dataclass(frozen=True)
class History:
    """`release` names what is being graded against. `earlier` has only files that differ from its starter's.

    In a student's folder they are sealed; see `mlgrade.intake.sealed`.
    """

    release: str = ""
    earlier: tuple[Edition, ...] = ()
    is_sealed: bool = False
    is_on_record: bool = True  # otherwise students had their starter code from elsewhere, and it may differ

    @property
    def checksum(self) -> str:
        files = {f"{one.name}/{name}": content for one in self.earlier for name, content in one.starter.items()}
        return checksum({self.release: bytes(not self.is_on_record), **files})


class _Entry(msgspec.Struct):
    """`files` says for each file which edition's folder holds it, so that an unchanged one is kept once."""

    name: Annotated[str, msgspec.Meta(pattern=EDITION_NAME)]
    files: dict[str, str]
    zip_checksum: str = ""


class _Index(msgspec.Struct):
    format: Literal[1] = 1
    editions: list[_Entry] = []


class Releases:
    def __init__(self, assignment: Assignment) -> None:
        self.folder, self._stencil = assignment.suite / RELEASES, assignment.stencil
        index = self.folder / _INDEX
        try:
            text = index.read_text("utf-8-sig") if self.folder.exists() and any(self.folder.glob("[!.]*")) else "{}"
            self._index = msgspec.json.decode(text, type=_Index)
            self.editions = [self._read(entry) for entry in self._index.editions]
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot read the earlier releases that {index} lists: {error}. "
                "Restore that folder from version control, since work built on them could lose points."
            ) from None

    def _read(self, entry: _Entry) -> Edition:
        return Edition(entry.name, {name: (self.folder / at / name).read_bytes() for name, at in entry.files.items()})

    @property
    def latest(self) -> int:
        return max((int(one.name) for one in self.editions if one.is_packaged), default=0)

    def number_for(self, zip_checksum: str) -> int:
        """The latest release, unless students would now get something else."""
        latest = (entry for entry in self._index.editions if entry.name == str(self.latest))
        return self.latest + (not any(entry.zip_checksum == zip_checksum for entry in latest))

    def add(self, edition: Edition, zip_checksum: str = "") -> None:
        homes = {}
        for name, content in edition.starter.items():
            same = (one.name for one in self.editions if one.starter.get(name) == content)
            homes[name] = next(same, edition.name)
        if not (self.folder / _INDEX).exists():
            self._save()
        for name in (name for name, home in homes.items() if home == edition.name):
            write_atomically(self.folder / edition.name / name, edition.starter[name])
        self._index.editions.append(_Entry(edition.name, homes, zip_checksum))
        self.editions.append(edition)
        self._save()

    def _save(self) -> None:
        write_atomically(self.folder / _INDEX, msgspec.json.format(msgspec.json.encode(self._index)) + b"\n")

    def history(self, stencil: dict[str, bytes]) -> History:
        seen, earlier = {(name, _plain(content)) for name, content in stencil.items()}, []
        for edition in reversed(self.editions):
            files = {name: (name, _plain(content)) for name, content in edition.starter.items() if name in stencil}
            if differing := {name: edition.starter[name] for name, key in files.items() if key not in seen}:
                earlier.append(Edition(edition.name, differing))
                seen |= set(files.values())
        latest = next((one.starter for one in self.editions if one.name == str(self.latest)), {})
        is_packaged = latest.keys() == stencil.keys() and all(_plain(latest[n]) == _plain(stencil[n]) for n in latest)
        release = str(self.latest) if is_packaged else f"{self.latest + 1} (not yet packaged)"
        is_on_record = bool(self.editions) or self._stencil.is_dir()
        return History(release if self.latest else "", tuple(earlier), is_on_record=is_on_record)


def _plain(content: bytes) -> bytes:
    """Git may change line ends."""
    return content.replace(b"\r\n", b"\n")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What a student zip says of itself. `files` has a digest of each other file, and `earlier` is sealed."""

    format: Literal[1] = 1
    assignment: str
    release: int
    starter: list[str]
    files: dict[str, str]
    earlier: list[Edition]

    @classmethod
    def decode(cls, content: bytes, source: Path) -> "Manifest":
        try:
            return msgspec.json.decode(content, type=cls)
        except ValueError as error:
            raise UsageError(f"{source} is damaged, or needs a newer mlgrade: {error}") from None

    @property
    def history(self) -> History:
        return History(str(self.release), tuple(self.earlier), is_sealed=True)


MANIFEST = "release.json"


def digest(content: bytes) -> str:
    return checksum({"": _plain(content)})[:16]
