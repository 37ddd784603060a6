"""Listing the files of an upload. Nothing is unpacked to disk, and only files that matter are read."""

import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath

from mlgrade.intake.members import (
    FOLDER,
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
MAX_ARCHIVE_DEPTH = 3
MAX_FOLDER_DEPTH = 40
ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz")


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVES)


class Upload(ExitStack):
    """The members of a folder, archive or single file; they can be read until this is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._entries = self._bytes = self._inner_bytes = 0

    def members(self, path: Path) -> list[Member]:
        with readable(path.name):
            found = self._admit(walk_work(path) if path.is_dir() else [file_member(path, path.name, path.stat())])
        return self._expand(sorted(found, key=lambda member: member.path.parts), depth=0)

    def _admit(self, members: Iterable[Member]) -> list[Member]:
        admitted = []
        for member in members:
            path = member.path
            self._entries += 1
            self._bytes += 0 if member.on_disk else member.size
            if self._entries > MAX_ENTRIES:
                raise Refusal(f"The upload has more than {MAX_ENTRIES:,} files. Hand in only your own work.")
            if self._bytes > MAX_UNPACKED_BYTES:
                raise Refusal(f"The upload unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB. Leave out the data.")
            if path.is_absolute() or ".." in path.parts or PureWindowsPath(*path.parts[:1]).drive:
                raise Refusal(f"The upload has an entry outside its own folder: {str(path)[:200]}")
            if len(path.parts) > MAX_FOLDER_DEPTH:
                raise Refusal(f"The upload has folders nested more than {MAX_FOLDER_DEPTH} deep.")
            admitted.append(member)
        return admitted

    def _expand(self, members: list[Member], depth: int) -> list[Member]:
        expanded = []
        for member in members:
            if member.is_link or not is_archive(member.path.name):
                expanded.append(member)
                continue
            if depth == MAX_ARCHIVE_DEPTH:
                raise Refusal(f"{member.path} is packed more than {MAX_ARCHIVE_DEPTH} archives deep.")
            with readable(member.path):
                inside = without_clutter(self._admit(self._unpack(member, depth)))
            expanded += self._expand([replace(one, path=member.path / one.path) for one in inside], depth + 1)
        return expanded

    def _unpack(self, archive: Member, depth: int) -> Iterator[Member]:
        if depth:
            self._inner_bytes += archive.size
            if self._inner_bytes > MAX_INNER_ARCHIVE_BYTES:
                raise Refusal(f"The archives inside the upload exceed {MAX_INNER_ARCHIVE_BYTES >> 20} MB.")
        opened = BytesIO(archive.read(MAX_INNER_ARCHIVE_BYTES)) if depth else archive.open()
        file = self.enter_context(opened or BytesIO())
        if archive.path.suffix.lower() == ".zip":
            yield from unzip(self.enter_context(zipfile.ZipFile(file)))
        else:
            tarred = self.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
            for entry in tarred:
                path = as_path(f"{entry.name}/{FOLDER}" if entry.isdir() else entry.name)
                yield Member(path, entry.size, partial(tarred.extractfile, entry), not entry.isfile())
