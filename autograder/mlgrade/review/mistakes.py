"""Grouping the students who fail a test with the same wrong result, or break a rule in the same way."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from mlgrade.files import checksum
from mlgrade.result import Check, Deduction, Outcome, Result

Who = TypeVar("Who", bound=Hashable)
_MISTAKES = (Outcome.WRONG, Outcome.PARTIAL, Outcome.CRASHED, Outcome.TOO_SLOW, Outcome.OUT_OF_MEMORY)
_REAL_NUMBER = re.compile(r"-?\b\d+(?:\.\d+(?:e[+-]?\d+)?|e[+-]?\d+)")
# Where the mistake is, and what the student called things, differ among those who make it.
_THEIR_OWN = re.compile(r"\b(?:line|cell) \d+|\b0x[0-9a-f]+|(?:name|variable) '\w+'|Did you mean.*")


def function_of(check: Check) -> str:
    """The test's name without its file and parameters."""
    return check.name.rpartition("::")[2].partition("[")[0]


def _rounded(value: float) -> str:
    return f"{round(value, 9) + 0:.3g}"


def _plain(text: str) -> str:
    return _REAL_NUMBER.sub(lambda number: _rounded(float(number[0])), _THEIR_OWN.sub("", text))


def _wrong_result(check: Check) -> str:
    """As the test describes it. For a hidden test the values are in the note for staff."""
    values = [_rounded(measured.value) for measured in check.measurements]
    return _plain("\n".join([check.name, check.outcome, check.problem, check.staff_note, check.hint, *values]))


@dataclass(eq=False)
class Mistake(Generic[Who]):
    """`checks` has the same tests for each member; for a broken rule it has none, and `deductions` is set.

    `only_this` are the members who fail nothing else.
    """

    id: str
    question: str
    checks: dict[Who, list[Check]]
    deductions: dict[Who, Deduction]
    only_this: list[Who]

    @property
    def members(self) -> list[Who]:
        return list(self.checks)

    @property
    def may_be_right(self) -> bool:
        """A real mistake usually fails more than one test."""
        tests = {function_of(check) for check in self.checks[self.members[0]]}
        return len(tests) == 1 and len(self.only_this) > len(self.checks) / 2


def _failures(result: Result) -> set[str]:
    failed = (check for check in result.checks if check.outcome not in (Outcome.PASSED, Outcome.BLOCKED))
    return {function_of(check) for check in failed}


def _id(text: str) -> str:
    return checksum({text: b""})[:12]


def _by_test(results: dict[Who, Result]) -> Iterator[Mistake[Who]]:
    """Tests of one question that the same students fail are one mistake."""
    alike: dict[tuple[str, str], dict[Who, Check]] = defaultdict(dict)
    for who, result in results.items():
        for check in (check for check in result.checks if check.outcome in _MISTAKES):
            alike[check.question, _wrong_result(check)][who] = check
    failures = {who: _failures(result) for who, result in results.items()}
    found: dict[tuple[str, frozenset[Who]], Mistake[Who]] = {}
    for (question, wrong_result), checks in alike.items():
        blank = Mistake[Who](_id(wrong_result), question, {who: [] for who in checks}, {}, [])
        mistake = found.setdefault((question, frozenset(checks)), blank)
        for who, check in checks.items():
            mistake.checks[who].append(check)
    for mistake in found.values():
        mistake.only_this = [who for who, own in mistake.checks.items() if failures[who] <= set(map(function_of, own))]
        yield mistake


def _by_rule(results: dict[Who, Result]) -> Iterator[Mistake[Who]]:
    alike: dict[tuple[str, str], dict[Who, Deduction]] = defaultdict(dict)
    for who, result in results.items():
        for lost in result.deductions:
            alike[lost.question or "", _plain(f"{lost.rule}\n{lost.reason}")][who] = lost
    for (question, reason), deductions in alike.items():
        yield Mistake(_id(question + reason), question, {who: [] for who in deductions}, deductions, [])


def find_mistakes(results: Iterable[tuple[Who, Result]]) -> list[Mistake[Who]]:
    """The largest group first. Work that was not begun is no mistake."""
    by_who = dict(results)
    return sorted([*_by_test(by_who), *_by_rule(by_who)], key=lambda mistake: -len(mistake.checks))
