"""The inputs of one pass over the tests. Only `loading` and `slip_payers` change during it."""

from dataclasses import dataclass, field

from mlgrade.course.suite import Suite
from mlgrade.intake.submission import Submission
from mlgrade.judge.loading import Loading
from mlgrade.judge.options import Options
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
    slip_payers: dict[tuple[str, ...], str] = field(default_factory=dict)  # the test that each slip is charged to
