"""One run of `mlgrade batch`, from the download to the files for staff."""

import shlex
import socket
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from mlgrade.authoring.fingerprints import environment, settings_key
from mlgrade.authoring.record import load_suite
from mlgrade.authoring.unchanged import earlier_settings
from mlgrade.batch import lms
from mlgrade.batch.changes import CHANGES, Change
from mlgrade.batch.folder import RESULTS, claimed, take_download
from mlgrade.batch.graders import Graders, Job, on_this_machine
from mlgrade.batch.grades import GRADES, Row
from mlgrade.batch.manual import MANUAL, read_marks
from mlgrade.batch.marking import read_marking
from mlgrade.batch.publish import FEEDBACK, PAGE, Published, publish
from mlgrade.batch.run import grade_all, result_key
from mlgrade.batch.store import Store
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.errors import UsageError
from mlgrade.files import checksum
from mlgrade.judge.pool import default_jobs
from mlgrade.report.text import printable
from mlgrade.result import Status

_CHANGES_SHOWN = 15


@dataclass(frozen=True)
class Request:
    """The command's arguments."""

    export: Path
    out: Path
    lms: str | None
    sheet: Path | None
    jobs: int
    scheduler: str | None
    trust: bool
    stand_in: bool


def _check(request: Request) -> None:
    if request.out.resolve().is_relative_to(request.export.resolve()):
        raise UsageError(f"--out is inside {request.export}, where it would be graded too. Choose another folder.")
    if request.jobs < 0 or (request.jobs and request.scheduler):
        raise UsageError("--jobs is a positive number, for this machine. On Dask, each worker thread is one job.")
    if request.scheduler and not find_spec("distributed"):
        raise UsageError("--scheduler needs Dask. In mlgrade's folder, run: pip install -e '.[dask]'")


def _show_changes(changes: list[Change], out: Path) -> None:
    print(f"Totals that changed since the last run: {len(changes) or 'none'}.")
    for change in changes[:_CHANGES_SHOWN]:
        print(printable(f"  {change.id}{change.name and f' ({change.name})'}: {change}"))
    if len(changes) > _CHANGES_SHOWN:
        print(f"  and {len(changes) - _CHANGES_SHOWN} more, in {out / CHANGES}")


def _summarise(published: Published, out: Path) -> None:
    rows, notices, imports = published.rows, published.notices, published.imports
    statuses = Counter(row.status for row in rows)
    print(f"Students: {', '.join(f'{count} {status}' for status, count in statuses.most_common())}.")
    for row in [row for row in rows if row.status == Status.GRADER_ERROR][:3]:
        print(printable(f"Grader error for {row.student.id}: {' '.join(row.concerns)}"))
    for notice in notices:
        print(f"Note: {printable(notice)}")
    if published.changes is not None:
        _show_changes(published.changes, out)
    purposes = {
        GRADES: "a row for each student",
        PAGE: f"the class at a glance; to look at: {sum(bool(row.concerns) for row in rows)}",
        MANUAL: "for your points, overrides, waivers and extensions",
        FEEDBACK: "a page for each student",
        **dict.fromkeys(imports, "to upload to the LMS"),
    }
    width = max(len(str(out / name)) for name in purposes)
    for name, purpose in purposes.items():
        print(f"  {out / name!s:{width}}  {purpose}")
    print(f"To mark and review in your browser: mlgrade review {shlex.quote(str(out))}")


def grade_class(assignment: Assignment, request: Request) -> list[Row]:
    _check(request)
    config, data, out = assignment.config, open_data(assignment, request.stand_in), request.out
    with claimed(out, assignment.name):
        class_, kept = take_download(config, request.export, request.lms, request.sheet, out)
        system = lms.SYSTEMS[kept.students[-1].source]
        print(f"{config.title}. Students: {len(class_.students)}, from {system.title}. Data: {data.label}.")
        suite = load_suite(assignment, data)
        suite = replace(suite, secrets=(*suite.secrets, request.export.resolve(), out.resolve()))
        name_is_known = all(lms.SYSTEMS[student.source].keeps_archive_names for student in kept.students)
        job = Job(suite, request.trust, name_is_known)
        packages = ["pytest", *suite.recording.packages]

        def open_graders() -> AbstractContextManager[Graders]:
            if not request.scheduler:
                return on_this_machine(job, request.jobs or default_jobs(config))
            from mlgrade.batch.cluster import on_cluster

            name = f"mlgrade-{checksum({f'{socket.gethostname()}:{out.resolve()}': b''})[:12]}"
            return on_cluster(job, request.scheduler, name, assignment.suite_files(), packages)

        store, settings = Store(out / RESULTS), (suite, environment(packages), job.name_is_known)
        stamp = settings_key(*settings)
        for hand_in in filter(None, (student.hand_in for student in kept.students)):
            hand_in.result = result_key(hand_in, stamp)
        kept.save(out, assignment.course)
        hand_ins = [hand_in for hand_in, _ in class_.groups if hand_in]
        grade_all(hand_ins, job, out, store, earlier_settings(*settings), open_graders)
        class_.marks = read_marks(out / MANUAL, config, class_.students)  # others may have gone on marking
        class_.marking = read_marking(out, class_.students)
        published = publish(class_, store.result_of, out)
    _summarise(published, out)
    return published.rows
