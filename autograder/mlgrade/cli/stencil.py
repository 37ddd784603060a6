"""mlgrade stencil"""

from argparse import Namespace

from mlgrade.authoring.stencil import write_stencil
from mlgrade.course.assignment import Assignment


def run(arguments: Namespace) -> int:
    assignment = Assignment.find(arguments.name)
    others = write_stencil(assignment)
    print(f"Wrote {', '.join(assignment.config.files.all)} to {assignment.stencil}")
    if others:
        print(f"Also there, and no part of the stencil: {', '.join(others[:10])}")
    return 0
