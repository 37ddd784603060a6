"""The wording that every report shares, as plain text."""

import re

from mlgrade.result import Check, Deduction, Exhibit, Outcome, Result, Status

_UNPRINTABLE = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]"
)
_BARS = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH = 40


def printable(text: str) -> str:
    """Without terminal commands, NULs and lone surrogates."""
    return _UNPRINTABLE.sub("", text)


def points(value: float) -> str:
    return f"{round(value, 2):g}"


def sparkline(curve: Exhibit) -> str:
    values = curve.rows[0]
    finite = [value for value in values if value is not None]
    if not finite:
        return f"{curve.title}: NaN throughout"
    low, span = min(finite), (max(finite) - min(finite)) or 1
    width = min(len(values), _SPARK_WIDTH)
    picked = [values[index * (len(values) - 1) // max(1, width - 1)] for index in range(width)]
    bars = "".join("?" if value is None else _BARS[round((value / span - low / span) * 7) % 8] for value in picked)
    return f"{curve.title}: {finite[0]:.3g} {bars} {'NaN' if values[-1] is None else f'{finite[-1]:.3g}'}"


def check_lines(check: Check) -> list[str]:
    """The call, the problem, a hint and the student's own line."""
    lines = [check.call, check.problem, *map(str, check.measurements), check.hint and f"Hint: {check.hint}"]
    if check.location:
        lines.append(f"{check.location}: {check.location.code}")
    if check.output.strip():
        lines += ["Printed:", *(f"  {line}" for line in check.output.rstrip().splitlines())]
    return [printable(line) for line in lines if line]


def deduction_title(deduction: Deduction) -> str:
    scope = deduction.question or "the total"
    if deduction.percent:
        return f"-{points(deduction.percent)}% from {scope}"
    return f"Zero for {scope}" if deduction.points is None else f"-{points(deduction.points)} from {scope}"


def deduction_text(deduction: Deduction) -> str:
    where = f" ({deduction.location}: {deduction.location.code})" if deduction.location else ""
    return printable(deduction.reason + where)


def score_line(result: Result) -> str:
    line = f"Score: {points(result.score)}/{points(result.max_score)}"
    if result.deductions:
        line += f" (before deductions: {points(result.earned)})"
    return f"{line}, provisional" if result.status.is_provisional else line


def status_line(result: Result) -> str:
    return printable(
        {
            Status.GRADED: "",
            Status.REFUSED: f"The upload could not be graded. {result.refusal}",
            Status.UNFINISHED: "Time ran out before every test had finished. Ask the course staff to run it again.",
            Status.GRADER_ERROR: "The autograder failed, through no fault of yours. This score is not final; "
            "please tell the course staff.",
        }[result.status]
    )


def manual_line(result: Result) -> str:
    manual = [f"{part.name} ({points(part.points)})" for part in result.parts if part.manual]
    return f"Graded by the course staff, and not in this score: {', '.join(manual)}." if manual else ""


def staff_note(check: Check) -> str:
    return printable(" ".join(filter(None, [check.staff_note, check.trace and f"({check.trace})"])))


def fault_lines(result: Result) -> list[str]:
    """What kept this submission from a final grade."""
    failed = (check for check in result.checks if check.outcome is Outcome.GRADER_ERROR and staff_note(check))
    return list(filter(None, [printable(result.error), *(f"{check.name}: {staff_note(check)}" for check in failed)]))


def staff_lines(result: Result, everything: bool) -> list[str]:
    """Faults of ours and standing notes; with `everything`, also what hidden tests withhold from students."""
    others = (check for check in result.checks if everything and check.outcome is not Outcome.GRADER_ERROR)
    withheld = (f"{check.name}: {staff_note(check)}" for check in others if staff_note(check))
    return [*fault_lines(result), *map(printable, result.staff_notes), *withheld]
