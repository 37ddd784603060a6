"""Running the reference to record what it returns and, where thresholds are derived, its scores."""

import sys
from contextlib import nullcontext
from importlib import metadata
from pathlib import PurePosixPath

import msgspec

from mlgrade.authoring.fingerprints import fingerprint
from mlgrade.authoring.stencil import derive_stencil
from mlgrade.authoring.unchanged import note_tests
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import Data
from mlgrade.course.packages import imported_names, installed_versions, version_of
from mlgrade.course.suite import RECORDING, Recording, Suite
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.intake.members import Refusal
from mlgrade.intake.source import parse
from mlgrade.intake.submission import Submission
from mlgrade.intake.take_in import take_in
from mlgrade.judge.check_run import Calls
from mlgrade.judge.events import Event, Finished
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.run import Grader
from mlgrade.judge.summary import code_digest
from mlgrade.report.text import check_lines, staff_note
from mlgrade.result import Outcome
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.protocol import Observing

_OURS = {"mlgrade", "pytest", "numpy", "gradescope_utils", ""}


def _packages(assignment: Assignment, solution: Submission) -> dict[str, str]:
    """Those that assignment.toml lists, those that the solution or the suite imports, and all that they need."""
    files = [*solution.files.items(), *assignment.suite_files().items()]
    trees = filter(None, (parse(content) for name, content in files if name.endswith(".py")))
    local = {part.removesuffix(".py") for name, _ in files for part in PurePosixPath(name).parts}
    modules = {name.partition(".")[0] for tree in trees for name in imported_names(tree)}
    modules -= {*local, *_OURS, *sys.stdlib_module_names}
    owners = metadata.packages_distributions() if modules else {}
    imported = (package for module in modules for package in owners.get(module, ()))
    return installed_versions(["numpy", *assignment.config.environment.packages, *imported])


def stored_recording(assignment: Assignment, data: Data) -> Recording | None:
    """None if there is none, or if the solution, the suite, the data or a package has changed since."""
    if not (data.home / RECORDING).exists():
        return None
    recording = Recording.read(data.home / RECORDING)
    if not assignment.solution.exists():  # it could not be recorded again
        return recording if recording.data_checksum == data.checksum else None
    has_same_packages = all(version_of(name) == version for name, version in recording.packages.items())
    return recording if has_same_packages and recording.fingerprint == fingerprint(assignment, data) else None


def load_suite(assignment: Assignment, data: Data, launcher: Launcher | None = None) -> Suite:
    """The suite with an up-to-date recording, which is made first if need be."""
    if not (recording := stored_recording(assignment, data)):
        with nullcontext(launcher) if launcher else Launcher(assignment.config.environment.preload) as launcher:
            recording = _record(assignment, data, launcher)
        write_atomically(data.home / RECORDING, recording.to_bytes())
    return Suite.of(assignment, data, recording)


def _is_relied_on(test: Finished, data: Data) -> bool:
    """Whether students are judged by what the reference did in this test. `verify` reports the other failures."""
    fixtures = test.run.test.item.fixturenames
    return (
        "reference" in fixtures or bool(test.run.grade.baselines) or ("grade" in fixtures and not data.thresholds_hold)
    )


def _answered(calls: Calls, has_passed: bool) -> Calls:
    """A call without results raised an error, which is an answer only if the test expected it."""
    return {entry: results for entry, results in calls.items() if results or has_passed}


def _record(assignment: Assignment, data: Data, launcher: Launcher) -> Recording:
    print(f"Recording the reference's outputs for {assignment.name}...", file=sys.stderr)
    stencil, tests = derive_stencil(assignment)[0], dict[str, Finished]()
    try:
        solution = take_in(assignment.solution, assignment.config, stencil)
    except Refusal as refusal:
        raise UsageError(f"{assignment.solution} cannot be graded: {refusal}") from None
    blank = Recording(
        fingerprint=fingerprint(assignment, data),
        data_checksum=data.checksum,
        data_label=data.label,
        handout_thresholds=data.thresholds_hold,
        stencil=stencil,
        packages=_packages(assignment, solution),
    )

    def keep(event: Event) -> None:
        if isinstance(event, Finished):
            tests[event.check.name] = event

    options = Options(mode=Mode.RECORD, observing=Observing(trace="suite"), on_event=keep)
    result = Grader(Suite.of(assignment, data, blank), launcher).judge(solution, options)
    problems = [result.error]
    for test in tests.values():
        check, is_our_fault = test.check, test.run.trouble and not test.run.trouble.trace
        if check.outcome is not Outcome.PASSED and (is_our_fault or _is_relied_on(test, data)):
            cause = tests[test.run.blocked_by.name].check if test.run.blocked_by else check
            problems.append("\n    ".join(filter(None, [f"  {cause.name}", *check_lines(cause), staff_note(cause)])))
    if any(problems):
        heading = "The reference fails its own suite, so nothing was recorded."
        raise UsageError("\n".join(filter(None, [heading, *dict.fromkeys(problems)])))
    runs, lines = {name: test.run for name, test in tests.items()}, dict[str, list[int]]()
    for file, line in sorted(set().union(*(run.suite_lines for run in runs.values()))):
        lines.setdefault(file, []).append(line)
    passed = [name for name, test in tests.items() if test.check.outcome is Outcome.PASSED]
    failing = {key for run in runs.values() for key, one in run.abandoned.items() if one.reason == "raised"}
    places = filter(None, (solution.locate(*key[:2]) for key in failing))
    files_read = {name for run in runs.values() for name in run.files_read}
    recording = msgspec.structs.replace(
        blank,
        abandoned=sorted(set(map(code_digest, places))),
        outputs={name: run.reference_outputs for name, run in runs.items() if run.reference_outputs},
        baselines={name: run.grade.baselines for name, run in runs.items() if run.grade.baselines},
        calls={name: _answered(run.calls, name in passed) for name, run in runs.items()},
        changing=sorted(set().union(*(run.changing for run in runs.values()))),
        patterns_read=[
            pattern for pattern, names in solution.answers.patterns.items() if files_read & {pattern, *names}
        ],
        passed=passed,
        suite_lines=lines,
    )
    note_tests(assignment, data, recording, tests.values())
    return recording
