"""Regrading only some tests. A test's result is kept if nothing that it depends on has changed.

Failures are kept only if every test that changed passed before and still does, since they can affect one another.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from mlgrade.course.config import Config
from mlgrade.course.suite import Recording
from mlgrade.judge import decorators
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.events import Event, Finished
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.sketch import are_alike
from mlgrade.result import Outcome, Result


@dataclass(frozen=True)
class Earlier:
    """A result for the same submission. `tests` has today's tests in order, and whether each is unchanged since."""

    result: Result
    tests: Mapping[str, bool]


def _ties(run: CheckRun, config: Config) -> set[tuple[str, str]]:
    """Tests that have one of these in common are kept or run together."""
    question = run.test.question.name
    ties = {("fixture", name) for name in run.shared_fixtures}
    ties |= {("rule", question) for rule in config.rules if rule.require and question in rule.questions}
    return ties | ({("imported", "")} if decorators.read(run.test.function, "imported") else set())


def dependencies(tests: Collection[Finished], config: Config) -> dict[str, set[str]]:
    """Each test with itself and all the others that its result can depend on."""
    members: dict[tuple[str, str], set[str]] = {}
    for test in tests:
        for tie in _ties(test.run, config):
            members.setdefault(tie, set()).add(test.check.name)
    direct = {
        test.check.name: {one.name for one in test.run.test.prerequisites}.union(
            *(members[tie] for tie in _ties(test.run, config))
        )
        for test in tests
    }
    found = {}
    for name in direct:
        reached, waiting = {name}, [name]
        while waiting:
            further = direct.get(waiting.pop(), set()) - reached
            reached |= further
            waiting += further
        found[name] = reached
    return found


def worth_keeping(tests: Collection[Finished], config: Config) -> list[str]:
    """Not one that saw a slip, since which test pays for that depends on the others."""
    sound = {
        test.check.name
        for test in tests
        if test.check.outcome is Outcome.PASSED
        and not test.run.grade.has_seen_a_slip
        and not decorators.read(test.run.test.function, "leaderboard_column")
    }
    return [name for name, needed in dependencies(tests, config).items() if needed <= sound]


def _had_its_usual_inputs(run: CheckRun, recording: Recording) -> bool:
    """It would not, if it drew them from a generator that the tests which were left out use too."""
    recorded = recording.calls.get(run.test.name, {})
    return all(
        are_alike(arguments, usual)
        for name, results in run.calls.items()
        for (_, arguments), (_, usual) in zip(results, recorded.get(name, []), strict=False)
    )


def _keeping(
    kept: list[str], earlier: Earlier, recording: Recording, options: Options, judge: Callable[[Options], Result]
) -> Result | None:
    """Runs the other tests. None if they leave any doubt."""
    before, runs = earlier.result, list[CheckRun]()

    def note(event: Event) -> str | None:
        if isinstance(event, Finished):
            runs.append(event.run)
        return options.on_event(event)

    few = judge(replace(options, selection=replace(options.selection, settled=kept), mode=Mode.VERIFY, on_event=note))
    keeps_failures = not set(kept) <= set(before.keepable)
    if (
        few.status.is_provisional
        or (few.notes, few.deductions) != (before.notes, before.deductions)
        or not all(_had_its_usual_inputs(run, recording) for run in runs)
        or (keeps_failures and any(check.name not in few.keepable for check in few.checks))
    ):
        return None
    checks = {check.name: check for check in before.checks if check.name in kept}
    checks |= {check.name: check for check in few.checks}
    return structs.replace(
        few,
        checks=[checks[name] for name in earlier.tests if name in checks],
        keepable=sorted({*kept} & {*before.keepable} | {*few.keepable}),
    )


def regrade(earlier: Earlier, recording: Recording, options: Options, judge: Callable[[Options], Result]) -> Result:
    """Tries keeping every unchanged test, then those that passed, and then none."""
    before = earlier.result
    unchanged = [check.name for check in before.checks if earlier.tests.get(check.name)]
    passed = [name for name in unchanged if name in before.keepable]
    changed = {check.name for check in before.checks}.difference(unchanged)
    is_plain = before.keepable and not (before.leaderboard or before.status.is_provisional)
    choices = [unchanged] if is_plain and unchanged != passed and changed <= set(before.keepable) else []
    results = (_keeping(kept, earlier, recording, options, judge) for kept in [*choices, passed] if kept)
    return next(filter(None, results), None) or judge(options)
