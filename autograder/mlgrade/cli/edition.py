"""mlgrade edition"""

from argparse import Namespace

from mlgrade.authoring.editions import register
from mlgrade.course.assignment import RELEASES, Assignment


def run(arguments: Namespace) -> int:
    assignment = Assignment.find(arguments.name)
    edition = register(assignment, arguments.path, arguments.label)
    print(f"Registered as `{edition.name}`: {', '.join(edition.starter)}")
    print(f"Commit {assignment.suite / RELEASES}. For Gradescope, run `mlgrade package {assignment.name}` again.")
    return 0
