"""Temporary folders that may hold students' work. What a killed run leaves, the next one removes."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_PREFIX = "mlgrade-run-"
_NEARLY_FULL_BYTES = 16 * 2**20


def _lock(folder: Path) -> int:
    """Raises OSError while another process holds the lock. The system lets go of it when a process dies."""
    if sys.platform == "win32":
        (folder / "lock").unlink(missing_ok=True)  # refused while it is open
        return os.open(folder / "lock", os.O_CREAT)
    import fcntl

    descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def remove(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)


def _release(folder: Path, lock: int) -> None:
    os.close(lock)
    remove(folder)


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if any(folder.iterdir()):  # an empty one may be about to be locked
                _release(folder, _lock(folder))


@cache
def _home() -> Path:
    remove_abandoned()
    home = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    atexit.register(_release, home, _lock(home))
    (home / "in-use").mkdir()
    home.chmod(0o711)  # a worker with a user of its own must reach its folder
    return home


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_home()))


@contextmanager
def folder() -> Iterator[Path]:
    made = new_folder()
    try:
        yield made
    finally:
        remove(made)


def disk_is_full() -> bool:
    return shutil.disk_usage(_home()).free < _NEARLY_FULL_BYTES
