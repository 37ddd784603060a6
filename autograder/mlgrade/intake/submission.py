"""The files to grade, and finding places in them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import PurePosixPath

from mlgrade.course.config import Penalty
from mlgrade.intake.answer_files import AnswerFiles
from mlgrade.intake.source import parse, statements_setting
from mlgrade.notebook.layout import Layout
from mlgrade.result import Deduction, Location, Note


def penalty(
    rule: str, cost: Penalty, reason: str, question: str | None = None, at: Location | None = None
) -> Deduction | Note:
    if cost in ("note", 0):
        return Note(f"{reason} There is no deduction for this.", at)
    return Deduction(rule, reason, None if isinstance(cost, str) else cost, question, at)


@dataclass(frozen=True)
class Submission:
    """`files` is the stencil with the student's work laid over it; `own` names the part that is theirs to write.

    A notebook is there as a .py file, and in `notebooks` under that name. `starter` has the stencil in the same form.
    """

    files: Mapping[str, bytes]
    starter: Mapping[str, bytes]
    own: Sequence[str]
    unusable: Mapping[str, str]
    notebooks: Mapping[str, Layout]
    starter_paths: Mapping[str, dict[str, str]]
    notes: Sequence[Note]
    todos: Sequence[Note]
    deductions: Sequence[Deduction]
    absent: Sequence[str] = ()  # the assignment's files that were not handed in
    answers: AnswerFiles = field(default_factory=AnswerFiles)

    def locate(self, file: str, line: int) -> Location | None:
        """A place in the submission, with its code; None if there is no such place."""
        if layout := self.notebooks.get(file):
            return layout.locate(line)
        lines = self.files.get(file, b"").splitlines()
        if not 0 < line <= len(lines):
            return None
        return Location(file, line, lines[line - 1].decode("utf-8-sig", "replace").strip()[:200])

    def _split(self, roots: Sequence[str], dotted: str) -> tuple[str, list[ast.stmt], list[str]]:
        """The file that "module.Class.method" is in, its statements, and the names within it."""
        names = dotted.split(".")
        for root, split in product(roots, range(1, len(names))):
            file = f"{PurePosixPath(root, *names[:split])}.py"
            if file in self.files and (tree := parse(self.files[file])):
                return file, tree.body, names[split:]
        return "", [], []

    def find_definition(self, roots: Sequence[str], dotted: str) -> Location | None:
        """Where "module.Class.method" is defined, or failing that the nearest definition around it."""
        file, body, names = self._split(roots, dotted)
        answer = self.notebooks[file].answers.get(names[0]) if file in self.notebooks else None
        line = answer.line if answer else 0
        for name in names:
            if not (found := statements_setting(name, body)):
                break
            body, line = (
                found[-1].body if isinstance(found[-1], ast.ClassDef | ast.FunctionDef) else [],
                found[-1].lineno,
            )
        return self.locate(file, line)

    def in_text_cell(self, name: str) -> str:
        found = ((layout.name, layout.in_text[name]) for layout in self.notebooks.values() if name in layout.in_text)
        return next(
            (
                f"`{name}` is defined in a text cell ({file}, cell {cell}). Make that a code cell."
                for file, cell in found
            ),
            "",
        )

    def what_became_of(self, roots: Sequence[str], dotted: str, is_unwritten: bool) -> str:
        """A hint if this name of a notebook is set again further down, or was written in a text cell."""
        file, body, names = self._split(roots, dotted)
        if file not in self.notebooks:
            return ""
        places = list(filter(None, (self.locate(file, one.lineno) for one in statements_setting(names[0], body))))
        given = statements_setting(names[0], tree.body) if (tree := parse(self.starter[file])) else []
        if len({place.file for place in places}) > max(1, len(given)):
            return f"`{names[0]}` is set in {places[0].file}, and overwritten in {places[-1]}. The last one counts."
        return self.in_text_cell(names[0]) if is_unwritten else ""
