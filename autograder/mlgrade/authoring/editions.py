"""Registering starter files that students may have, other than those that `package` has just made."""

import re
import zipfile
from pathlib import Path

from mlgrade.course.assignment import Assignment
from mlgrade.course.releases import EDITION_NAME, MANIFEST, Edition, Releases
from mlgrade.course.suite import CHECKS
from mlgrade.errors import UsageError
from mlgrade.intake.matching import best_candidates, find_candidates
from mlgrade.intake.members import Refusal
from mlgrade.intake.upload import Upload
from mlgrade.notebook.document import NotANotebook, rewrite_cells


def _starter_in(path: Path, assignment: Assignment) -> dict[str, bytes]:
    starter: dict[str, bytes] = {}
    try:
        with Upload() as upload:
            for name, found in find_candidates(upload.members(path), [*assignment.solution_files()]).items():
                if len(best := best_candidates(name, b"", found)) > 1:
                    raise Refusal(f"{' and '.join(str(one.path) for one in best)} could each be {name}. Keep one.")
                if best and name.endswith(".ipynb"):  # without outputs
                    starter[name] = rewrite_cells(best[0].read(), lambda cell, _: cell.source)
                elif best:
                    starter[name] = best[0].read()
    except Refusal as refusal:
        raise UsageError(f"Cannot use {path}: {refusal}") from None
    except NotANotebook as error:
        raise UsageError(f"Cannot use {path}: its {name} {error}") from None
    return starter


def register(assignment: Assignment, path: Path, name: str) -> Edition:
    """`path` is a folder, an archive or a file."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    if not re.fullmatch(EDITION_NAME, name) or name.isdigit():
        raise UsageError(f"{name!r} will be a folder's name: use letters, digits, - and _, and not a plain number.")
    releases = Releases(assignment)
    if name.casefold() in (edition.name.casefold() for edition in releases.editions):
        raise UsageError(f"{releases.folder} has an edition {name!r} already. Choose another name with --as.")
    if not (starter := _starter_in(path, assignment)):
        raise UsageError(f"{path} has none of {', '.join(assignment.solution_files())}.")
    releases.add(edition := Edition(name, starter))
    return edition


def keep_unrecorded_release(assignment: Assignment, student_zip: Path) -> None:
    """mlgrade 0.2 kept no releases, so the zip that is about to be overwritten may be the only record of one."""
    releases = Releases(assignment)
    if releases.latest or not zipfile.is_zipfile(student_zip):
        return
    with zipfile.ZipFile(student_zip) as archive:
        is_recorded = any(name.endswith(f"{CHECKS}/{MANIFEST}") for name in archive.namelist())
        starter = {name: archive.read(name) for name in assignment.solution_files() if name in archive.namelist()}
    if starter and not is_recorded:
        releases.add(Edition("1", starter))
