"""Listing the files of an upload. Nothing is unpacked to disk, and only files that matter are read."""

import contextlib
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath

import msgspec

from mlgrade.intake.members import (
    FOLDER,
    MAX_FOLDER_DEPTH,
    ORDER,
    Member,
    Refusal,
    as_path,
    file_member,
    readable,
    unzip,
    walk_work,
    without_clutter,
)

MAX_ENTRIES = 200_000
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_INNER_ARCHIVE_BYTES = 200 * 2**20
MAX_ARCHIVES = 100
MAX_ARCHIVE_DEPTH = 3
ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".rar", ".7z")
_UNSUPPORTED = {b"Rar!\x1a\x07": "RAR", b"7z\xbc\xaf\x27\x1c": "7-Zip", b"\x28\xb5\x2f\xfd": "Zstandard"}
_ZIP, _COMPRESSED = b"PK\x03\x04", (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def is_archive(name: str) -> bool:
    """Whether it is named like one. Its content says what it is."""
    return name.lower().endswith(ARCHIVES)


def holds_an_archive(member: Member) -> bool:
    with contextlib.suppress(Refusal):
        head = member.head(262)
        return head.startswith((_ZIP, *_COMPRESSED, *_UNSUPPORTED)) or head[257:] == b"ustar"
    return False


class Upload(ExitStack):
    """The members of a folder, archive or single file; they can be read until this is closed.

    An archive is a member, and so is each file in it. `problems` says why a member was not looked into, or left out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.problems: dict[Member, str] = {}
        self._entries = self._bytes = self._inner_bytes = 0
        self._tried: set[Member] = set()

    def members(self, source: Path | list[Member]) -> list[Member]:
        if isinstance(source, Path):
            with readable(source.name):
                found = self._admit(_on_disk(source))
        else:
            found = self._admit([*without_clutter(source), *(one for one in source if str(one.path) == ORDER)])
        return self._expand(_in_order(found), lambda member: is_archive(member.path.name))

    def with_unnamed_archives(self, members: list[Member]) -> list[Member]:
        """A last resort, since a checkpoint or a Word file is a zip too."""
        return self._expand(members, holds_an_archive)

    def _admit(self, members: Iterable[Member]) -> list[Member]:
        admitted = []
        for member in members:
            path = member.path
            self._entries += 1
            if self._entries > MAX_ENTRIES:
                raise Refusal(f"The upload has more than {MAX_ENTRIES:,} files. Hand in only your own work.")
            if path.is_absolute() or ".." in path.parts or PureWindowsPath(*path.parts[:1]).drive:
                self.problems[member] = f"The upload has an entry outside its own folder: {str(path)[:200]}"
            elif len(path.parts) > MAX_FOLDER_DEPTH:
                self.problems[member] = f"The upload has folders nested more than {MAX_FOLDER_DEPTH} deep."
            else:
                admitted.append(member)
        return admitted

    def _expand(self, members: list[Member], is_wanted: Callable[[Member], bool]) -> list[Member]:
        """The smallest first, so that a data set cannot use up the limits before the work is found."""
        expanded = list(members)
        while members:
            archives = [one for one in members if not one.is_link and one not in self._tried and is_wanted(one)]
            members = []
            for archive in sorted(archives, key=lambda archive: archive.size):
                self._tried.add(archive)
                try:
                    with readable(archive.path):
                        inside = without_clutter(self._admit(self._unpack(archive)))
                except Refusal as refusal:
                    self.problems[archive] = str(refusal)
                    continue
                where = (*archive.archives, archive.path.name)
                members += [
                    replace(one, path=archive.path / one.path, archives=where, order=archive.order) for one in inside
                ]
            expanded += members
        return expanded

    def _unpack(self, archive: Member) -> Iterator[Member]:
        if len(archive.archives) == MAX_ARCHIVE_DEPTH:
            raise Refusal(f"{archive.path} is packed more than {MAX_ARCHIVE_DEPTH} archives deep.")
        if len(self._tried) > MAX_ARCHIVES:
            raise Refusal(f"The upload has more than {MAX_ARCHIVES} archives.")
        head = archive.head(8)
        for start, kind in _UNSUPPORTED.items():
            if head.startswith(start):
                raise Refusal(f"{archive.path} is a {kind} archive, which cannot be opened here. Hand in a zip.")
        if archive.archives:
            self._inner_bytes += archive.size
            if self._inner_bytes > MAX_INNER_ARCHIVE_BYTES:
                raise Refusal(f"The archives inside the upload exceed {MAX_INNER_ARCHIVE_BYTES >> 20} MB.")
        opened = BytesIO(archive.read(MAX_INNER_ARCHIVE_BYTES)) if archive.archives else archive.open()
        file = self.enter_context(opened or BytesIO())
        if head.startswith(_ZIP) or not tarfile.is_tarfile(file):
            yield from unzip(self.enter_context(zipfile.ZipFile(file)))
            return
        file.seek(0)
        tarred = self.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
        for entry in tarred:
            self._bytes += entry.size  # unlike a zip, it must be unpacked to be listed
            if self._bytes > MAX_UNPACKED_BYTES:
                raise Refusal(f"{archive.path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB. Leave out the data.")
            path = as_path(f"{entry.name}/{FOLDER}" if entry.isdir() else entry.name)
            yield Member(path, entry.size, partial(tarred.extractfile, entry), not entry.isfile())


def _on_disk(path: Path) -> Iterator[Member]:
    if not path.is_dir():
        yield file_member(path, path.name, path.stat())
        return
    yield from walk_work(path)
    if (path / ORDER).exists():
        yield file_member(path / ORDER, ORDER, (path / ORDER).lstat())


def _in_order(members: list[Member]) -> list[Member]:
    """Sorted by path, and with the order of upload where the LMS gave it."""
    order: dict[str, int] = {}
    for listing in (member for member in members if str(member.path) == ORDER):
        with contextlib.suppress(Refusal, ValueError):
            order = msgspec.json.decode(listing.read(), type=dict[str, int])
    ranked = (replace(one, order=order.get(str(one.path), 0)) for one in members if str(one.path) != ORDER)
    return sorted(ranked, key=lambda member: member.path.parts)
