"""The student's view of the public tests: what went wrong, then where each question stands."""

from rich.console import Console
from rich.text import Text

from mlgrade.report import terminal, text
from mlgrade.result import Check, Outcome, Part, Result

_STYLES = {"done": "green", "failing": "red", "not started": "dim", "in progress": "yellow", "blocked": "yellow"}


def _state(result: Result, part: Part) -> str:
    checks = result.checks_of(part.name)
    if all(check.outcome is Outcome.PASSED for check in checks):
        return "failing" if any(lost.question == part.name for lost in result.deductions) else "done"
    if terminal.is_untouched(checks, result.todos):
        return "in progress" if any(check.score for check in checks) else "not started"
    return "blocked" if all(check.outcome in (Outcome.PASSED, Outcome.BLOCKED) for check in checks) else "failing"


def _is_worth_showing(check: Check, result: Result, state: str) -> bool:
    """Work that has not been started needs only its TODO, and so do the tests that wait for it."""
    if check.outcome is Outcome.BLOCKED:
        blockers = (other for other in result.checks if other.title == check.blocked_by)
        return state == "blocked" or not any(terminal.is_at_a_todo(other, result.todos) for other in blockers)
    is_failing = check.outcome is not Outcome.PASSED and not terminal.is_at_a_todo(check, result.todos)
    return is_failing or bool(check.measurements)


def show_checklist(console: Console, result: Result) -> None:
    parts = [part for part in result.parts if result.checks_of(part.name)]
    for part in parts:
        state = _state(result, part)
        if shown := [check for check in result.checks_of(part.name) if _is_worth_showing(check, result, state)]:
            console.print(f"\n{part.name}", style="bold")
            terminal.show_checks(console, shown)
    console.print()
    terminal.show_remarks(console, result)
    for line in text.staff_lines(result, everything=False):
        console.print(f"For staff: {line}", style="yellow")
    width, hidden = max((len(part.name) for part in parts), default=0), 0.0
    for part in parts:
        public = sum(check.max_score or 0 for check in result.checks_of(part.name))
        hidden += part.points - public
        score = f"{text.points(result.question_score(part.name))}/{text.points(public)}"
        state, extra = _state(result, part), " (extra credit)" if part.extra_credit else ""
        console.print(Text.assemble(f"  {part.name:{width}}  ", (f"{state:11}", _STYLES[state]), f" {score:>7}{extra}"))
    waiting = [check.location for check in result.checks if check.outcome is Outcome.NOT_IMPLEMENTED]
    if todo := next((todo for place in waiting for todo in result.todos if todo.location == place), None):
        console.print(f"\nNext TODO: {text.printable(str(todo))}", style="bold")
    elif result.todos:
        console.print(f"\nStill open: {text.printable(str(result.todos[0]))}", style="bold")
    manual = sum(part.points for part in result.parts if part.manual)
    held = f"Hidden tests of these questions hold {text.points(hidden)} more point{'s' * (hidden != 1)}"
    console.print(
        f"\nThese are the public tests. {held if round(hidden, 4) else 'These questions have no hidden points'}"
        + (f", and staff grade {text.points(manual)} by hand." if manual else ".")
    )
