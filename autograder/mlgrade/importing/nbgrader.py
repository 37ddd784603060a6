"""Importing nbgrader's source notebooks."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from mlgrade.errors import UsageError
from mlgrade.importing.draft import Draft, Test
from mlgrade.importing.notebooks import add_test_file, hand_out, read_source, with_source, written
from mlgrade.importing.source import Files, mentioned, text_of
from mlgrade.intake.source import parse
from mlgrade.worker.imported.messages import Found, Settings

CONFIG = "nbgrader_config.py"
_AUTOTEST = re.compile(r"^\s*#+ *(HASHED )?AUTOTEST\b", re.MULTILINE)
_OF_NO_EFFECT_HERE = ("CourseDirectory.", "Exchange.", "Application.", "NbGrader.log")


@dataclass
class NbgraderSettings:
    """nbgrader's defaults, by the names that they have in its settings."""

    values: dict[str, Any] = field(
        default_factory=lambda: {
            "ClearSolutions.begin_solution_delimeter": "BEGIN SOLUTION",
            "ClearSolutions.end_solution_delimeter": "END SOLUTION",
            "ClearSolutions.code_stub": {"python": "# YOUR CODE HERE\nraise NotImplementedError()"},
            "ClearSolutions.text_stub": "YOUR ANSWER HERE",
            "ClearHiddenTests.begin_test_delimeter": "BEGIN HIDDEN TESTS",
            "ClearHiddenTests.end_test_delimeter": "END HIDDEN TESTS",
            "ClearMarkScheme.begin_mark_scheme_delimeter": "BEGIN MARK SCHEME",
            "ClearMarkScheme.end_mark_scheme_delimeter": "END MARK SCHEME",
        }
    )

    def read(self, content: bytes, left_behind: list[str]) -> None:
        if not (tree := parse(content)):
            raise UsageError(f"{CONFIG} is not valid Python.")
        for node in tree.body:
            key, _, value = ast.unparse(node).removeprefix("c.").partition(" = ")
            if key in self.values:
                try:
                    self.values[key] = ast.literal_eval(value)
                except (ValueError, SyntaxError):
                    raise UsageError(f"{CONFIG}, line {node.lineno}: write the value of {key} out in full.") from None
            elif value and key != "c" and not key.startswith(_OF_NO_EFFECT_HERE):
                left_behind.append(f"{CONFIG}, line {node.lineno}: {key}")

    def marks(self, preprocessor: str) -> list[str]:
        return [value for key, value in self.values.items() if key.startswith(preprocessor) and "delimeter" in key]

    def stub(self, cell: Any) -> str:
        stub = self.values["ClearSolutions.code_stub" if cell.cell_type == "code" else "ClearSolutions.text_stub"]
        return str(stub.get("python", "") if isinstance(stub, dict) else stub)


def without_regions(text: str, marks: list[str], where: str, stub: str = "") -> str:
    """Each region, from the line with the first mark to that with the second, gives way to the stub."""
    (begin, end), kept, is_inside = marks, list[str](), False
    for line in text.split("\n"):
        if begin in line or end in line:
            if is_inside == (begin in line):
                raise UsageError(f"{where}: `{line.strip()}` has no partner.")
            is_inside = not is_inside
            indent = line[: len(line) - len(line.lstrip())]
            kept += [indent + part for part in stub.splitlines()] if is_inside else []
        elif not is_inside:
            kept.append(line)
    if is_inside:
        raise UsageError(f"{where}: `{begin}` is never followed by `{end}`.")
    return "\n".join(kept)


def is_source(content: bytes) -> bool:
    return b'"nbgrader"' in content and b'"grade_id"' in content


def _has_code(text: str) -> bool:
    return any(line.strip()[:1] not in ("", "#") for line in text.split("\n"))


def _add_graded_cell(draft: Draft, name: str, cell: Any, shown: str, prefix: str) -> None:
    marks = cell.metadata["nbgrader"]
    identifier = str(marks.get("grade_id", ""))
    try:
        points = float(marks.get("points") or 0)
    except (TypeError, ValueError):
        raise UsageError(f"{name}: the cell {identifier} has {marks['points']!r} for its points.") from None
    if marks.get("solution") or marks.get("task") or cell.cell_type != "code":
        draft.add_question(prefix + identifier, points)
        return
    if _AUTOTEST.search(cell.source):
        draft.left_behind.append(
            f"{name}: the cell {identifier} and its {points:g} points, since it has AUTOTEST lines. "
            "Import the notebook that `nbgrader generate_assignment --source_with_tests` writes"
        )
        return
    question, order = draft.add_question(prefix + identifier), len(draft.tests) + 1
    has_hidden_part = shown != cell.source

    def add(text: str, title: str, weight: float, is_public: bool) -> Test:
        file = add_test_file(draft, prefix + title, ".py", text)
        found = Found(name=file, title=title, file=file, weight=weight, visibility="visible" if is_public else None)
        return draft.add_test(Test(found, question, order, is_public, {"notebook": name, "at": identifier}))

    if has_hidden_part and _has_code(shown):
        add(shown, f"{identifier}, the visible part", 0, is_public=True).is_preview = True
    add(cell.source, identifier, points, is_public=not has_hidden_part)


def _import_notebook(draft: Draft, name: str, content: bytes, options: NbgraderSettings, prefix: str) -> None:
    notebook, solution, starter, seen = read_source(name, content), [], [], set()
    for number, cell in enumerate(notebook.cells, 1):
        where, marks = f"{name}, cell {number}", cell.metadata.get("nbgrader") or {}
        if "checksum" in marks:
            raise UsageError(f"{name} is a released or a submitted notebook. Import the one in nbgrader's source/.")
        shown = without_regions(cell.source, options.marks("ClearHiddenTests"), where)
        if marks.get("grade") or marks.get("task"):
            if not marks.get("grade_id") or marks["grade_id"] in seen:
                raise UsageError(f"{where}: a graded cell needs an id of its own.")
            seen.add(marks["grade_id"])
            _add_graded_cell(draft, name, cell, shown, prefix)
        elif shown != cell.source:
            draft.left_behind.append(f"{where}: its hidden tests, since it is not a test cell")
        solution.append(with_source(cell, shown))
        shown = without_regions(shown, options.marks("ClearMarkScheme"), where)
        given = without_regions(shown, options.marks("ClearSolutions"), where, options.stub(cell))
        given = options.stub(cell) if marks.get("solution") and given == shown else given
        starter.append(with_source(cell, "\n".join(line for line in given.split("\n") if not _AUTOTEST.match(line))))
    draft.editable.append(name)
    draft.solution[name], draft.starter[name] = written(notebook, solution), written(notebook, starter)


def import_nbgrader(draft: Draft, notebooks: Files, beside: Mapping[str, bytes], config: bytes) -> None:
    """nbgrader releases all the files beside the notebooks. Here, not those that only hidden tests name."""
    draft.settings, draft.is_starter_derived, options = Settings("nbgrader"), True, NbgraderSettings()
    options.read(config, draft.left_behind)
    for name, content in notebooks.items():
        _import_notebook(draft, name, content, options, f"{PurePosixPath(name).stem} " if len(notebooks) > 1 else "")
    shown = mentioned(beside, map(text_of, draft.starter.values()))
    hidden = [text_of(draft.files[test.found.file]) for test in draft.tests if not test.is_public]
    draft.secret |= mentioned(beside, hidden) - shown
    for name in beside:
        hand_out(draft, name, beside[name])
