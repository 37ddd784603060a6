"""What the TA's commands start with."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from mlgrade.course.assignment import Assignment
from mlgrade.course.data import Data, open_data
from mlgrade.sandbox.launcher import Launcher

if TYPE_CHECKING:
    from mlgrade.judge.run import Grader


class Opened(NamedTuple):
    assignment: Assignment
    data: Data
    grader: "Grader"


@contextmanager
def opened(arguments: Namespace) -> Iterator[Opened]:
    assignment = Assignment.find(arguments.name)
    with Launcher(assignment.config.environment.preload) as launcher:
        # Imported here, while the fork server is busy with its own imports.
        from mlgrade.authoring.record import load_suite
        from mlgrade.judge.run import Grader

        data = open_data(assignment, getattr(arguments, "stand_in", False))
        yield Opened(assignment, data, Grader(load_suite(assignment, data, launcher), launcher))
