"""A result in the terminal."""

import sys

from msgspec.structs import replace
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from mlgrade.report import text
from mlgrade.result import Check, Note, Outcome, Part, Result

_STYLES = {
    Outcome.PASSED: "green",
    Outcome.PARTIAL: "yellow",
    Outcome.BLOCKED: "dim",
    Outcome.UNFINISHED: "yellow",
}


def make_console() -> Console:
    return Console(file=sys.stdout, markup=False, highlight=False, emoji=False, soft_wrap=not sys.stdout.isatty())


def is_at_a_todo(check: Check, todos: list[Note]) -> bool:
    """Not so a NotImplementedError of the student's own, or of a base class, which they need to see."""
    return check.outcome is Outcome.NOT_IMPLEMENTED and check.location in (None, *(todo.location for todo in todos))


def is_untouched(checks: list[Check], todos: list[Note]) -> bool:
    """Whether nothing but open TODOs stands in the way."""
    waiting = [check for check in checks if check.outcome not in (Outcome.PASSED, Outcome.BLOCKED)]
    return bool(waiting) and all(is_at_a_todo(check, todos) for check in waiting)


def show_verdict(console: Console, check: Check) -> None:
    mark = "ok" if check.outcome is Outcome.PASSED else check.outcome.value
    score = "" if check.max_score is None else f" {text.points(check.score)}/{text.points(check.max_score)}"
    hidden = "" if check.public else " (hidden)"
    console.print(
        Text.assemble("  ", (f"[{mark}{score}]", _STYLES.get(check.outcome, "red")), f" {check.title}", (hidden, "dim"))
    )


def show_check(console: Console, check: Check) -> None:
    show_verdict(console, check)
    curves = [text.sparkline(exhibit) for exhibit in check.exhibits if exhibit.kind == "curve"]
    for line in [*text.check_lines(check), *(curves if console.encoding.startswith("utf") else [])]:
        console.print(Padding.indent(Text(line), 6) if console.is_terminal else f"      {line}")


def show_checks(console: Console, checks: list[Check]) -> None:
    """One mistake is told once: a test that fails as the one before it did only names it."""
    told: dict[tuple[str, object], str] = {}
    for check in checks:
        key = check.problem, check.location
        if check.outcome is Outcome.CRASHED and told.setdefault(key, check.title) != check.title:
            check = replace(check, call="", problem=f'Same error as "{told[key]}".', hint="", location=None, output="")
        show_check(console, check)


def show_todos(console: Console, todos: list[Note]) -> None:
    for todo in todos:
        console.print(f"TODO {text.printable(str(todo))}")


def show_remarks(console: Console, result: Result) -> None:
    for deduction in result.deductions:
        console.print(
            Text.assemble((f"{text.deduction_title(deduction)}: ", "bold red"), text.deduction_text(deduction))
        )
    for note in result.notes:
        console.print(f"Note: {text.printable(str(note))}")
    if status := text.status_line(result):
        console.print(status, style="bold red")


def _heading(result: Result, part: Part) -> str:
    extra = " (extra credit)" if part.extra_credit else ""
    return f"{part.name}{extra}: {text.points(result.question_score(part.name))}/{text.points(part.points)}"


def show(result: Result, reveal: bool = False) -> None:
    console, release = make_console(), result.release and f", release {result.release}"
    console.print(f"{result.assignment}{release}. Data: {result.data}.", style="bold")
    for part in result.parts:
        if checks := result.checks_of(part.name):
            collapsed = is_untouched(checks, result.todos) and not any(check.score for check in checks)
            console.print(
                ("" if collapsed else "\n") + _heading(result, part) + (", not started" if collapsed else ""),
                style="bold",
            )
            show_checks(console, [] if collapsed else checks)
    console.print()
    show_todos(console, result.todos)
    show_remarks(console, result)
    for line in text.staff_lines(result, reveal):
        console.print(f"For staff: {line}", style="yellow")
    if manual := text.manual_line(result):
        console.print(manual)
    console.print(text.score_line(result), style="bold")
