"""Telling which LMS a download or a sheet is from. Each module knows one: its names, its sheet and its import."""

from pathlib import Path, PurePosixPath

from mlgrade.batch.download import by_top_name
from mlgrade.batch.lms import canvas, folders, gradescope, markus, moodle
from mlgrade.batch.lms.base import Download, Sheet, Tops
from mlgrade.batch.table import read_table
from mlgrade.course.config import Config
from mlgrade.errors import UsageError
from mlgrade.intake.upload import ARCHIVES, Member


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
        if with_work > 1 or any(lms.recognises(inner) for lms in (gradescope, canvas, moodle)):
            tops = inner
    return tops


def read_download(members: list[Member], config: Config, lms: str | None, sheet: Sheet | None) -> Download:
    tops = _unwrap(members, config)
    if lms == "gradescope" or (not lms and gradescope.recognises(tops)):
        return gradescope.read(tops)
    if lms == "moodle" or (not lms and moodle.recognises(tops)):
        return moodle.read(tops)
    if lms == "canvas" or (not lms and canvas.recognises(tops)):
        return canvas.read(tops, config, {student.id for student in sheet.students} if sheet else set())
    return folders.read(tops, config, lms or "markus")


def read_sheet(path: Path) -> Sheet:
    table = read_table(path, lambda row: sum(map(bool, row)) >= 4, "the columns of an LMS's sheet")
    for reader in (canvas.read_sheet, markus.read_sheet, moodle.read_sheet):
        if sheet := reader(table):
            return sheet
    raise UsageError(f"{path} is not a Canvas gradebook, a MarkUs grades file or a Moodle grading worksheet.")


WRITERS = {"canvas": canvas.write, "markus": markus.write, "moodle": moodle.write}
