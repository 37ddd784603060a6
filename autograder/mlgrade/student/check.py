"""Running the public tests: once, under the debugger, or after each save."""

import sys
from pathlib import Path
from typing import NoReturn

from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.intake.submission import Submission
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.run import Grader
from mlgrade.report import terminal
from mlgrade.report.checklist import show_checklist
from mlgrade.result import Check, Outcome, Result
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.watch import Memory, Saves
from mlgrade.student.workspace import Workspace
from mlgrade.worker.protocol import Aids, Place


class Checker:
    def __init__(self, workspace: Workspace, launcher: Launcher, questions: tuple[str, ...], page: Path | None) -> None:
        self._workspace, self._grader, self._page = workspace, Grader(workspace.suite, launcher), page
        self._questions = questions or tuple(question.name for question in workspace.suite.config.autograded)
        self._console = terminal.make_console()

    def _show(self, result: Result) -> None:
        show_checklist(self._console, result)
        if self._page:
            from mlgrade.report.html import render_html

            write_atomically(self._page, render_html(result, public_only=True).encode())
            self._console.print(f"Open {self._page} in a browser for curves and figures.")

    def _ask(self, prompt: str) -> str:
        self._console.print(prompt, end="", soft_wrap=True)
        command = sys.stdin.readline()
        if not command or command.strip() in ("q", "quit", "exit"):
            raise KeyboardInterrupt
        return command.rstrip("\n")

    def once(self, debug: bool) -> Result:
        selection, aids = Selection(self._questions), Aids(debug=debug, figures=bool(self._page))
        with terminal.progress(is_wanted=not debug) as on_start:
            options = Options(selection, aids=aids, on_start=on_start, on_prompt=self._ask)
            result = self._grader.judge(self._workspace.submission(), options)
        self._show(result)
        return result

    def watch(self) -> NoReturn:
        saves, memory = Saves(self._workspace), Memory()
        while True:
            try:
                self._check_changes(self._workspace.submission(), saves, memory)
            except (UsageError, OSError) as error:
                self._console.print(str(error), style="red")
            if not saves.are_pending():
                self._console.print("Waiting for your next save. Ctrl-C stops.", style="dim")
            saves.wait()
            self._console.clear()

    def _check_changes(self, submission: Submission, saves: Saves, memory: Memory) -> None:
        def report(check: Check) -> None:
            if check.outcome is not Outcome.BLOCKED and not saves.are_pending():
                terminal.show_verdict(self._console, check)

        memory.forget_changed(submission)
        touched = tuple(question for question in self._questions if question not in memory.functions)
        self._console.print(f"Checking {', '.join(touched)}" if touched else "No test is touched by this change.")
        functions: dict[str, set[Place]] = {}
        options = Options(
            Selection(touched) if touched else Selection(names=("",)),
            aids=Aids(trace="functions", figures=bool(self._page)),
            is_cancelled=saves.are_pending,
            on_check=report,
            on_trace=functions.__setitem__,
        )
        result = self._grader.judge(submission, options)
        if not saves.are_pending():
            self._show(memory.remember(result, functions))
