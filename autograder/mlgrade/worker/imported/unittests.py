"""unittest's tests, as gradescope-utils runs them. A test's name is "module::Class::method"."""

import copy
import importlib
import os
import runpy
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
from msgspec.structs import replace

from mlgrade.worker.imported.ending import Ending, described, relative
from mlgrade.worker.imported.messages import Listing, Settings, Step


def _cases(suite: Any) -> Iterator[unittest.TestCase]:
    for part in suite if isinstance(suite, unittest.BaseTestSuite) else ():
        yield from _cases(part) if isinstance(part, unittest.BaseTestSuite) else [part]


class _Result(unittest.TestResult):
    _testRunEntered = True  # so that a class stays set up from one test to the next
    _moduleSetUpFailed = False
    ending = Ending()
    has_failed_subtest = False

    def addError(self, test: Any, err: Any) -> None:
        is_first = self.ending.error is None or not isinstance(test, unittest.TestCase)
        self.ending.error = err[1] if is_first else self.ending.error

    addFailure = addExpectedFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)
            self.has_failed_subtest = True

    def addSkip(self, test: Any, reason: str) -> None:
        self.ending.skipped = reason

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.ending.failure = "It was expected to fail."


class _Captured(BaseException):
    pass


class Unittests:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings, self._result = str(folder), settings, _Result()
        self._loaded: dict[str, list[unittest.TestCase]] = {}
        JSONTestRunner.run = lambda runner, suite: None  # a file may hold both its tests and their runner

    def _find(self, name: str) -> unittest.TestCase:
        """Without a method's name, any test of the class."""
        module, *names = name.split("::")
        if module not in self._loaded:
            suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(module))
            self._loaded[module] = list(_cases(suite))
        for case in self._loaded[module]:
            if [type(case).__name__, case._testMethodName][: len(names)] == names:
                return case
        kind: type[unittest.TestCase] = getattr(sys.modules[module], names[0])
        return kind(*names[1:])  # a method that the runner named itself

    def take(self, step: Step) -> Ending:
        if step.kind == "list":
            return Ending(listing=self._list(step.name))
        case, result = copy.copy(self._find(step.name)), self._result
        result.ending, result.has_failed_subtest = Ending(), False
        if step.kind == "prepare":
            case.run = lambda result=None: None  # type: ignore[method-assign]
        unittest.TestSuite([case]).run(result)
        if step.kind == "prepare":  # an error may also be from tearing down the class before
            has_failed = getattr(case, "_classSetupFailed", False) or result._moduleSetUpFailed
            return result.ending if has_failed else Ending()
        method = getattr(case, case._testMethodName)
        if not (result.has_failed_subtest or result.ending.skipped):  # gradescope-utils gives these no points
            result.ending.score = getattr(method, "__score__", None)
        result.ending.leaderboard_value = getattr(method, "__leaderboard_value__", None)
        return result.ending

    def _list(self, script: str) -> Listing:
        """Runs the old runner up to the moment when it would start the tests."""
        path, variables, seen = list(sys.path), dict(os.environ), list[Any]()

        def capture(runner: Any, suite: Any) -> None:
            seen.extend([runner, list(_cases(suite))])
            raise _Captured

        JSONTestRunner.run = capture
        sys.path.insert(0, os.path.dirname(os.path.join(self._folder, script)))
        try:
            runpy.run_path(os.path.join(self._folder, script), run_name="__main__")
            raise RuntimeError(f"{script} ended without calling JSONTestRunner.run")
        except _Captured:
            runner, cases = seen
        JSONTestRunner.run = lambda runner, suite: None
        added = [relative(entry, self._folder) for entry in sys.path if entry not in path]
        changed = {key: value for key, value in os.environ.items() if variables.get(key) != value}
        settings = replace(
            self._settings,
            directory=relative(os.getcwd(), self._folder),
            python_path=list(dict.fromkeys([*added, *self._settings.python_path])),
            variables=self._settings.variables
            | {key: value.replace(self._folder, "/autograder/source") for key, value in changed.items()},
        )
        listing = Listing([], settings)
        if runner.post_processor:
            listing.left_behind.append(f"{script}: its post_processor, which changed the results afterwards")
        for case in cases:
            self._add(listing, case, script, runner.json_data.get("visibility"))
        return listing

    def _add(self, listing: Listing, case: unittest.TestCase, script: str, visibility: str | None) -> None:
        kind, method = type(case), case._testMethodName
        if kind.__module__ == "unittest.loader":  # stands for a file that could not be imported
            try:
                importlib.import_module(method)  # for the error itself, in place of unittest's account of it
                getattr(case, method)()
            except unittest.SkipTest as skip:
                listing.left_behind.append(f"{method}: it skips itself ({skip})")
                return
        module = Path(script).stem if kind.__module__ == "__main__" else kind.__module__
        name = f"{module}::{kind.__name__}::{method}"
        file = str(getattr(importlib.import_module(module), "__file__", ""))
        function = getattr(case, method)
        if not file.startswith(os.path.dirname(self._folder)):
            listing.left_behind.append(f"{case.id()}: it is no method of a class in the autograder's files")
        elif getattr(function, "__unittest_expecting_failure__", False):
            listing.left_behind.append(f"{name}: it is expected to fail, so gradescope-utils reports nothing of it")
        else:
            found = described(name, case.shortDescription() or method, file, function, self._folder)
            is_skipped = any(getattr(one, "__unittest_skip__", False) for one in (kind, function))
            listing.tests.append(replace(found, visibility=found.visibility or visibility, marks=["skip"] * is_skipped))
