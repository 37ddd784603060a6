"""mlgrade package"""

from argparse import Namespace

from mlgrade.authoring.package import student_files, write_zips
from mlgrade.cli.common import opened
from mlgrade.cli.verify import print_trials
from mlgrade.errors import UsageError


def run(arguments: Namespace) -> int:
    with opened(arguments) as (assignment, data, grader):
        suite = grader.suite
    student_files(assignment, suite)  # a leak should stop us before the long part
    if any(trial.surprises for trial in print_trials(assignment, suite)):
        raise UsageError("Nothing was packaged, because verification failed.")
    for path in write_zips(assignment, suite, data):
        print(f"Wrote {path} ({path.stat().st_size / 2**20:.1f} MB)")
    return 0
