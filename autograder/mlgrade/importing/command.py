"""From an old autograder to a draft that has been tried."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from mlgrade.course.config import Limits
from mlgrade.errors import UsageError
from mlgrade.importing import nbgrader, otter
from mlgrade.importing.draft import Draft
from mlgrade.importing.modules import import_modules
from mlgrade.importing.requirements import choose_packages, choose_preload
from mlgrade.importing.sharing import has_secret_word, share_out
from mlgrade.importing.source import Files, read_files, under
from mlgrade.importing.students_files import Work, empty_starter
from mlgrade.importing.trial import Trial, try_out
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.imported.messages import Settings

_WHILE_TRYING = Limits(test_seconds=600, total_seconds=10**5, memory_mb=8192)
# The old tools set no limit for a test, so that slow but right answers passed. They still must.
_TIME_ROOM, _MEMORY_ROOM, _LEAST_SECONDS, _SECONDS_UNTRIED = 10, 4, 20, 120
_MOST_FOR_A_STARTER = 1 / 3


def _mark_secrets(draft: Draft, names: Sequence[str], patterns: Sequence[str]) -> None:
    for pattern in patterns:
        forms = (pattern, f"{pattern.rstrip('/')}/*", f"*/{pattern}")
        if not (matching := {name for name in names if any(fnmatchcase(name, form) for form in forms)}):
            raise UsageError(f"--hidden {pattern}: no file of the autograder matches.")
        draft.secret |= matching


def _fetch(path: Path, files: Files, left_behind: list[str]) -> otter.Fetch:
    def fetch(name: str) -> Files:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise UsageError(f"The notebook's settings name {name}, which is outside its folder.")
        if path.suffix == ".ipynb" and (beside := path.parent / name).exists():
            found = {"": beside.read_bytes()} if beside.is_file() else read_files(beside, left_behind)
        else:
            found = {"": files[name]} if name in files else under(files, name)
        if not found:
            raise UsageError(f"The notebook's settings name {name}, which is not beside it.")
        return {str(PurePosixPath(name, inner)): content for inner, content in found.items()}

    return fetch


def _beside(path: Path) -> Files:
    """A notebook may lie anywhere, so only what it names is read."""
    text = path.read_text(encoding="utf-8", errors="replace")
    named = [one for one in path.parent.iterdir() if one != path and not one.name.startswith(".")]
    named = [one for one in named if (one.stem if one.suffix == ".py" else one.name) in text and one.suffix != ".ipynb"]
    folders = {
        f"{one.name}/{name}": content
        for one in named
        if one.is_dir() and f"{one.name}/" in text
        for name, content in read_files(one, []).items()
    }
    return folders | {one.name: one.read_bytes() for one in named if one.is_file()}


def _read(draft: Draft, path: Path, work: Work, patterns: Sequence[str], launcher: Launcher) -> None:
    files = read_files(path, draft.left_behind)
    scripts = sorted((name for name in files if PurePosixPath(name).name == "run_autograder"), key=len)
    files = under(files, str(PurePosixPath(scripts[0]).parent)) if scripts else files
    if "otter_config.json" in files and scripts:
        raise UsageError(f"{path} was made by Otter-Grader. Import the source notebook that `otter assign` reads.")
    notebooks = {name: content for name, content in files.items() if name.endswith(".ipynb") and "/" not in name}
    of_otter = [name for name, content in notebooks.items() if otter.is_source(content)]
    of_nbgrader = {name: content for name, content in notebooks.items() if nbgrader.is_source(content)}
    if not (of_otter or of_nbgrader):
        if nbgrader.CONFIG in files:
            raise UsageError(f"{path} is a whole nbgrader course. Import one assignment, such as source/ps1.")
        if path.suffix.lower() in (".rmd", ".qmd", ".r"):
            raise UsageError(f"{path} is written for R, and only Python can be graded. Nothing was imported.")
        draft.files = files
        _mark_secrets(draft, list(files), patterns)
        draft.secret |= {name for name in files if has_secret_word(name)}
        import_modules(draft, work, launcher)
        return
    if work.solution is not None or work.starter is not None:
        raise UsageError("A source notebook is its own solution and starter. Leave out --solution and --starter.")
    is_alone = path.suffix == ".ipynb"
    beside = (
        _beside(path) if is_alone else {name: files[name] for name in files if name not in [*of_otter, *of_nbgrader]}
    )
    _mark_secrets(draft, list(beside), patterns)
    if len(of_otter) > 1:
        raise UsageError(
            f"{path} has several of Otter-Grader's notebooks: {', '.join(of_otter)}. Import one at a time."
        )
    if of_otter:
        otter.import_otter(draft, of_otter[0], files[of_otter[0]], _fetch(path, files, draft.left_behind))
    else:
        above = (folder / nbgrader.CONFIG for folder in list(path.resolve().parents)[:3])
        config = beside.pop(nbgrader.CONFIG, b"") or next((one.read_bytes() for one in above if one.is_file()), b"")
        nbgrader.import_nbgrader(draft, of_nbgrader, beside, config)


@contextmanager
def _all_hidden(draft: Draft) -> Iterator[Draft]:
    public = [test for test in draft.tests if test.is_public]
    for test in public:
        test.is_public = False
    yield replace(draft, tests=[test for test in draft.tests if not test.is_preview], hidden=draft.files)
    for test in public:
        test.is_public = True


def _try_whole(draft: Draft, launcher: Launcher) -> Trial:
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


def _limits(draft: Draft, whole: Trial) -> Limits:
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
    earned, most = (
        sum(trial.checks[test].score for test in earning),
        sum(test.found.weight or 0 for test in draft.tests),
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


def make_draft(name: str, path: Path, solution: Path | None, starter: Path | None, hidden: Sequence[str]) -> Draft:
    draft = Draft(name, name, Settings("pytest"), limits=_WHILE_TRYING)
    work = Work(*(read_files(one, draft.left_behind) if one else None for one in (solution, starter)))
    with Launcher(["pytest"]) as launcher:
        _read(draft, path, work, hidden, launcher)
        draft.limits = _WHILE_TRYING if draft.has_solution else Limits(_SECONDS_UNTRIED, 10**5, 8192)
        whole = _try_whole(draft, launcher)
        if not draft.has_solution and all(map(whole.passes, whole.checks)):
            draft.remarks.append("The code among the tests passes them all, so it was taken for the solution.")
            draft.has_solution = draft.is_starter_derived = True
            for file in list(draft.starter):
                empty_starter(draft, file)
            whole = _try_whole(draft, launcher)
    if unread := sorted(draft.spare & draft.files.keys() - whole.opened):
        draft.files = {file: content for file, content in draft.files.items() if file not in unread}
        others = [file for file in unread if file.partition("/")[2] not in draft.solution or "/" not in file]
        draft.left_behind += [f"{file}: it looks like somebody's work, and no test reads it" for file in others]
    choose_packages(draft)
    choose_preload(draft, (module for step in whole.steps for module in step.verdict.modules))
    with Launcher(draft.preload) as launcher:
        share_out(draft, whole, launcher)
        last = try_out(draft, launcher) if draft.has_solution else whole
        draft.limits = _limits(draft, last)
        if draft.has_solution:
            draft.failures = [f"{test.label}: {last.account_of(test)}" for test in draft.tests if not last.passes(test)]
        _look_at_the_starter(draft, whole.stencil, launcher)
    return draft
