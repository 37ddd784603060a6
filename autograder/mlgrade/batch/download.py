"""The files of a class's download, zipped or not, and of one hand-in within it."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from msgspec import Struct

from mlgrade.errors import UsageError
from mlgrade.files import checksum, write_tree, zip_bytes
from mlgrade.intake.members import ORDER, Member, Refusal, is_clutter, readable, unzip, walk, without_clutter
from mlgrade.intake.upload import MAX_UNPACKED_BYTES

_LINKS = ".links.json"


def _tidy(members: Iterator[Member]) -> list[Member]:
    rooted = (replace(member, path=member.path.relative_to(member.path.anchor)) for member in members)
    kept = (member for member in rooted if member.path.parts and not is_clutter(member.path.parts[0]))
    return sorted(kept, key=lambda member: member.path.parts)


@contextmanager
def open_download(path: Path) -> Iterator[list[Member]]:
    if path.is_dir():
        yield _tidy(walk(path))
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield _tidy(unzip(archive))
    elif path.exists():
        raise UsageError(f"{path} is neither a folder nor a whole zip file. If it was cut short, download it again.")
    else:
        raise UsageError(f"{path} does not exist.")


def by_top_name(members: list[Member]) -> dict[str, list[Member]]:
    """What is in each top-level folder, with paths from there on. A top-level file holds itself."""
    tops: dict[str, list[Member]] = {}
    for member in members:
        top, *rest = member.path.parts
        if not is_clutter(top):
            tops.setdefault(top, []).append(replace(member, path=PurePosixPath(*rest)) if rest else member)
    return tops


class Work(Struct, frozen=True):
    """One hand-in as plain data, which any machine can grade."""

    files: dict[str, bytes]
    links: list[str]

    @classmethod
    def read(cls, members: list[Member]) -> "Work":
        members = without_clutter(members)
        if sum(member.size for member in members) > MAX_UNPACKED_BYTES:
            raise Refusal(f"It is larger than {MAX_UNPACKED_BYTES >> 30} GB.")
        files = {str(member.path): member.read(MAX_UNPACKED_BYTES) for member in members if not member.is_link}
        if len(members) > 1 and (order := {str(member.path): member.order for member in members if member.order}):
            files[ORDER] = json.dumps(order).encode()
        return cls(files, [str(member.path) for member in members if member.is_link])

    @classmethod
    def from_zip(cls, path: Path) -> "Work":
        with readable(path), zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
            links = json.loads(files.pop(_LINKS, b"[]"))
        return cls(files, links)

    def to_zip(self) -> bytes:
        return zip_bytes(self.files | ({_LINKS: json.dumps(self.links).encode()} if self.links else {}))

    def checksum(self) -> str:
        return checksum(self.files | {f"/link/{name}": b"" for name in self.links})

    def write(self, folder: Path) -> None:
        """No name can lead outside the folder: `..` counts as clutter, and a link leads only to itself."""
        write_tree(folder, self.files)
        for link in (folder / name for name in self.links):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(link.name)
