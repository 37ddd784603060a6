"""Which tests run again, and to what effect: after a statement was cut short, or an argument was overwritten."""

from mlgrade.judge.events import Finished
from mlgrade.judge.loading import Loading
from mlgrade.result import Outcome

_SETTLED = (Outcome.PASSED, Outcome.NOT_IMPLEMENTED, Outcome.UNFINISHED)


def in_doubt(tests: dict[str, Finished]) -> set[str]:
    any_cut_short = any(test.run.was_cut_short for test in tests.values())
    doubted: set[str] = set()
    for name, test in tests.items():  # prerequisites come first
        run = test.run
        if run.blocked_by:
            is_doubted = any(prerequisite.name in doubted for prerequisite in run.test.prerequisites)
        else:  # work that tests share may have been done under another of them
            is_doubted = run.was_cut_short or (any_cut_short and "workers" in run.test.item.fixturenames)
        if is_doubted and test.check.outcome not in _SETTLED:
            doubted.add(name)
    return doubted


def loading_with_full_time(first: Loading, tests: dict[str, Finished]) -> Loading:
    failed = [test.run for test in tests.values() if test.check.outcome not in _SETTLED]
    return first.with_full_time(
        any(run.lacks_optional for run in failed), not any(run.was_refused_as_fork for run in failed)
    )


def merged(first: dict[str, Finished], second: dict[str, Finished], doubted: set[str]) -> dict[str, Finished]:
    """With an endless loop both passes fall short of a whole run, so the second can only help."""
    tests = dict(first)
    for name, again in second.items():
        if name not in first or (name in doubted and again.check.score >= first[name].check.score):
            tests[name] = again
    return tests


def with_overwritten_inputs(tests: dict[str, Finished]) -> set[str]:
    """Code that empties its argument could make a test expect nothing. So it must also pass with the test unaware."""
    return {name for name, test in tests.items() if test.run.overwriting and test.check.score}


def with_the_lower(first: dict[str, Finished], second: dict[str, Finished], names: set[str]) -> dict[str, Finished]:
    lower = {name for name in names & second.keys() if second[name].check.score < first[name].check.score}
    return first | {name: second[name] for name in lower}
