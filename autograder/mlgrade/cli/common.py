"""How the commands that grade one upload start."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.sandbox.launcher import Launcher

if TYPE_CHECKING:
    from mlgrade.judge.run import Grader


@contextmanager
def opened(arguments: Namespace) -> Iterator[tuple[Assignment, "Grader"]]:
    assignment = Assignment.find(arguments.name)
    with Launcher(assignment.config.environment.preload) as launcher:
        # Imported here, while the fork server is busy with its own imports.
        from mlgrade.authoring.record import load_suite
        from mlgrade.judge.run import Grader

        yield assignment, Grader(load_suite(assignment, open_data(assignment, arguments.stand_in), launcher), launcher)
