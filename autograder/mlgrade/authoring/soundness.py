"""Faults of a suite that the reference's score does not show."""

from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from mlgrade.authoring.cost import Cost, grade_with_cost
from mlgrade.checks.mistakes import watching_for_lookalikes
from mlgrade.course.suite import Recording, Suite
from mlgrade.intake.take_in import take_in
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.events import Event, Finished
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.pool import warm_grader
from mlgrade.judge.setup import worker_setup
from mlgrade.judge.sketch import are_alike
from mlgrade.result import Result
from mlgrade.sandbox.worker import run_chore


def _changing_inputs(run: CheckRun, recording: Recording) -> Iterator[str]:
    """Against every test's recorded calls, since work that tests share may be done under another of them."""
    for name, results in run.calls.items():
        recorded = [arguments for calls in recording.calls.values() for _, arguments in calls.get(name, [])]
        comparable = results[: len(recording.calls.get(run.test.name, {}).get(name, []))]
        if not all(any(are_alike(arguments, known) for known in recorded) for _, arguments in comparable):
            yield (
                f"{run.test.name} gives {name} other inputs on each run, so one submission could get two scores. "
                "Seed them, as with np.random.default_rng(0)."
            )
            return


def _rules_that_cannot_apply(suite: Suite, solution: Path) -> Iterator[str]:
    config, grader = suite.config, warm_grader(suite)
    grading = grader.grading(take_in(solution, config, suite.recording.stencil), Options())
    for rule in config.rules:
        questions = {config.root_of(question): question for question in map(config.find_question, rule.questions)}
        named = rule.no_loops if isinstance(rule.no_loops, list) else rule.callees
        names = [name for name in named if not rule.if_installed or find_spec(name.partition(".")[0])]
        for question in questions.values() if names else ():
            for name in run_chore(grader.launcher, worker_setup(grading, question), "unresolved", names):
                yield f"the rule {rule.name} names {name!r}, which is no module, class or function here"


def examine_reference(suite: Suite, solution: Path) -> tuple[Result, Cost, list[str]]:
    """For a process of the grading pool. The list has the faults."""
    changing: dict[str, list[str]] = {}

    def compare(event: Event) -> None:
        if isinstance(event, Finished):
            changing[event.check.name] = list(_changing_inputs(event.run, suite.recording)) + [
                f"{event.check.name} cannot tell the mistake {hint!r} from {twin}. Choose inputs on which they differ."
                for hint, twin in lookalikes.take().items()
            ]

    with watching_for_lookalikes() as lookalikes:
        result, cost = grade_with_cost(suite, solution, Options(mode=Mode.VERIFY, on_event=compare))
    boards = [f"the leaderboard {entry.name} fails: {entry.problem}" for entry in result.leaderboard if entry.problem]
    return (
        result,
        cost,
        [*chain(*changing.values()), *boards, *dict.fromkeys(_rules_that_cannot_apply(suite, solution))],
    )
