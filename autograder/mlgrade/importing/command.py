"""From an old autograder to a draft that has been tried."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from mlgrade.course.config import Limits
from mlgrade.errors import UsageError
from mlgrade.importing.draft import Draft
from mlgrade.importing.reading import read_original
from mlgrade.importing.requirements import choose_packages, choose_preload
from mlgrade.importing.sharing import share_out
from mlgrade.importing.source import Files, read_files
from mlgrade.importing.students_files import GivenFiles, empty_file, empty_starter
from mlgrade.importing.trial import TrialRun, try_out
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.imported.messages import Settings

_WHILE_TRYING = Limits(test_seconds=600, total_seconds=10**5, memory_mb=8192)
# The old tools set no limit for a test, so that slow but right answers passed. They still must.
_TIME_ROOM, _MEMORY_ROOM, _LEAST_SECONDS, _SECONDS_UNTRIED = 10, 4, 20, 120
_MOST_FOR_A_STARTER = 1 / 3
_AT_FIRST = ["doctest", "numpy", "pytest", "unittest"]


@contextmanager
def _all_hidden(draft: Draft) -> Iterator[Draft]:
    public = [test for test in draft.tests if test.is_public]
    for test in public:
        test.is_public = False
    yield replace(draft, tests=[test for test in draft.tests if not test.is_preview], hidden=draft.files)
    for test in public:
        test.is_public = True


def _try_whole(draft: Draft, launcher: Launcher) -> TrialRun:
    """Every test with every file, as the old tool ran them. Skipped tests are left behind."""
    if not draft.tests:
        raise UsageError(" ".join(["Found no tests to import.", *draft.left_behind[:5]]))
    with _all_hidden(draft) as whole:
        trial = try_out(whole, launcher)
    skipped = [test for test, verdict in trial.verdicts.items() if verdict.ending == "skipped"]
    skipped = [test for test in skipped if draft.has_solution or {"skip", "skipif", "xfail"} & set(test.found.marks)]
    for test in skipped:
        draft.left_behind.append(f"{test.label}: it is skipped ({trial.verdicts[test].message})")
        draft.tests.remove(test)
        if others := [other for other in test.needs if other not in skipped]:
            draft.award_together(others, test.found.weight or 0)
    for test in draft.tests:
        test.needs = [other for other in test.needs if other not in skipped]
    if not draft.tests:
        raise UsageError(" ".join(["Every test is skipped here.", *draft.left_behind[-5:]]))
    return replace(trial, checks={test: check for test, check in trial.checks.items() if test not in skipped})


def _limits(draft: Draft, whole: TrialRun) -> Limits:
    slowest = max((step.seconds for step in whole.steps), default=0)
    seconds = max(_LEAST_SECONDS, math.ceil(_TIME_ROOM * slowest / 10) * 10) if draft.has_solution else _SECONDS_UNTRIED
    total = sum(step.seconds for step in whole.steps)
    memory = max(check.peak_mb for check in whole.checks.values())
    usual = Limits()
    return Limits(
        test_seconds=min(seconds, max(600, math.ceil(3 * slowest))),
        total_seconds=min(2400, max(usual.total_seconds, math.ceil(_TIME_ROOM * total / 600) * 600)),
        memory_mb=max(usual.memory_mb, math.ceil(_MEMORY_ROOM * memory / 512) * 512),
    )


def _look_at_the_starter(draft: Draft, stencil: Files, launcher: Launcher) -> None:
    trial = try_out(draft, launcher, stencil)
    earning = [test for test in draft.tests if trial.checks[test].score > 0]
    earned = sum(trial.checks[test].score for test in earning)
    most = sum(test.found.weight or 0 for test in draft.tests)
    if earning and earned >= most and all(stencil[name] == empty_file(name) for name in draft.editable):
        raise UsageError(
            f"The tests give full marks for an empty {', '.join(draft.editable)}, so they do not reach the students' "
            "files. See that run_autograder copies those with plain `cp` lines, and that --solution has them."
        )
    if earning and not draft.is_starter_derived and earned >= most:
        draft.remarks.append("What looked like starter code passes every test, so students must not get it.")
        for name in list(draft.starter):
            empty_starter(draft, name)
        draft.is_starter_derived = True
        _look_at_the_starter(draft, stencil | draft.starter, launcher)
    elif earning and (draft.is_starter_derived or earned <= _MOST_FOR_A_STARTER * most):
        draft.starter_earns = [test.function for test in earning]
        draft.remarks.append(f"The starter code earns {earned:g} of {most:g} points. starter.toml lists those tests.")
    elif earning:
        draft.remarks.append(
            f"The starter code earns {earned:g} of {most:g} points, so it may be a solution. `verify` objects until "
            "you replace it in starter/, or list the tests that it may pass in starter.toml."
        )


def _try_as_it_is_graded(draft: Draft, whole: TrialRun, spare: Files, launcher: Launcher) -> TrialRun:
    """If a test does worse than it did among all the others, it gets back what it may have lacked."""
    with_spare = replace(draft, hidden=draft.hidden | spare)
    in_one_run = replace(draft, settings=structs.replace(draft.settings, files_share_state=True))
    trials = []
    for form in [draft, *([with_spare] if spare else []), in_one_run]:
        trials.append(trial := try_out(form, launcher))
        if not any(whole.is_better_than(trial, test) for test in whole.checks):
            draft.hidden, draft.settings = form.hidden, form.settings
            return trial
    return trials[0]


def make_draft(name: str, path: Path, solution: Path | None, starter: Path | None, hidden: Sequence[str]) -> Draft:
    draft = Draft(name, name, Settings("pytest"), limits=_WHILE_TRYING)
    work = GivenFiles(*(read_files(one, draft.left_behind) if one else None for one in (solution, starter)))
    with ExitStack() as stack:
        launcher = stack.enter_context(Launcher(_AT_FIRST))
        read_original(draft, path, work, hidden, launcher)
        draft.limits = _WHILE_TRYING if draft.has_solution else Limits(_SECONDS_UNTRIED, 10**5, 8192)
        whole = _try_whole(draft, launcher)
        if not draft.has_solution and all(map(whole.passes, whole.checks)):
            draft.remarks.append("The code among the tests passes them all, so it was taken for the solution.")
            draft.has_solution = draft.is_starter_derived = True
            for file in list(draft.starter):
                empty_starter(draft, file)
            whole = _try_whole(draft, launcher)
        spare = {file: draft.files.pop(file) for file in sorted(draft.spare & draft.files.keys() - whole.opened)}
        choose_packages(draft)
        choose_preload(draft, (module for step in whole.steps for module in step.verdict.modules))
        if set(draft.preload) - set(_AT_FIRST):
            launcher = stack.enter_context(Launcher(draft.preload))
        share_out(draft, whole, launcher)
        last = _try_as_it_is_graded(draft, whole, spare, launcher) if draft.has_solution else whole
        draft.limits = _limits(draft, last)
        if draft.has_solution:
            draft.failures = [f"{test.label}: {last.account_of(test)}" for test in draft.tests if not last.passes(test)]
        _look_at_the_starter(draft, whole.stencil, launcher)
    for file, content in spare.items():
        if file not in draft.hidden and content not in [*draft.solution.values(), *draft.starter.values()]:
            draft.left_behind.append(f"{file}: it looks like somebody's work, and no test reads it")
    return draft
