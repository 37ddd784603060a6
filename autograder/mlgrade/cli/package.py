"""mlgrade package"""

from argparse import Namespace

from mlgrade.authoring.record import load_suite, stored_recording
from mlgrade.cli.verify import print_trials
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.course.releases import Releases
from mlgrade.course.suite import RECORDING
from mlgrade.errors import UsageError
from mlgrade.gradescope.package import student_files, try_public_tests, withheld, write_zips
from mlgrade.gradescope.sizes import choose_container

_MOST_DATA_FILES = 20


def _list(shipped: dict[str, bytes], data_folder: str, left_out: list[str]) -> None:
    data = [name for name in shipped if name.startswith(f"{data_folder}/")]
    names = set(shipped)
    if len(data) > _MOST_DATA_FILES:
        names = names.difference(data) | {f"{data_folder}/ ({len(data)} files)"}
    print("Students get:", *sorted(names), sep="\n  ")
    if left_out:
        print("Of the suite's other files, they get no part or only the unmarked part:", *left_out, sep="\n  ")


def run(arguments: Namespace) -> int:
    assignment = Assignment.find(arguments.name)
    data = open_data(assignment, arguments.stand_in)
    if (data.home / RECORDING).exists() and not stored_recording(assignment, data):
        raise UsageError(
            "The recorded outputs are stale: the solution, suite or data has changed since. "
            f"Run `mlgrade verify {assignment.name}{' --stand-in' * arguments.stand_in}`, which records them again."
        )
    suite = load_suite(assignment, data)
    shipped = student_files(assignment, suite, arguments.github)  # a leak should stop us before the long part
    trials = print_trials(assignment, suite)
    if any(trial.surprises for trial in trials):
        raise UsageError("Nothing was packaged, because verification failed.")
    if (left_out := withheld(assignment, shipped)) and any(check.public for check in trials[0].result.checks):
        try_public_tests(assignment, shipped)
    _list(shipped, assignment.config.files.data_folder, left_out)
    before = Releases(assignment).latest
    for path in write_zips(assignment, suite, data, arguments.github):
        print(f"Wrote {path} ({path.stat().st_size / 2**20:.1f} MB)")
    if (releases := Releases(assignment)).latest == before:
        print(f"This is still release {before}: nothing that students get has changed.")
    else:
        print(f"This is release {releases.latest}. Commit {releases.folder}, which keeps its starter files.")
    container = choose_container(suite.config, [trials[0].cost])
    print(f"{container}\nFor the autograder's points, enter {trials[0].result.max_score:g}.")
    return 0
