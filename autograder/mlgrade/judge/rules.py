"""Applying the per-question rules of assignment.toml to what the workers saw."""

from collections.abc import Iterator
from dataclasses import dataclass

from mlgrade.course.config import Config, Rule
from mlgrade.judge.events import Finished
from mlgrade.judge.explain import explain_rule
from mlgrade.result import EARLIEST_FIRST, Location


@dataclass(frozen=True)
class Breach:
    """`seen_in` is the test that brought it to light."""

    rule: Rule
    question: str | None
    reason: str
    location: Location | None
    seen_in: Finished


def _in_one_test(config: Config, test: Finished, required_and_seen: set[tuple[str, str]]) -> Iterator[Breach]:
    run, question = test.run, test.check.question
    for rule in config.rules:
        if rule.require:
            # A required call is missing only if the question earned something without it.
            is_due = question in rule.questions and run.test.is_wanted and test.check.score
            if is_due and (rule.name, question) not in required_and_seen:
                yield Breach(rule, question, explain_rule(rule, ""), None, test)
        elif rule.name in run.rules_seen:
            target, location = run.rules_seen[rule.name]
            yield Breach(rule, question, explain_rule(rule, target), location, test)
        if rule.name in run.grade.broken_rules:
            for scope in rule.questions or [""]:
                yield Breach(rule, scope or None, run.grade.broken_rules[rule.name], None, test)


def breaches(config: Config, tests: list[Finished]) -> list[Breach]:
    """A rule counts once in each of its questions, for the test that students see first."""
    seen = {(name, test.check.question) for test in tests for name in test.run.rules_seen}
    # The call might have come in a test that we failed to run.
    seen |= {
        (rule.name, test.check.question) for test in tests if test.check.outcome.is_provisional for rule in config.rules
    }
    found: dict[tuple[str, str | None], Breach] = {}
    for test in sorted(tests, key=lambda test: EARLIEST_FIRST.index(test.check.visibility)):
        for breach in _in_one_test(config, test, seen):
            found.setdefault((breach.rule.name, breach.question), breach)
    return list(found.values())
