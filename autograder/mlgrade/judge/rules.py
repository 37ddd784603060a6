"""Applying the per-question rules of assignment.toml to what the workers saw."""

from mlgrade.course.config import Config, Rule
from mlgrade.errors import UsageError
from mlgrade.intake.submission import Submission
from mlgrade.judge.explain import explain_rule
from mlgrade.judge.grade import Grade
from mlgrade.judge.plan import Step
from mlgrade.judge.workers import Turn
from mlgrade.result import Deduction, Location


class Referee:
    """A rule counts once in each of its questions, however often it is broken."""

    def __init__(self, config: Config, submission: Submission) -> None:
        self._rules = {rule.name: rule for rule in config.rules}
        self._submission = submission
        self._settled: set[tuple[str, str | None]] = set()

    def review(self, step: Step, turn: Turn, grade: Grade) -> Deduction | None:
        """The first deduction that this test brought to light, if any."""
        before = len(self._submission.deductions)
        for name, (target, location) in turn.rules_seen.items():
            rule = self._rules[name]
            if rule.require:
                self._settled.add((name, step.question.name))
            else:
                self._penalise(rule, step.question.name, explain_rule(rule, target), location)
        for name, reason in grade.broken_rules.items():
            if name not in self._rules:
                raise UsageError(f"assignment.toml has no rule named {name!r}.")
            scopes: list[str | None] = [*self._rules[name].questions]
            for question in scopes or [None]:
                self._penalise(self._rules[name], question, reason, None)
        return next(iter(self._submission.deductions[before:]), None)

    def close(self, steps: list[Step]) -> None:
        """A required call is missing only if the question earned something without it."""
        earning = {step.question.name for step in steps if step.check.score}
        for rule in self._rules.values():
            for question in rule.questions if rule.require else []:
                if question in earning:
                    self._penalise(rule, question, explain_rule(rule, ""), None)

    def _penalise(self, rule: Rule, question: str | None, reason: str, location: Location | None) -> None:
        if (rule.name, question) not in self._settled:
            self._settled.add((rule.name, question))
            self._submission.penalise(rule.name, rule.penalty, reason, question, location)
