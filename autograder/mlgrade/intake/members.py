"""The files in a folder or a zip, listed without reading them."""

import contextlib
import lzma
import os
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

from mlgrade.course.assignment import CONFIG

MAX_FILE_BYTES = {".ipynb": 200 * 2**20, ".pdf": 100 * 2**20}
MAX_SOURCE_BYTES = 2**20
FOLDER = ".folder"  # stands for a folder, so that a student whose folder is empty is still seen
_CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules"}
# A folder that holds one of these is an environment, or the checks that came with the stencil.
_CLUTTER_SIGNS = {"pyvenv.cfg", "conda-meta", CONFIG}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, tarfile.TarError)
_UTF8_FLAG = 0x800


class Refusal(Exception):
    """The upload cannot be graded; the message tells the student why."""


@dataclass(frozen=True)
class Member:
    """A file of an upload or a download. An archive inside it counts as a folder in `path`."""

    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes] | None]
    is_link: bool = False
    on_disk: Path | None = None

    def read(self, limit: int | None = None) -> bytes:
        limit = limit or MAX_FILE_BYTES.get(self.path.suffix.lower(), MAX_SOURCE_BYTES)
        if self.is_link:
            raise Refusal(f"{self.path} is a link or a special file. Hand in the file itself.")
        if self.size > limit:
            raise Refusal(f"{self.path} is larger than the limit of {limit >> 20} MB for such a file.")
        with readable(self.path), self.open() or BytesIO() as file:
            return file.read(self.size)


@contextlib.contextmanager
def readable(path: object) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zlib.error, lzma.LZMAError) as error:
        raise Refusal(f"{path} cannot be read: it is damaged, incomplete or password-protected.") from error


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).encode(errors="replace").decode().replace("\\", "/"))


def file_member(file: Path, name: str, status: os.stat_result) -> Member:
    return Member(as_path(name), status.st_size, lambda: file.open("rb"), not stat.S_ISREG(status.st_mode), file)


def walk(root: Path, is_left_out: Callable[[Path, Collection[str]], bool] = lambda *_: False) -> Iterator[Member]:
    """Links are not followed. `is_left_out` gets each folder below the root, with the names in it."""
    waiting = [(root, "")]
    while waiting:
        folder, prefix = waiting.pop()
        entries = {entry.name: entry for entry in os.scandir(folder)}
        if prefix and is_left_out(folder, entries):
            continue
        if not entries:
            yield Member(as_path(prefix + FOLDER), 0, lambda: None)
        for name, entry in entries.items():
            if entry.is_dir(follow_symlinks=False) and not is_clutter(name):
                waiting.append((folder / name, f"{prefix}{name}/"))
            else:
                with contextlib.suppress(FileNotFoundError):  # an editor is replacing it
                    yield file_member(folder / name, prefix + name, entry.stat(follow_symlinks=False))


def walk_work(root: Path, without: Path | None = None) -> Iterator[Member]:
    """One student's folder, without hidden files, caches and environments."""
    members = walk(root, lambda folder, names: folder == without or not _CLUTTER_SIGNS.isdisjoint(names))
    return (member for member in members if not is_clutter(member.path.name))


def unzip(archive: zipfile.ZipFile) -> Iterator[Member]:
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & _UTF8_FLAG:  # macOS and others write UTF-8 without saying so
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode()
        path = as_path(name + FOLDER if info.is_dir() else name)
        yield Member(path, info.file_size, partial(archive.open, info), stat.S_ISLNK(info.external_attr >> 16))


def without_clutter(members: list[Member]) -> list[Member]:
    """What `walk_work` would give of these."""
    ignored = {
        member.path.parts[:index]
        for member in members
        for index, part in enumerate(member.path.parts)
        if part in _CLUTTER_SIGNS and index
    }
    return [
        member
        for member in members
        if not any(map(is_clutter, member.path.parts))
        and not any(member.path.parts[:index] in ignored for index in range(len(member.path.parts)))
    ]
