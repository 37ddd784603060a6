"""mlgrade package"""

from argparse import Namespace

from mlgrade.authoring.package import student_files, write_zips
from mlgrade.authoring.record import load_suite, stored_recording
from mlgrade.authoring.sizing import choose_container
from mlgrade.cli.verify import print_trials
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.course.suite import RECORDING
from mlgrade.errors import UsageError


def run(arguments: Namespace) -> int:
    assignment = Assignment.find(arguments.name)
    data = open_data(assignment, arguments.stand_in)
    if (data.home / RECORDING).exists() and not stored_recording(assignment, data):
        raise UsageError(
            "The recorded outputs are stale: the solution, suite or data has changed since. "
            f"Run `mlgrade verify {assignment.name}{' --stand-in' * arguments.stand_in}`, which records them again."
        )
    suite = load_suite(assignment, data)
    student_files(assignment, suite)  # a leak should stop us before the long part
    trials = print_trials(assignment, suite)
    if any(trial.surprises for trial in trials):
        raise UsageError("Nothing was packaged, because verification failed.")
    for path in write_zips(assignment, suite, data):
        print(f"Wrote {path} ({path.stat().st_size / 2**20:.1f} MB)")
    container = choose_container(suite.config, [trials[0].cost])
    print(f"{container}\nFor the autograder's points, enter {trials[0].result.max_score:g}.")
    return 0
