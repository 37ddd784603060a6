"""Running the public tests: once, under the debugger, or after each save."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from mlgrade.course.packages import MISSING, version_of
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.intake.submission import Submission
from mlgrade.judge.events import Event, Finished, Prompted
from mlgrade.judge.options import Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.progress import progress
from mlgrade.judge.run import Grader
from mlgrade.judge.summary import is_reported
from mlgrade.report import terminal, text
from mlgrade.report.checklist import show_checklist
from mlgrade.result import Note, Outcome, Result
from mlgrade.sandbox.launcher import Launcher
from mlgrade.student.watch import Memory, Saves, functions_behind
from mlgrade.student.workspace import Workspace
from mlgrade.worker.protocol import Observing


def _other_versions(workspace: Workspace) -> list[Note]:
    listed = {canonicalize_name(name) for name in ["numpy", *workspace.suite.config.environment.packages]}
    pairs = {name: (version_of(name), theirs) for name, theirs in workspace.suite.recording.packages.items()}
    others = [
        f"{name} {ours} (autograder: {theirs})"
        for name, (ours, theirs) in pairs.items()
        if name in listed and ours not in (theirs, MISSING)
    ]
    return [Note(f"A result may differ on the autograder, since you have {', '.join(others)}.")] if others else []


def public_points(result: Result) -> str:
    extra = {part.name for part in result.parts if part.extra_credit}
    most = sum(check.max_score or 0 for check in result.checks if check.question not in extra)
    return f"Public points: {text.points(result.score)}/{text.points(most)}"


class Checker:
    def __init__(self, workspace: Workspace, launcher: Launcher, questions: tuple[str, ...], page: Path | None) -> None:
        self._workspace, self._grader, self._page = workspace, Grader(workspace.suite, launcher), page
        self._questions = questions or tuple(question.name for question in workspace.suite.config.autograded)
        self._console = terminal.make_console()

    def _show(self, result: Result) -> Result:
        """Returns it with what was added for the student."""
        result.release = self._workspace.suite.history.release
        if any(check.outcome in (Outcome.WRONG, Outcome.CRASHED) for check in result.checks):
            result = replace(result, notes=[*result.notes, *_other_versions(self._workspace)])
        show_checklist(self._console, result)
        release = result.release and f" (release {result.release})"
        self._console.print(public_points(result) + release, style="bold")
        if self._page:
            from mlgrade.report.html import render_html

            write_atomically(self._page, render_html(result, public_only=True).encode())
            self._console.print(f"Open {self._page} in a browser for curves and figures.")
        return result

    def _ask(self, event: Event) -> str | None:
        if not isinstance(event, Prompted):
            return None
        self._console.print(event.text, end="", soft_wrap=True)
        command = sys.stdin.readline()
        if not command or command.strip() in ("q", "quit", "exit"):
            raise KeyboardInterrupt
        return command.rstrip("\n")

    def once(self, debug: bool, figures: bool = False) -> Result:
        selection, observing = Selection(self._questions), Observing(debug=debug, figures=figures or bool(self._page))
        with nullcontext(self._ask) if debug else progress() as on_event:
            options = Options(selection, observing=observing, on_event=on_event)
            result = self._grader.judge(self._workspace.submission(), options)
        return self._show(result)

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
        tests: dict[str, Finished] = {}

        def report(event: Event) -> None:
            if isinstance(event, Finished):
                tests[event.check.name] = event
                if is_reported(event) and event.check.outcome is not Outcome.BLOCKED and not saves.are_pending():
                    terminal.show_verdict(self._console, event.check)

        memory.forget_changed(submission)
        touched = tuple(question for question in self._questions if question not in memory.functions)
        self._console.print(f"Checking {', '.join(touched)}" if touched else "No test is touched by this change.")
        options = Options(
            Selection(touched),
            observing=Observing(trace="functions", figures=bool(self._page)),
            is_cancelled=saves.are_pending,
            on_event=report,
        )
        result = self._grader.judge(submission, options)
        if not saves.are_pending():
            runs = [test.run for test in tests.values()]
            self._show(memory.remember(result, {question: functions_behind(question, runs) for question in touched}))
