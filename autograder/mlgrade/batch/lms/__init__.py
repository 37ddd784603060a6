"""Telling which LMS a download or a sheet is from. Each module knows one: its names, its sheet and its import."""

from pathlib import Path, PurePosixPath

from mlgrade.batch.download import by_top_name
from mlgrade.batch.lms import canvas, folders, gradescope, markus, moodle
from mlgrade.batch.lms.base import Download, Sheet, Tops
from mlgrade.batch.table import read_table
from mlgrade.course.config import Config
from mlgrade.errors import UsageError
from mlgrade.intake.members import Member
from mlgrade.intake.upload import ARCHIVES

# In the order in which they are tried. A download that none recognises is read as MarkUs's.
SYSTEMS = {
    "gradescope": gradescope.SYSTEM,
    "canvas": canvas.SYSTEM,
    "markus": markus.SYSTEM,
    "moodle": moodle.SYSTEM,
    "folder": folders.SYSTEM,
}


def _unwrap(members: list[Member], config: Config) -> Tops:
    """Go into folders that only wrap the class. A folder that is one student's work is not one of those."""
    expected = {name for path in config.files.editable for name in (path, PurePosixPath(path).name)}
    endings = (*ARCHIVES, *(PurePosixPath(path).suffix for path in expected))
    tops = inner = by_top_name(members)
    while len(inner) == 1 and not moodle.recognises(inner):
        ((name, files),) = inner.items()
        if any(str(member.path) in {name, *expected} for member in files):
            break
        inner = by_top_name(files)
        with_work = sum(any(file.path.name.lower().endswith(endings) for file in top) for top in inner.values())
        if with_work > 1 or any(system.recognises(inner) for system in SYSTEMS.values()):
            tops = inner
    return tops


def read_download(members: list[Member], config: Config, lms: str | None, sheet: Sheet | None) -> Download:
    tops = _unwrap(members, config)
    # Canvas's names are the least distinctive, so any other system that recognises them comes first.
    recognising = [name for name, system in SYSTEMS.items() if system.recognises(tops)]
    lms = lms or min(recognising, key=lambda name: name == "canvas", default="markus")
    if lms not in SYSTEMS:
        raise UsageError(f"--lms is {lms!r}; choose from {', '.join(SYSTEMS)}.")
    download = SYSTEMS[lms].read(tops, config, sheet)
    for student in download.students:
        student.source = lms
    return download


def read_sheet(path: Path) -> Sheet:
    table = read_table(path, lambda row: sum(map(bool, row)) >= 4, "the columns of an LMS's sheet")
    for system in SYSTEMS.values():
        if sheet := system.read_sheet(table):
            return sheet
    raise UsageError(f"{path} is not a Canvas gradebook, a MarkUs grades file or a Moodle grading worksheet.")
