"""What a loaded worker must put back before each fork, so that no test sees another's changes."""

import os
import random
import shutil
import stat
from contextlib import suppress
from pathlib import Path

_OPEN_FILES = Path("/proc/self/fd")
_MOST_BYTES = 128 * 2**20


def _entries(folder: Path) -> dict[Path, int]:
    paths = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return {path: stat.S_IFMT(path.lstat().st_mode) for path in paths}


def shared_things() -> set[object]:
    """What a fork would not get a copy of: threads, processes, pipes and shared memory."""
    found: set[object] = set(os.listdir("/proc/self/task"))
    for number in map(int, os.listdir(_OPEN_FILES)):
        with suppress(OSError):
            status = os.fstat(number)
            if not (stat.S_ISCHR(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink)):
                found.add(status.st_ino)
    found.update(line for line in Path("/proc/self/maps").read_text().splitlines() if " rw-s " in line)
    with suppress(ChildProcessError):
        if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            found.add("a running process")
    return found


class Snapshot:
    """Raises OSError if the folder cannot be kept."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._kinds = folder, _entries(folder)
        files = [path for path, kind in self._kinds.items() if kind == stat.S_IFREG]
        if sum(path.stat().st_size for path in files) > _MOST_BYTES:
            raise OSError("too large")
        self._contents = {path: path.read_bytes() for path in files}
        self._links = {path: path.readlink() for path, kind in self._kinds.items() if kind == stat.S_IFLNK}
        self._offsets: dict[int, int] = {}
        for number in map(int, os.listdir(_OPEN_FILES)):
            with suppress(OSError):
                self._offsets[number] = os.lseek(number, 0, os.SEEK_CUR)
        self._random = random.getstate()

    def restore_files(self) -> None:
        now = _entries(self._folder)
        for path, kind in reversed(now.items()):
            if self._kinds.get(path) != kind or (kind == stat.S_IFLNK and path.readlink() != self._links[path]):
                shutil.rmtree(path) if kind == stat.S_IFDIR else path.unlink()
        for path, kind in self._kinds.items():
            if kind == stat.S_IFDIR:
                path.mkdir(exist_ok=True)
            elif kind == stat.S_IFLNK and not path.is_symlink():
                path.symlink_to(self._links[path])
            elif kind == stat.S_IFREG and not self._is_intact(path):
                path.write_bytes(self._contents[path])
        for number, offset in self._offsets.items():
            with suppress(OSError):
                os.lseek(number, offset, os.SEEK_SET)

    def _is_intact(self, path: Path) -> bool:
        content = self._contents[path]
        return path.exists() and path.stat().st_size == len(content) and path.read_bytes() == content

    def restore_after_fork(self) -> None:
        random.setstate(self._random)  # Python seeds it anew in each fork
