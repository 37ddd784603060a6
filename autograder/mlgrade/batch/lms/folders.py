"""A folder, an archive or a file for each student. MarkUs's download is like this too."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from mlgrade.batch.lms.base import Download, Sheet, System, Tops
from mlgrade.batch.roster import HandIn, Person
from mlgrade.course.config import Config
from mlgrade.errors import UsageError
from mlgrade.intake.matching import find_candidates
from mlgrade.intake.members import Member
from mlgrade.intake.upload import ARCHIVES, Upload, holds_an_archive


def _work_in(name: str, files: list[Member], config: Config) -> tuple[str, list[Member]] | None:
    """The name without its ending, and the files; None if this is nobody's work."""
    if [str(member.path) for member in files] != [name]:
        return name, files
    if ending := max((ending for ending in ARCHIVES if name.lower().endswith(ending)), key=len, default=""):
        return name[: -len(ending)], files
    only, *others = map(PurePosixPath, config.files.editable)
    if not others and name.lower().endswith(only.suffix):
        return files[0].path.stem, [replace(files[0], path=PurePosixPath(only.name))]
    if holds_an_archive(files[0]):  # under any name; but a spreadsheet is a zip too
        with Upload() as upload:
            inside = upload.with_unnamed_archives(files)
            if upload.problems or any(find_candidates(inside[1:], config.files.editable).values()):
                return re.sub(r"(\.zip|\.tar[^.]*)?\.\w+$", "", name) or name, files
    return None


def read(tops: Tops, config: Config, sheet: Sheet | None, lms: str = "folder") -> Download:
    paths = {*tops, *(f"{name}/{member.path}" for name, files in tops.items() for member in files)}
    if any({path, PurePosixPath(path).name} & paths for path in config.files.editable):
        raise UsageError("This is one submission, not a class. Use `mlgrade grade`, or name the folder above it.")
    download = Download(lms)
    versions: dict[str, list[tuple[int, str, list[Member]]]] = {}
    for name, files in tops.items():
        if work := _work_in(name, files, config):
            copy = re.fullmatch(r"(.+?) ?\((\d{1,2})\)", work[0])  # as a browser names a second download
            versions.setdefault(copy[1] if copy else work[0], []).append((int(copy[2]) if copy else 0, name, work[1]))
        else:
            download.skipped.append(name)
    for id, found in versions.items():
        *earlier, (_, name, files) = sorted(found, key=lambda version: version[:2])
        remarks = [f"Graded {name}, and not {', '.join(version[1] for version in earlier)}."] if earlier else []
        download.students.append(Person(id, "", HandIn(files, remarks=remarks), group=id, lms_id=id))
    return download


SYSTEM = System("a plain folder", read)
