"""Building the hand-in, after the checks for what would lose points."""

from mlgrade.errors import UsageError
from mlgrade.files import write_atomically, zip_bytes
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.progress import progress
from mlgrade.judge.run import Grader
from mlgrade.report import terminal
from mlgrade.result import Result
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.submit import archive_files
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


def _unusable_answers(workspace: Workspace) -> list[str]:
    """Hidden tests may be the only ones to ask for them."""
    answers, read = workspace.submission().answers, workspace.suite.recording.patterns_read
    return [answers.problems.get(one, f"{one} is missing.") for one in read if not answers.patterns.get(one)]


def build_hand_in(workspace: Workspace, name: str, anyway: bool, how_to_insist: str) -> None:
    result, console = _check_rules(workspace), terminal.make_console()
    terminal.show_todos(console, result.todos)
    terminal.show_remarks(console, result)
    unusable = _unusable_answers(workspace)
    for problem in unusable:
        console.print(f"{problem} The tests that read it would fail.")
    if (result.deductions or unusable) and not anyway:
        raise UsageError(f"Nothing was built, because this would lose points. Fix the above, or add {how_to_insist}.")
    files = archive_files(workspace)
    write_atomically(workspace.folder / name, zip_bytes(files))
    console.print(f"Wrote {workspace.folder / name} with: {', '.join(files)}")
    console.print("Upload it yourself; nothing has been sent.")
