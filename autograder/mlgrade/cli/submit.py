"""mlgrade submit"""

import sys
from argparse import Namespace

from mlgrade.errors import UsageError
from mlgrade.student.hand_in import build_hand_in
from mlgrade.student.submit import archive_name
from mlgrade.student.workspace import Workspace


def run(arguments: Namespace) -> int:
    def ask(field: str) -> str:
        if given := getattr(arguments, field, None):
            return str(given)
        if not sys.stdin.isatty():
            raise UsageError(f"The archive's name needs your {field}. Add --{field}.")
        return input(f"Your {field}: ")

    workspace = Workspace.find()
    build_hand_in(workspace, archive_name(workspace.suite.config, ask), arguments.anyway, how_to_insist="--anyway")
    return 0
