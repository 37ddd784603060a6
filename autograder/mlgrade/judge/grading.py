"""The inputs of one grading, which nothing changes."""

from dataclasses import dataclass

from mlgrade.course.suite import Suite
from mlgrade.intake.submission import Submission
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
