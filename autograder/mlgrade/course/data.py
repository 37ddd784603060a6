"""Getting an assignment's data, or its stand-in, onto this machine."""

import runpy
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError
from mlgrade.files import checksum, list_tree

_STAMP = "made-from.txt"  # the checksum of the dataset.py that made a stand-in


@dataclass(frozen=True)
class Data:
    home: Path
    checksum: str
    label: str
    thresholds_hold: bool  # as written; otherwise they are derived from the reference's scores

    @property
    def folder(self) -> Path:
        return self.home / "files"

    def files(self) -> dict[str, bytes]:
        """What another machine needs in `home` to open the same data."""
        wanted = (item for item in list_tree(self.home).items() if item[0].startswith(("files/", _STAMP)))
        return {name: path.read_bytes() for name, path in wanted}


def read_dataset(path: Path) -> dict[str, Any]:
    return runpy.run_path(str(path), run_name="dataset")


def open_data(assignment: Assignment, stand_in: bool) -> Data:
    """The data as it is on disk. A stand-in is made when asked for, and never put in the real data's place."""
    if not assignment.dataset.exists():
        return Data(assignment.dataset.parent / "real", "", "none", thresholds_hold=True)
    dataset = read_dataset(assignment.dataset)
    home = assignment.dataset.parent / ("stand-in" if stand_in else "real")
    if stand_in:
        stamp, version = home / _STAMP, checksum({"": assignment.dataset})
        if not (stamp.exists() and (home / "files").exists() and stamp.read_text() == version):
            _build(home, dataset["stand_in"])
            stamp.write_text(version)
    if not (home / "files").is_dir():
        command = f"mlgrade data {assignment.name}"
        download = f"`{command}` to download it, or " if dataset.get("DOWNLOADS") else ""
        raise UsageError(
            f"The data for {assignment.name} is not here yet. Run {download}`{command} --from PATH` "
            "with your own copy. To try things out without it, add --stand-in."
        )
    digest = checksum(list_tree(home / "files"))
    stated = dataset.get("HANDOUT_CHECKSUM")
    kind = "stand-in" if stand_in else "the handout's data" if digest == stated else "data supplied by the course"
    return Data(home, digest, f"{kind} ({digest[:8]})", not stand_in and stated in (None, digest))


def install_data(assignment: Assignment, source: Path | None) -> None:
    """Validate a TA's copy, or the downloads. Data that is already there survives a failure."""
    if not assignment.dataset.exists():
        raise UsageError(f"{assignment.name} uses no data: there is no {assignment.dataset}.")
    dataset = read_dataset(assignment.dataset)
    copy = source or _download(assignment, dataset.get("DOWNLOADS", {}))
    if not copy.exists():
        raise UsageError(f"{copy} does not exist.")
    try:
        _build(assignment.dataset.parent / "real", lambda target: dataset["prepare"](copy, target))
    except (ValueError, OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot use {copy}: {error}") from None


def _download(assignment: Assignment, downloads: dict[str, tuple[str, str]]) -> Path:
    import pooch

    advice = f"Supply your own copy with `mlgrade data {assignment.name} --from PATH`."
    if not downloads:
        raise UsageError(f"The data for {assignment.name} has no public download. {advice}")
    folder = assignment.dataset.parent / ".downloads"
    for name, (url, known_hash) in downloads.items():
        try:
            pooch.retrieve(url, known_hash, fname=name, path=folder, progressbar=True)
        except ValueError:
            raise UsageError(f"{url} does not match its checksum, so it was discarded. {advice}") from None
        except OSError as error:
            raise UsageError(f"The download of {url} failed: {error}\nTry again. {advice}") from None
    return folder


def _build(home: Path, fill: Callable[[Path], None]) -> None:
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".partial-") as scratch:
        target = Path(scratch, "files")
        target.mkdir()
        fill(target)
        if (home / "files").exists():
            shutil.move(home / "files", Path(scratch, "previous"))
        target.rename(home / "files")
