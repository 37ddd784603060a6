"""What the TA reads after an import."""

from collections.abc import Sequence
from pathlib import Path

from mlgrade.course.assignment import SUITES
from mlgrade.importing.draft import Draft
from mlgrade.report.text import points, printable

_MOST_FILES = 20
_WARNING = """As in the old tool, an imported test runs in the student's process: its verdict comes from there, and code
that sets out to cheat can read the test or change its result. Tests of mlgrade's own have neither weakness, and can
take the place of imported ones, one at a time."""


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    return ["\n  ".join([heading, *dict.fromkeys(lines)])] if lines else []


def _few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_FILES} more" if len(names) > _MOST_FILES else ""
    return ", ".join(names[:_MOST_FILES]) + more or "nothing"


def report(draft: Draft, course: Path) -> str:
    name, tests, limits = draft.name, [test for test in draft.tests if not test.is_preview], draft.limits
    manual = sum(filter(None, draft.questions.values()))
    summary = [
        f"Imported {len(tests)} test{'s' * (len(tests) != 1)} from {draft.settings.tool}, "
        f"worth {points(sum(test.found.weight or 0 for test in tests))} points"
        + (f", and {points(manual)} points to mark by hand." if manual else "."),
        f"Wrote {course / SUITES / name} and {course / 'solution' / name}.",
        f"Students hand in: {_few([*draft.editable, *draft.required])}",
        f"With the starter code they get: {_few([*draft.given, *draft.locked])}",
        f"Public tests, which they can read and run: {sum(test.is_public for test in draft.tests)}, "
        f"with {_few(sorted(draft.public))}. To keep a file from them, import with --hidden FILE.",
        f"Each test has {limits.test_seconds:g} s and {limits.memory_mb} MB; assignment.toml sets these limits.",
    ]
    remarks = list(draft.remarks)
    if not draft.has_solution:
        remarks.append(
            f"There is no solution, so nothing shows that the tests can be passed here. Put it in solution/{name}, "
            "in place of the starter code that is there now."
        )
    parts = [
        "\n".join(summary),
        *_listed("Not carried over:", draft.left_behind),
        *_listed("Please note:", remarks),
        *_listed("The solution does not pass these tests. Find out why before you grade:", draft.failures),
        _WARNING,
        f"Next: mlgrade verify {name}\nKeep this folder private: it holds the solution and the hidden tests.",
    ]
    return printable("\n\n".join(parts))
