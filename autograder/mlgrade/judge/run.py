"""Grading one upload, from intake to result."""

import contextlib
import gc
import io
import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import psutil
import pytest

from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.intake.members import Refusal
from mlgrade.intake.submission import Submission
from mlgrade.judge.attempts import best_attempt
from mlgrade.judge.events import Finished
from mlgrade.judge.grading import Grading
from mlgrade.judge.lazy_torch import importing_torch_lazily
from mlgrade.judge.loading import Loading
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.plugin import Judge
from mlgrade.judge.reuse import Earlier, regrade
from mlgrade.judge.second_pass import in_doubt, loading_with_full_time, merged, with_overwritten_inputs, with_the_lower
from mlgrade.judge.summary import summarise
from mlgrade.result import Result
from mlgrade.sandbox.canary import check_boundary
from mlgrade.sandbox.launcher import Launcher
from mlgrade.sandbox.machine import private_mb
from mlgrade.worker.boundary import available_layers
from mlgrade.worker.protocol import Layers

_GARBAGE_MB = 32
_NO_PLUGINS = "PYTEST_DISABLE_PLUGIN_AUTOLOAD"  # the option for this is only in pytest 8.4
_PYTEST = """--import-mode=importlib --capture=no --tb=short -q -W ignore
-p no:cacheprovider -p no:faulthandler -p no:junitxml -p no:doctest -p no:logging -p no:stepwise
-p no:pastebin -p no:unraisableexception -p no:threadexception"""


@dataclass(frozen=True)
class Grader:
    """Grades any number of uploads against one suite."""

    suite: Suite
    launcher: Launcher
    layers: Layers | None = None

    def check_boundary(self, secrets: Iterable[Path] = (), on_gradescope: bool = False) -> list[str]:
        """Raises unless other people's code can be run safely here; returns the gaps that are tolerated."""
        layers = self.layers or available_layers()
        return check_boundary(self.launcher, layers, [*self.suite.secrets, *secrets], on_gradescope)

    def grade(self, upload: Path, options: Options, earlier: Earlier | None = None) -> Result:
        started, suite, for_first_reading = time.monotonic(), self.suite, iter([earlier])

        def judge(work: Submission) -> Result:
            if before := next(for_first_reading, None):
                return regrade(before, suite.recording, options, partial(self.judge, work))
            return self.judge(work, options)

        try:
            result = best_attempt(upload, suite, options.name_is_known, judge)
        except Refusal as refusal:
            result = self.empty_result()
            result.refusal = str(refusal)
        result.seconds = round(time.monotonic() - started, 2)
        return result

    def empty_result(self) -> Result:
        suite = self.suite
        return Result(assignment=suite.config.title, data=suite.recording.data_label, parts=suite.config.rubric)

    def grading(self, submission: Submission, options: Options) -> Grading:
        loading = Loading(has_full_time=options.mode in (Mode.RECORD, Mode.PLAIN_PYTEST))
        return Grading(self.suite, submission, self.launcher, self.layers or available_layers(), options, loading)

    def judge(self, submission: Submission, options: Options) -> Result:
        grading, held_mb = self.grading(submission, options), private_mb(psutil.Process())
        with contextlib.closing(grading.answers):
            result = self._judge(grading)
        if private_mb(psutil.Process()) > held_mb + _GARBAGE_MB:
            gc.collect()  # pytest's fixtures sit in reference cycles, and large ones would pile up over a class
        return result

    def _judge(self, grading: Grading) -> Result:
        options = grading.options
        tests, errors = self._run_tests(grading)
        if (doubted := in_doubt(tests)) and not options.is_cancelled():
            grading = replace(
                _for_these(grading, tests, doubted), loading=loading_with_full_time(grading.loading, tests)
            )
            second, more_errors = self._run_tests(grading)
            tests, errors = merged(tests, second, doubted), errors + more_errors
        if (overwritten := with_overwritten_inputs(tests)) and not options.is_cancelled():
            grading = replace(_for_these(grading, tests, overwritten), hides_changes=True)
            again, more_errors = self._run_tests(grading)
            tests, errors = with_the_lower(tests, again, overwritten), errors + more_errors
        result = summarise(grading, list(tests.values()), errors)
        if not (result.checks or result.error) and options.selection == Selection():
            result.error = f"There are no tests to run in {self.suite.folder}."
        return result

    def _run_tests(self, grading: Grading) -> tuple[dict[str, Finished], list[str]]:
        folder, judge, options = self.suite.folder, Judge(grading), grading.options
        tests = [str(folder / kind) for kind in ("public", "hidden") if (folder / kind).is_dir()]
        if not tests:
            raise UsageError(f"{folder} has neither public/ nor hidden/ tests.")
        settings = ["-c", os.devnull, "--rootdir", str(folder), "--confcutdir", str(folder)]
        with (
            _importing_from(folder),
            importing_torch_lazily(folder),
            contextlib.redirect_stdout(log := io.StringIO()),
            contextlib.redirect_stderr(log),
        ):
            status = pytest.main([*_PYTEST.split(), *settings, *tests], plugins=[judge])
        if status == pytest.ExitCode.INTERRUPTED and not judge.errors:
            raise KeyboardInterrupt
        is_cut_short = not (judge.is_complete or judge.errors or options.fail_fast)
        if is_cut_short or status in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
            judge.errors.append(f"The suite could not be run: {log.getvalue()[-2000:]}")
        return {test.name: finished for test, finished in judge.finished.items()}, judge.errors


def _for_these(grading: Grading, tests: dict[str, Finished], names: set[str]) -> Grading:
    """For a further pass, within the time that the first was given."""
    options, wanted = grading.options, {name for name, test in tests.items() if test.run.test.is_wanted}
    deadline = options.deadline or max(test.run.deadline for test in tests.values())
    selection = replace(options.selection, settled={*options.selection.settled, *wanted - names})
    return replace(grading, options=replace(options, selection=selection, deadline=deadline))


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Tests may import the suite's own modules. They are forgotten after, so that no grading affects the next."""
    before, settings = set(sys.modules), {name: os.environ.pop(name, None) for name in ("PYTEST_ADDOPTS", _NO_PLUGINS)}
    os.environ[_NO_PLUGINS] = "1"
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        os.environ.pop(_NO_PLUGINS, None)
        os.environ.update({name: value for name, value in settings.items() if value})
        for name in set(sys.modules) - before:
            file = vars(sys.modules[name]).get("__file__") or ""
            if file.startswith(f"{folder}{os.sep}") or name.partition(".")[0] in ("public", "hidden"):
                del sys.modules[name]
