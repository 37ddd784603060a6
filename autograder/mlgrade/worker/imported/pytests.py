"""A pytest session that runs one test at a time, on request. A test's name is its node id."""

import inspect
import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.config import _prepareconfig
from _pytest.runner import runtestprotocol
from msgspec.structs import replace

from mlgrade.worker.imported.ending import Ending, described
from mlgrade.worker.imported.messages import Found, Listing, Settings, Step

_OURS = "--capture=no --tb=native -qq -o addopts= -p no:cacheprovider -p no:faulthandler"
_POINTS = ("weight", "points", "score", "max_score")


def _argument(item: pytest.Item, *marks: str) -> Any:
    found = filter(None, map(item.get_closest_marker, marks))
    return next((value for mark in found for value in (*mark.args, *mark.kwargs.values())), None)


class Pytests:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings, self._ending = folder, settings, Ending()
        self._items: dict[str, pytest.Item] = {}
        self._folders: dict[Path, pytest.Directory] = {}
        # Of two values for an option, the later counts. No settings file of the student's is looked for.
        arguments = ["-c", os.devnull, *settings.pytest_arguments, *_OURS.split()]
        config = _prepareconfig([*arguments, f"--rootdir={folder}", f"--confcutdir={folder}"], [self])
        self._session = pytest.Session.from_config(config)
        config._do_configure()
        config.hook.pytest_sessionstart(session=self._session)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        report = yield
        # Each file is collected by itself, and a conftest.py's fixtures belong to the first node of its folder.
        report.result = [
            self._folders.setdefault(node.path, node) if isinstance(node, pytest.Directory) else node
            for node in report.result
        ]
        if report.skipped:
            self._ending.skipped = f"{report.nodeid}: {report.longrepr[2]}"
        elif report.failed and not self._ending.error:
            error = report.call.excinfo.value
            is_wrapped = isinstance(error, pytest.Collector.CollectError) or hasattr(error, "cause")
            self._ending.error = (is_wrapped and error.__cause__) or error
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool:
        """Which test comes next is not known yet, so wider fixtures are torn down only when it starts."""
        try:
            self._session._setupstate.teardown_exact(item)
        except Exception as error:
            print(f"Cleaning up after an earlier test raised {type(error).__name__}.")
        runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report, ending = (yield), self._ending
        if report.skipped:
            ending.skipped = (
                report.longrepr[2].removeprefix("Skipped: ")
                if isinstance(report.longrepr, tuple)
                else "It is marked xfail."
            )
        elif report.failed and call.excinfo:
            ending.error = ending.error or call.excinfo.value
        elif report.failed:
            ending.failure = str(report.longrepr)
        return report

    def _collect(self, paths: list[str] | None) -> list[pytest.Item]:
        try:
            items = list(self._session.perform_collect(paths))
        except pytest.UsageError:
            if not (self._ending.error or self._ending.skipped):
                raise
            return []
        self._items.update({item.nodeid: item for item in items})
        return items

    def take(self, step: Step) -> Ending:
        ending = self._ending = Ending()
        if step.kind == "list":
            tests = [self._described(item) for item in self._collect(None)]
            left_behind = [ending.skipped] if ending.skipped else []
            return Ending(ending.error, listing=Listing(tests, self._settings, left_behind))
        if step.kind == "prepare":
            self._collect([str(self._folder / step.name)])
        elif item := self._items.get(step.name):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
            ending.score = getattr(getattr(item, "function", None), "__dict__", {}).pop("__score__", None)
            ending.leaderboard_value = getattr(getattr(item, "function", None), "__leaderboard_value__", None)
        else:
            ending.failure = "With your code, pytest does not find this test."
        return ending

    def _described(self, item: pytest.Item) -> Found:
        function = getattr(item, "function", None)
        summary = ((function and inspect.getdoc(function)) or "").strip().partition("\n")[0].rstrip(".")
        found = described(item.nodeid, summary, str(item.path), function, str(self._folder))
        points, marks = _argument(item, *_POINTS), [mark.name for mark in item.iter_markers()]
        return replace(
            found,
            weight=found.weight if points is None else float(points),
            visibility=found.visibility or _argument(item, "visibility"),
            seconds=float(_argument(item, "timeout") or 0) or None,
            keywords=[*(node.name for node in item.listchain()[2:]), *marks],
            marks=marks,
        )
