"""One run of `mlgrade batch`, from the download to the files for staff."""

import socket
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from mlgrade.authoring.record import load_suite
from mlgrade.batch import lms
from mlgrade.batch.download import open_download
from mlgrade.batch.folder import RESULTS, claimed, load_class, load_sheet
from mlgrade.batch.graders import Graders, Job, on_this_machine
from mlgrade.batch.grades import Row
from mlgrade.batch.publish import FEEDBACK, GRADES, MANUAL, PAGE, publish
from mlgrade.batch.run import grade_all
from mlgrade.batch.store import Store, environment, settings_key
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.errors import UsageError
from mlgrade.files import checksum
from mlgrade.judge.pool import default_jobs
from mlgrade.report.text import printable
from mlgrade.result import Status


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


def _summarise(rows: list[Row], notices: list[str], imports: list[str], out: Path) -> None:
    statuses = Counter(row.status for row in rows)
    print(f"Students: {', '.join(f'{count} {status}' for status, count in statuses.most_common())}.")
    for row in [row for row in rows if row.status == Status.GRADER_ERROR][:3]:
        print(printable(f"Grader error for {row.student.id}: {' '.join(row.concerns)}"))
    for notice in notices:
        print(f"Note: {printable(notice)}")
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


def grade_class(assignment: Assignment, request: Request) -> list[Row]:
    _check(request)
    config, data, out = assignment.config, open_data(assignment, request.stand_in), request.out
    with open_download(request.export) as members, claimed(out, assignment.name):
        sheet = load_sheet(request.sheet, out)
        download = lms.read_download(members, config, request.lms, sheet)
        class_ = load_class(config, download, sheet, out)
        system = lms.SYSTEMS[download.lms]
        print(f"{config.title}. Students: {len(class_.students)}, from {system.title}. Data: {data.label}.")
        suite = load_suite(assignment, data)
        suite = replace(suite, secrets=(*suite.secrets, request.export.resolve(), out.resolve()))
        job = Job(suite, request.trust, name_is_known=system.keeps_archive_names)
        packages = ["pytest", *suite.recording.packages]

        def open_graders() -> AbstractContextManager[Graders]:
            if not request.scheduler:
                return on_this_machine(job, request.jobs or default_jobs(config))
            from mlgrade.batch.cluster import on_cluster

            name = f"mlgrade-{checksum({f'{socket.gethostname()}:{out.resolve()}': b''})[:12]}"
            return on_cluster(job, request.scheduler, name, assignment.suite_files(), packages)

        store, stamp = Store(out / RESULTS), settings_key(suite, environment(packages), job.name_is_known)
        hand_ins = list(dict.fromkeys(filter(None, map(class_.hand_in_of, class_.students))))
        keys = grade_all(hand_ins, job, stamp, store, open_graders)
        lost = "The stored result has been removed. Run the same command again."
        rows, imports = publish(class_, lambda hand_in: store.load(keys[hand_in]) or job.failed(lost), out)
    _summarise(rows, class_.notices, imports, out)
    return rows
