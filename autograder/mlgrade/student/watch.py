"""Checking again after each save, and only the questions that the change touches."""

import ast
import inspect
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from mlgrade.intake.submission import Submission
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.plan import PlannedTest
from mlgrade.result import Check, Deduction, Result
from mlgrade.student.workspace import Workspace
from mlgrade.worker.protocol import Place

_POLL_SECONDS = 0.03
_UNSHARED = {"student", "reference", "grade", "data", "seed", "request"}


class Saves:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._seen = self._look()

    def _look(self) -> object:
        with suppress(FileNotFoundError):  # an editor is replacing it
            return [
                (name, (stat := path.stat()).st_mtime_ns, stat.st_size) for name, path in self._workspace.work().items()
            ]
        return None

    def are_pending(self) -> bool:
        return self._look() != self._seen

    def wait(self) -> None:
        """Until something has changed, and is no longer being written."""
        while not self.are_pending():
            time.sleep(_POLL_SECONDS)
        while self.are_pending():
            self._seen = self._look()
            time.sleep(_POLL_SECONDS / 2)


def _functions(node: ast.AST) -> Iterator[ast.FunctionDef]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, ast.FunctionDef) else _functions(child)


def _first_line(function: ast.FunctionDef) -> int:
    return min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])


def _split(source: bytes) -> tuple[object, list[tuple[int, str]]]:
    """A file without its functions' bodies, and each function's line and code."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return source, []
    functions = [(_first_line(function), ast.dump(function)) for function in _functions(tree)]
    for function in _functions(tree):
        function.body = []
    return ast.dump(tree), functions


def functions_behind(question: str, runs: list[CheckRun]) -> set[Place]:
    """What ran for a question: in its tests, their prerequisites, and tests that share a fixture with either."""

    def shared(test: PlannedTest) -> set[str]:
        indirect = {"workers"} - set(inspect.signature(test.function).parameters)
        return set(test.item.fixturenames) - _UNSHARED - indirect

    tests = [run.test for run in runs if run.test.question.name == question]
    for test in tests:  # grows as it goes
        tests += [prerequisite for prerequisite in test.prerequisites if prerequisite not in tests]
    names, fixtures = {test.name for test in tests}, set().union(*map(shared, tests))
    return set().union(*(run.entered for run in runs if run.test.name in names or fixtures & shared(run.test)))


class Memory:
    """The latest result of each question, and the functions behind it."""

    def __init__(self) -> None:
        self.result: Result | None = None
        self.functions: dict[str, set[Place]] = {}
        self._files: Mapping[str, bytes] = {}
        self._magics: list[str] = []

    def forget_changed(self, submission: Submission) -> None:
        """After this, `functions` has only the questions whose results still hold."""
        before, self._files = self._files, submission.files
        magics, self._magics = (
            self._magics,
            [cell.text for layout in submission.notebooks.values() for cell in layout.cells if cell.has_cell_magic],
        )
        if before.keys() != self._files.keys() or submission.unusable or magics != self._magics:
            self.functions.clear()
        for file in [file for file in before if self.functions and before[file] != self._files[file]]:
            (frame, functions), (new_frame, new_functions) = _split(before[file]), _split(self._files[file])
            if frame != new_frame:
                self.functions.clear()
                return
            pairs = list(zip(functions, new_functions, strict=True))
            changed = {(file, line) for (line, code), (_, new_code) in pairs if code != new_code}
            moved = {(file, line): (file, new_line) for (line, _), (new_line, _) in pairs}
            self.functions = {
                question: {moved.get(place, place) for place in places}
                for question, places in self.functions.items()
                if not places & changed
            }
        remarks: list[Check | Deduction] = [*self.result.checks, *self.result.deductions] if self.result else []
        for remark in remarks:
            if (place := remark.location) and place != submission.locate(place.file, place.line):
                self.functions.pop(remark.question or "", None)  # its line number is out of date

    def remember(self, fresh: Result, functions: dict[str, set[Place]]) -> Result:
        """The fresh result, completed with those that still hold."""
        if self.result:
            checks = [check for check in self.result.checks if check.question in self.functions]
            deductions = [lost for lost in self.result.deductions if lost.question in self.functions]
            fresh = replace(fresh, checks=fresh.checks + checks, deductions=fresh.deductions + deductions)
        self.result = fresh
        self.functions |= functions
        return fresh
