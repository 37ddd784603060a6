"""mlgrade batch"""

import socket
from argparse import Namespace
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.wheel import installed_versions
from mlgrade.batch import lms
from mlgrade.batch.bench import Graders, Job, on_this_machine
from mlgrade.batch.download import open_download
from mlgrade.batch.folder import RESULTS, claimed, load_class, load_sheet
from mlgrade.batch.grades import Row
from mlgrade.batch.publish import FEEDBACK, GRADES, MANUAL, PAGE, publish
from mlgrade.batch.run import grade_all
from mlgrade.batch.store import Store, environment, fingerprint
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.errors import UsageError
from mlgrade.files import checksum
from mlgrade.judge.pool import default_jobs
from mlgrade.report.text import printable
from mlgrade.result import Status

_SOURCES = {"markus": "MarkUs or a plain folder", "folder": "a plain folder"}


def _check(arguments: Namespace) -> None:
    if arguments.out.resolve().is_relative_to(arguments.export.resolve()):
        raise UsageError(f"--out is inside {arguments.export}, where it would be graded too. Choose another folder.")
    if arguments.jobs < 0 or (arguments.jobs and arguments.scheduler):
        raise UsageError("--jobs is a positive number, for this machine. On Dask, each worker thread is one job.")
    if arguments.scheduler and not find_spec("distributed"):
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


def run(arguments: Namespace) -> int:
    _check(arguments)
    assignment, out = Assignment.find(arguments.name), arguments.out
    config, data = assignment.config, open_data(assignment, arguments.stand_in)
    with open_download(arguments.export) as members, claimed(out, assignment.name):
        sheet = load_sheet(arguments.sheet, out)
        download = lms.read_download(members, config, arguments.lms, sheet)
        class_ = load_class(config, download, sheet, out)
        source = _SOURCES.get(download.lms, download.lms.capitalize())
        print(f"{config.title}. Students: {len(class_.students)}, from {source}. Data: {data.label}.")
        suite = load_suite(assignment, data)
        suite = replace(suite, secrets=(*suite.secrets, arguments.export.resolve(), out.resolve()))
        job = Job(suite, arguments.trust, name_is_known=download.lms != "gradescope")
        packages = list(installed_versions(["numpy", "pytest", *config.environment.packages]))

        def open_graders() -> AbstractContextManager[Graders]:
            if not arguments.scheduler:
                return on_this_machine(job, arguments.jobs or default_jobs(config))
            from mlgrade.batch.cluster import on_cluster

            name = f"mlgrade-{checksum({f'{socket.gethostname()}:{out.resolve()}': b''})[:12]}"
            return on_cluster(job, arguments.scheduler, name, assignment.suite_files(), packages)

        store, stamp = Store(out / RESULTS), fingerprint(assignment, suite, environment(packages), job.name_is_known)
        hand_ins = list(dict.fromkeys(filter(None, map(class_.hand_in_of, class_.students))))
        keys = grade_all(hand_ins, job, stamp, store, open_graders)
        lost = "The stored result has been removed. Run the same command again."
        rows, imports = publish(class_, lambda hand_in: store.load(keys[hand_in]) or job.failed(lost), out)
    _summarise(rows, class_.notices, imports, out)
    return int(any(row.status == Status.GRADER_ERROR for row in rows))
