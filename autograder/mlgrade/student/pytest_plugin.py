"""Named in the student zip's pytest.ini, so that plain `pytest` and editors' test panels run the public tests."""

import pytest

from mlgrade.errors import UsageError
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.plugin import Judge
from mlgrade.judge.run import Grader
from mlgrade.report import text
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.workspace import Workspace

_JUDGE = pytest.StashKey[Judge]()


def pytest_configure(config: pytest.Config) -> None:
    try:
        workspace = Workspace.find(config.rootpath)
        submission = workspace.submission()
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    launcher = Launcher(workspace.suite.config.environment.preload)
    config.add_cleanup(lambda: launcher.__exit__())
    judge = Judge(Grader(workspace.suite, launcher).grading(submission, Options(mode=Mode.PLAIN_PYTEST)))
    config.stash[_JUDGE] = judge
    config.pluginmanager.register(judge)


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter", config: pytest.Config) -> None:
    result = config.stash[_JUDGE].result()
    deductions = (f"{text.deduction_title(lost)}: {text.deduction_text(lost)}" for lost in result.deductions)
    for line in [*deductions, *map(str, result.notes), *text.staff_lines(result, everything=False)]:
        terminalreporter.write_line(text.printable(line))
