"""Each test's score from mlgrade and from the real tool. Usage: python compare.py [TOOL ...], or `make imported`."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from originals import submissions, write_original
from peers import PEERS, TOOLS, Command, Scores, nbgrader_scores

from mlgrade.authoring.record import load_suite
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader
from mlgrade.result import Result, Status
from mlgrade.sandbox.launcher import Launcher


@contextmanager
def imported(course: Path, *arguments: str | Path) -> Iterator[Grader]:
    course.mkdir()
    subprocess.run(
        [sys.executable, "-m", "mlgrade", "import", "a", *arguments], cwd=course, check=True, capture_output=True
    )
    assignment = Assignment.find("a", course)
    with Launcher(assignment.config.environment.preload) as launcher:
        yield Grader(load_suite(assignment, open_data(assignment, False), launcher), launcher)


def scores_of(result: Result) -> Scores:
    assert result.status is Status.GRADED, result
    tests = {check.title.removesuffix(" (case 1)"): check.score for check in result.checks}
    return tests | {f"leaderboard {entry.name}": entry.value or 0 for entry in result.leaderboard}


def differences(ours: Scores, theirs: Scores) -> list[str]:
    """A test that a tool does not report earns nothing there. Scores are kept to four decimals."""
    pairs = {name: (ours.get(name, 0), theirs.get(name, 0)) for name in ours | theirs}
    return [f"{name}: {one}, not {other}" for name, (one, other) in pairs.items() if abs(one - other) > 2e-4]


def _total(scores: Scores | None) -> str:
    return f"{sum(score for name, score in scores.items() if 'leaderboard' not in name):.4g}" if scores else "none"


def compare(kind: str, folder: Path) -> int:
    faults, right, slowest = 0, Scores(), 0.0
    print(f"\n{kind:36}mlgrade  real tool", flush=True)
    with imported(folder / "course", *write_original(kind, folder / "original")) as grader:
        tool = TOOLS[kind](folder / "original")
        for number, submission in enumerate(submissions(kind)):
            upload = Path(shutil.copytree(tool.work, folder / f"upload{number}"))
            submission.apply_to(upload / (submission.file or tool.main))
            ours = scores_of(grader.grade(upload, Options(jobs=1)))
            # For an endless loop, this stands for Gradescope's timeout. nbgrader gives up on a cell after 30 s.
            started, patience = time.monotonic(), 600 if submission.loses is None else 60 + 2 * slowest
            theirs = tool.grading(upload, folder / f"real{number}").run(patience)
            slowest = max(slowest, time.monotonic() - started) if submission.loses is None else slowest
            right = right or theirs
            if submission.loses is None:
                problems, verdict = differences(ours, theirs or {}), "the same for each test"
            else:
                fair = right | dict.fromkeys(submission.loses, 0)
                problems = differences(ours, fair)
                verdict = "fair in mlgrade only" if differences(theirs or {}, fair) else "fair in both"
            faults += bool(problems)
            print(
                f"  {submission.name:36}{_total(ours):>5}{_total(theirs):>11}  {'; '.join(problems) or verdict}",
                flush=True,
            )
    return faults


def nbgraders_example(folder: Path) -> int:
    """The course that nbgrader's package has for its user guide: two notebooks, and two students."""
    (guide,) = PEERS.parent.glob("lib/*/site-packages/nbgrader/docs/source/user_guide")
    faults = 0
    print(f"\n{'the example in nbgrader':36}mlgrade  real tool")
    with imported(folder / "course", guide / "source/ps1") as grader:
        for upload in sorted(guide.glob("submitted/*/ps1")):
            real = folder / upload.parent.name
            shutil.copytree(guide / "source/ps1", real / "source/ps1")
            shutil.copytree(upload, real / "submitted/student/ps1")
            Command([PEERS / "nbgrader", "generate_assignment", "ps1"], real).run()
            Command([PEERS / "nbgrader", "autograde", "ps1"], real).run()
            ours, theirs = scores_of(grader.grade(upload, Options(jobs=1))), nbgrader_scores(real / "gradebook.db")
            faults += bool(problems := differences(ours, theirs))
            verdict = "; ".join(problems) or "the same for each test"
            print(f"  {real.name:36}{_total(ours):>5}{_total(theirs):>11}  {verdict}")
    return faults


if __name__ == "__main__":
    faults = 0
    for name in sys.argv[1:] or [*TOOLS, "example"]:
        with tempfile.TemporaryDirectory() as scratch:
            faults += nbgraders_example(Path(scratch)) if name == "example" else compare(name, Path(scratch))
    sys.exit(f"\n{faults} submissions were scored wrongly." if faults else 0)
