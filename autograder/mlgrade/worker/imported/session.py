"""What the judge calls. One worker runs test after test, as the old tool did, so that a test finds what earlier
ones left. The judge gives each step its own limits, and starts another worker after one that is fatal."""

import builtins
import linecache
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

import msgspec

from mlgrade.worker.errors import describe_error
from mlgrade.worker.imported.ending import Ending, plain
from mlgrade.worker.imported.layout import HANDED_IN, lay_out
from mlgrade.worker.imported.messages import NEXT_STEP, Settings, Step, Verdict
from mlgrade.worker.loading.finder import Finder

Names = tuple[str, ...]
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec")
_LONGEST_MESSAGE = 1000


def _let_tests_type(no_input: Callable[..., str]) -> None:
    """A test may put text in place of standard input."""

    def typed_input(prompt: object = "") -> str:
        print(prompt, end="")
        return line.removesuffix("\n") if (line := sys.stdin.readline()) else no_input()

    builtins.input = typed_input


def _runner(finder: Finder, settings: Settings) -> Callable[[Step], Ending]:
    """Each is imported only where it is used, as they bring large libraries."""
    if settings.tool == "gradescope-utils":
        from mlgrade.worker.imported.unittests import Unittests

        return Unittests(finder.top.folder, settings).take
    if settings.tool == "pytest":
        from mlgrade.worker.imported.pytests import Pytests

        return Pytests(finder.top.folder, settings).take
    from mlgrade.worker.imported.notebooks import Notebooks

    return Notebooks(finder, settings).take


class _Session:
    def __init__(self, settings: Settings, files: dict[str, bytes], listed: Names, handed_in: Names) -> None:
        self._finder = next(finder for finder in sys.meta_path if isinstance(finder, Finder))
        top = self._top = self._finder.top
        self._settings, self._question = settings, top.watcher.question
        self._files = {str(top.folder / name): name for name in files}
        self._opened: set[str] = set()
        self._modules: set[str] = set()
        self._runs_unseen = False
        self._take: Callable[[Step], Ending] | None = None
        lay_out(top, settings, files, listed, handed_in)
        top.directory = os.getcwd()
        _let_tests_type(builtins.input)
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            self._opened.add(os.path.abspath(arguments[0]))
        self._runs_unseen |= event in _STARTS_A_PROGRAM

    def take(self, step: Step, has_rules: bool) -> Verdict:
        channel, printing = self._top.channel, (sys.stdout, sys.stderr)
        channel.flush_output()
        channel.printed_bytes += os.write(channel.output, NEXT_STEP.encode())
        self._top.watcher.question = self._question if has_rules else ""
        try:
            self._take = self._take or _runner(self._finder, self._settings)
            ending = self._take(step)
        except BaseException as error:
            if os.getpid() != channel.pid:
                raise
            ending = Ending(error)
        sys.stdout, sys.stderr = printing
        self._top.directory = os.getcwd()  # a test's change of directory holds for the next
        verdict, opened, self._opened = self._verdict(ending), self._opened, set()
        verdict.opened = sorted(self._files[path] for path in opened & self._files.keys())
        verdict.runs_unseen = self._runs_unseen or any(HANDED_IN in path for path in opened)
        verdict.modules = sorted(sys.modules.keys() - self._modules) if self._top.setup.observing.trace else []
        self._modules.update(verdict.modules)
        return verdict

    def _verdict(self, ending: Ending) -> Verdict:
        score, error, top = plain(ending.score), ending.error, self._top
        verdict = Verdict(listing=ending.listing, leaderboard_value=plain(ending.leaderboard_value))
        verdict.score = float(score) if score is not None else None
        if error:
            verdict.line = (ending.line or self._tests_line(error))[:200]
            raised = verdict.raised = describe_error(top.cause_of(error), error, top.channel, top.folder)
            verdict.missing_module = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
            is_refusal = isinstance(error, AssertionError) or type(error).__name__ == "Failed"  # pytest.fail's
            verdict.ending, message = "failed" if is_refusal and not raised.place else "raised", str(error)
        elif ending.failure is not None:
            verdict.ending, message = "failed", ending.failure
        else:
            verdict.ending, message = "passed" if ending.skipped is None else "skipped", ending.skipped or ""
        verdict.message = message.replace(f"{top.folder}{os.sep}", "").strip()[:_LONGEST_MESSAGE]
        return verdict

    def _tests_line(self, error: BaseException) -> str:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        return next((linecache.getline(*place).strip() for place in reversed(places) if place[0] in self._files), "")


_sessions: list[_Session] = []


def start(settings: bytes, files: tuple[tuple[str, bytes], ...], listed: Names, handed_in: Names) -> None:
    _sessions.append(_Session(msgspec.json.decode(settings, type=Settings), dict(files), listed, handed_in))


def take(step: bytes, has_rules: bool) -> Any:
    return msgspec.to_builtins(_sessions[0].take(msgspec.json.decode(step, type=Step), has_rules))
