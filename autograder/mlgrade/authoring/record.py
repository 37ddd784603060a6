"""Running the reference to record expected outputs and, on other data than the handout's, its scores."""

import sys
from contextlib import nullcontext

from mlgrade.authoring.stencil import derive_stencil
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import Data
from mlgrade.course.suite import RECORDING, Recording, Suite
from mlgrade.errors import UsageError
from mlgrade.files import checksum, write_atomically
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.run import Grader
from mlgrade.report.text import check_lines
from mlgrade.result import Outcome
from mlgrade.sandbox.launcher import Launcher


def _fingerprint(assignment: Assignment) -> str:
    solution = {f"solution/{name}": content for name, content in assignment.solution_files().items()}
    suite = {name: content for name, content in assignment.suite_files().items() if not name.endswith(".md")}
    dataset = {"dataset": assignment.dataset} if assignment.dataset.exists() else {}
    return checksum({**solution, **suite, **dataset})


def _suite(assignment: Assignment, data: Data, recording: Recording) -> Suite:
    secrets = (
        assignment.suite,
        assignment.suite / "hidden",
        assignment.solution,
        data.folder,
        data.home / RECORDING,
    )
    return Suite(
        assignment.name,
        assignment.config,
        assignment.suite,
        assignment.dataset,
        data.folder,
        recording,
        secrets,
    )


def stored_recording(assignment: Assignment, data: Data) -> Recording | None:
    """None if there is none, or if the solution, the suite or the data has changed since."""
    if not (data.home / RECORDING).exists():
        return None
    recording = Recording.read(data.home / RECORDING)
    # On Gradescope the solution is gone, and nothing can have changed.
    is_current = not assignment.solution.exists() or recording.fingerprint == _fingerprint(assignment)
    return recording if is_current and recording.data_checksum == data.checksum else None


def load_suite(assignment: Assignment, data: Data, launcher: Launcher | None = None) -> Suite:
    """The suite with an up-to-date recording, which is made first if need be."""
    if recording := stored_recording(assignment, data):
        return _suite(assignment, data, recording)
    with nullcontext(launcher) if launcher else Launcher(assignment.config.environment.preload) as launcher:
        return _record(assignment, data, launcher)


def _record(assignment: Assignment, data: Data, launcher: Launcher) -> Suite:
    print(f"Recording the reference's outputs for {assignment.name}...", file=sys.stderr)
    recording = Recording(
        fingerprint=_fingerprint(assignment),
        data_checksum=data.checksum,
        data_label=data.label,
        handout_thresholds=data.is_handouts,
        stencil=derive_stencil(assignment)[0],
    )
    suite = _suite(assignment, data, recording)
    selection = Selection(fixtures=("reference",) if data.is_handouts else ("reference", "grade"))
    result = Grader(suite, launcher).grade(assignment.solution, Options(selection, recording=True))
    problems = [result.refusal, result.error]
    for check in result.checks:
        if check.outcome is not Outcome.PASSED:
            problems.append("\n    ".join(filter(None, [f"  {check.name}", *check_lines(check), check.staff_note])))
    if any(problems):
        raise UsageError(
            "\n".join(filter(None, ["The reference fails its own suite, so nothing was recorded.", *problems]))
        )
    write_atomically(data.home / RECORDING, recording.to_bytes())
    return suite
