"""Listing the files of an upload. Nothing is unpacked to disk, and only files that matter are read."""

import lzma
import os
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from mlgrade.course.assignment import CONFIG

MAX_ENTRIES = 200_000
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_INNER_ARCHIVE_BYTES = 200 * 2**20
MAX_ARCHIVE_DEPTH = 3
MAX_FOLDER_DEPTH = 40
MAX_FILE_BYTES = {".ipynb": 200 * 2**20, ".pdf": 100 * 2**20}
MAX_SOURCE_BYTES = 2**20
ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz")
_CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules"}
# A folder that holds one of these is an environment, or the checks that came with the stencil.
CLUTTER_SIGNS = {"pyvenv.cfg", "conda-meta", CONFIG}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, tarfile.TarError)


class Refusal(Exception):
    """The upload cannot be graded; the message tells the student why."""


@dataclass(frozen=True)
class Member:
    """A file of the upload. An archive inside it counts as a folder in `path`."""

    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes] | None]
    is_link: bool = False

    def read(self, limit: int | None = None) -> bytes:
        limit = limit or MAX_FILE_BYTES.get(self.path.suffix.lower(), MAX_SOURCE_BYTES)
        if self.is_link:
            raise Refusal(f"{self.path} is a link or a special file. Hand in the file itself.")
        if self.size > limit:
            raise Refusal(f"{self.path} is larger than the limit of {limit >> 20} MB for such a file.")
        with _readable(self.path), self.open() or BytesIO() as file:
            return file.read(self.size)


@contextmanager
def _readable(path: object) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zlib.error, lzma.LZMAError) as error:
        raise Refusal(f"{path} cannot be read: it is damaged, incomplete or password-protected.") from error


def _open(path: Path | str) -> IO[bytes]:
    return open(path, "rb")


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVES)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


class Upload(ExitStack):
    """The members of a folder, archive or single file; they can be read until this is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._entries = self._bytes = self._inner_bytes = 0

    def members(self, path: Path) -> list[Member]:
        if path.is_dir():
            return self._expand(list(self._walk(path, PurePosixPath())), depth=0)
        member = Member(_clean(path.name), path.stat().st_size, partial(_open, path))
        return self._expand([member], depth=0)

    def _count(self, unpacked_bytes: int = 0) -> None:
        self._entries += 1
        self._bytes += unpacked_bytes
        if self._entries > MAX_ENTRIES:
            raise Refusal(f"The upload has more than {MAX_ENTRIES:,} files. Hand in only your own work.")
        if self._bytes > MAX_UNPACKED_BYTES:
            raise Refusal(f"The upload unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB. Leave out the data.")

    def _walk(self, folder: Path, prefix: PurePosixPath) -> Iterator[Member]:
        with _readable(prefix):
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if prefix.parts and any(entry.name in CLUTTER_SIGNS for entry in entries):
            return
        for entry in entries:
            self._count()
            if is_clutter(entry.name):
                continue
            path = _clean(f"{prefix}/{entry.name}")
            if entry.is_dir(follow_symlinks=False):
                yield from self._walk(Path(entry.path), path)
            else:
                status = entry.stat(follow_symlinks=False)
                opener = partial(_open, entry.path)
                yield Member(path, status.st_size, opener, not stat.S_ISREG(status.st_mode))

    def _expand(self, members: list[Member], depth: int) -> list[Member]:
        expanded = []
        for member in members:
            if member.is_link or not is_archive(member.path.name):
                expanded.append(member)
                continue
            if depth == MAX_ARCHIVE_DEPTH:
                raise Refusal(f"{member.path} is packed more than {MAX_ARCHIVE_DEPTH} archives deep.")
            with _readable(member.path):
                inside = list(self._unpack(member, depth))
            expanded += self._expand(without_clutter(inside, member.path), depth + 1)
        return expanded

    def _unpack(self, archive: Member, depth: int) -> Iterator[Member]:
        if depth:
            self._inner_bytes += archive.size
            if self._inner_bytes > MAX_INNER_ARCHIVE_BYTES:
                raise Refusal(f"The archives inside the upload exceed {MAX_INNER_ARCHIVE_BYTES >> 20} MB.")
        opened = BytesIO(archive.read(MAX_INNER_ARCHIVE_BYTES)) if depth else archive.open()
        file = self.enter_context(opened or BytesIO())
        if archive.path.suffix.lower() == ".zip":
            zipped = self.enter_context(zipfile.ZipFile(file))
            for info in zipped.infolist():
                self._count(info.file_size)
                if not info.is_dir():
                    is_link = stat.S_ISLNK(info.external_attr >> 16)
                    path = archive.path / _clean(info.filename)
                    yield Member(path, info.file_size, partial(zipped.open, info), is_link)
        else:
            tarred = self.enter_context(tarfile.open(fileobj=file))  # noqa: SIM115
            for entry in tarred:
                self._count(entry.size)
                if not entry.isdir():
                    path = archive.path / _clean(entry.name)
                    yield Member(path, entry.size, partial(tarred.extractfile, entry), not entry.isfile())


def _clean(name: str) -> PurePosixPath:
    printable = unicodedata.normalize("NFC", name).encode(errors="replace").decode()
    path = PurePosixPath(printable.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or PureWindowsPath(name).drive:
        raise Refusal(f"The upload has an entry outside its own folder: {printable[:200]}")
    if len(path.parts) > MAX_FOLDER_DEPTH:
        raise Refusal(f"The upload has folders nested more than {MAX_FOLDER_DEPTH} deep.")
    return path


def without_clutter(members: list[Member], archive: PurePosixPath) -> list[Member]:
    top = len(archive.parts)
    ignored = {
        member.path.parts[:index]
        for member in members
        for index, part in enumerate(member.path.parts)
        if part in CLUTTER_SIGNS and index > top
    }
    return [
        member
        for member in members
        if not any(map(is_clutter, member.path.parts[top:]))
        and not any(member.path.parts[:index] in ignored for index in range(top, len(member.path.parts)))
    ]
