"""mlgrade submit"""

import sys
from argparse import Namespace

from mlgrade.errors import UsageError
from mlgrade.files import write_atomically, zip_bytes
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.progress import progress
from mlgrade.judge.run import Grader
from mlgrade.report import terminal
from mlgrade.result import Result
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.submit import archive_files, archive_name
from mlgrade.student.workspace import Workspace


def _check_rules(workspace: Workspace) -> Result:
    """Rules about calls are seen only while code runs, so their questions' public tests run."""
    config, submission = workspace.suite.config, workspace.submission()
    questions = tuple({question for rule in config.rules if rule.targets for question in rule.questions})
    if not questions:
        return Result(
            assignment="", deductions=[*submission.deductions], notes=[*submission.notes], todos=[*submission.todos]
        )
    with Launcher(config.environment.preload) as launcher, progress() as on_event:
        return Grader(workspace.suite, launcher).judge(submission, Options(Selection(questions), on_event=on_event))


def run(arguments: Namespace) -> int:
    def ask(field: str) -> str:
        if given := getattr(arguments, field, None):
            return str(given)
        if not sys.stdin.isatty():
            raise UsageError(f"The archive's name needs your {field}. Add --{field}.")
        return input(f"Your {field}: ")

    workspace = Workspace.find()
    archive = workspace.folder / archive_name(workspace, ask)
    result, console = _check_rules(workspace), terminal.make_console()
    terminal.show_todos(console, result.todos)
    terminal.show_remarks(console, result)
    if result.deductions and not arguments.anyway:
        raise UsageError("Nothing was built, because this would lose points. Fix the above, or add --anyway.")
    files = archive_files(workspace)
    write_atomically(archive, zip_bytes(files))
    console.print(f"Wrote {archive} with: {', '.join(files)}\nUpload it yourself; nothing has been sent.")
    return 0
