"""@imported: a test of this suite that stands for a test of another autograder."""

import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from functools import wraps
from typing import Any

import pytest

from mlgrade.failure import Failure
from mlgrade.judge import decorators
from mlgrade.judge.imported_session import Ended, Session
from mlgrade.judge.imported_steps import Imported
from mlgrade.judge.imported_verdict import failure_of
from mlgrade.judge.plan import COLLECTED
from mlgrade.judge.workers import Workers
from mlgrade.result import Outcome

SESSION, ENDED = pytest.StashKey[Session](), pytest.StashKey[Ended]()
_OUTPUT_LINES = 20


def _session(workers: Workers, request: pytest.FixtureRequest) -> Session:
    stash = request.config.stash
    if SESSION not in stash:
        stash[SESSION] = Session(
            workers, [one for one in stash[COLLECTED] if decorators.read(one.function, "imported")]
        )
        request.config.add_cleanup(stash[SESSION].close)
    return stash[SESSION]


def _run(workers: Workers, request: pytest.FixtureRequest, test: Callable[..., None], imported: Imported) -> None:
    (grading, run), session = workers.context, _session(workers, request)
    ended = request.node.stash[ENDED] = session.ending_of(run.test)
    verdict, weight = ended.verdict, run.test.blank.max_score or 0
    failure = ended.failure or failure_of(verdict, run.test.blank, grading)
    run.time_share = ended.time_share
    printed = [*ended.printed.splitlines()[-_OUTPUT_LINES:], "" if failure else imported.praise]
    print("\n".join(printed).strip(), end="")
    if verdict.score is not None and abs(verdict.score) < float("inf"):
        most = weight if session.settings.tool == "nbgrader" else verdict.score
        vars(test)["__score__"] = round(min(verdict.score, most), 4)
    vars(test)["__leaderboard_value__"] = verdict.leaderboard_value
    if failure:
        hint = "" if failure.outcome is Outcome.NOT_IMPLEMENTED else imported.hint
        own = Failure(*(getattr(failure, field.name) for field in fields(Failure)))  # several tests may share it
        raise replace(own, hint=f"{own.hint} {hint}".strip())


def imported(name: str, order: int, **where: Any) -> Callable[[Callable[[], None]], Callable[..., None]]:
    """Run the test of this name in imported/, after those of its file that have a lower `order`.

    The decorated function gives the test a name and a title. Its body never runs.
    """
    spec = Imported(name, order, **where)

    def decorate(function: Callable[[], None]) -> Callable[..., None]:
        def run(workers: Workers, request: pytest.FixtureRequest, **_: object) -> None:
            _run(workers, request, run, spec)

        signature = inspect.signature(run)
        vars(wraps(function)(run)).update(__imported__=spec, __signature__=signature)
        return run

    return decorate
