"""mlgrade check"""

from argparse import Namespace

from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.workspace import Workspace


def run(arguments: Namespace) -> int:
    workspace = Workspace.find()
    config = workspace.suite.config
    questions = tuple(config.find_question(name).name for name in arguments.questions)
    with Launcher(config.environment.preload) as launcher:
        from mlgrade.student.check import Checker  # while the fork server is busy with its own imports

        checker = Checker(workspace, launcher, questions, arguments.html)
        if arguments.watch:
            checker.watch()
        return int(not checker.once(arguments.debug).is_perfect)
