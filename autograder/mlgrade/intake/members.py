"""The files in a folder or a zip, listed without reading them."""

import contextlib
import lzma
import os
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

from mlgrade.course.assignment import CONFIG
from mlgrade.course.suite import RECORDING

MAX_FILE_BYTES = {".ipynb": 200 * 2**20, ".pdf": 100 * 2**20}
MAX_SOURCE_BYTES = 2**20
MAX_FOLDER_DEPTH = 40
FOLDER = ".folder"  # stands for a folder, so that a student whose folder is empty is still seen
ORDER = ".upload-order.json"  # put beside a hand-in's files by a batch, where the LMS says which came last
_CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules"}
_ENVIRONMENT_SIGNS = {"pyvenv.cfg", "conda-meta"}
# An environment may have been made in the very folder of the work, so only these parts of it are left out.
_OF_AN_ENVIRONMENT = {*_ENVIRONMENT_SIGNS, *"bin lib lib64 include share etc Scripts Lib Include Library DLLs".split()}  # noqa: SIM905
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
    archives: tuple[str, ...] = ()  # the names of those that it is in
    order: int = 0  # higher if it was uploaded later

    def read(self, limit: int | None = None) -> bytes:
        limits = (most for ending, most in MAX_FILE_BYTES.items() if ending in self.path.name.lower())
        limit = limit or max(limits, default=MAX_SOURCE_BYTES)
        if self.size > limit and not self.is_link:
            raise Refusal(f"{self.path} is larger than the limit of {limit >> 20} MB for such a file.")
        return self.head(self.size)

    def head(self, size: int) -> bytes:
        if self.is_link:
            raise Refusal(f"{self.path} is a link or a special file. Hand in the file itself.")
        with readable(self.path), self.open() or BytesIO() as file:
            return file.read(size)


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


def _is_no_work(name: str, beside: Collection[str], is_at_top: bool) -> bool:
    """Whether it is part of an environment, or of the checks that came with the stencil."""
    if CONFIG in beside and ("public" in beside or RECORDING in beside) and not is_at_top:
        return True
    return name in _OF_AN_ENVIRONMENT and any(sign in beside for sign in _ENVIRONMENT_SIGNS)


def walk(root: Path, is_left_out: Callable[[Path, Collection[str]], bool] = lambda *_: False) -> Iterator[Member]:
    """Links are not followed. `is_left_out` gets each file and folder, with the names of those beside it."""
    waiting = [(root, "")]
    while waiting:
        folder, prefix = waiting.pop()
        entries = {entry.name: entry for entry in os.scandir(folder)}
        if not entries:
            yield Member(as_path(prefix + FOLDER), 0, lambda: None)
        for name, entry in (pair for pair in entries.items() if not is_left_out(folder / pair[0], entries)):
            if entry.is_dir(follow_symlinks=False) and not is_clutter(name):
                waiting.append((folder / name, f"{prefix}{name}/"))
            else:
                with contextlib.suppress(FileNotFoundError):  # an editor is replacing it
                    yield file_member(folder / name, prefix + name, entry.stat(follow_symlinks=False))


def walk_work(root: Path, without: Path | None = None) -> Iterator[Member]:
    """One student's folder, without hidden files, caches and environments."""
    members = walk(root, lambda path, beside: path == without or _is_no_work(path.name, beside, path.parent == root))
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
    names: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in (member.path.parts for member in members):
        for index, part in enumerate(parts[:MAX_FOLDER_DEPTH]):
            names[parts[:index]].add(part)

    def is_kept(parts: tuple[str, ...]) -> bool:
        steps = enumerate(parts[:MAX_FOLDER_DEPTH])
        return not any(is_clutter(part) or _is_no_work(part, names[parts[:index]], not index) for index, part in steps)

    return [member for member in members if is_kept(member.path.parts)]
