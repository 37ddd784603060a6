"""The inputs of one pass over the tests. Only `loading`, `answers` and `slip_payers` change during it."""

from dataclasses import dataclass, field

from mlgrade.course.suite import Suite
from mlgrade.intake.submission import Submission
from mlgrade.judge.loading import Loading
from mlgrade.judge.options import Options
from mlgrade.judge.shared_files import SharedFiles
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.protocol import Layers


@dataclass(frozen=True)
class Grading:
    suite: Suite
    submission: Submission
    launcher: Launcher
    layers: Layers
    options: Options
    loading: Loading = field(default_factory=Loading)
    answers: SharedFiles = field(default_factory=SharedFiles)
    hides_changes: bool = False  # to arguments that the reference leaves alone
    slip_payers: dict[tuple[str, ...], str] = field(default_factory=dict)  # the test that each slip is charged to
