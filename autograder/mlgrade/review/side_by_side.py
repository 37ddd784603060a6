"""A student's code beside the reference's: first where the failure points, then whatever else differs."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from mlgrade.intake.source import is_unchanged, parse
from mlgrade.intake.submission import Submission
from mlgrade.notebook.layout import defined_names
from mlgrade.result import Location
from mlgrade.review import markup

_MARKER_LINE = re.compile(r"^[ \t]*#+ *(BEGIN|END) SOLUTION.*\n?", re.MULTILINE)


class _Block(NamedTuple):
    """A top-level definition, a cell, or the rest of a file. `place` is as a Location names it."""

    title: str
    place: str
    first_line: int
    text: str


class Pair(NamedTuple):
    title: str
    theirs: Markup
    reference: Markup
    is_pointed_at: bool


def _definitions(text: str, file: str, place: str, offset: int = 0) -> Iterator[_Block]:
    lines, tree = text.split("\n"), parse(text.encode())
    for node in tree.body if tree else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(one.lineno for one in [node, *node.decorator_list])
            yield _Block(f"{file}: {node.name}", place, start + offset, "\n".join(lines[start - 1 : node.end_lineno]))


def _blocks(submission: Submission, file: str) -> Iterator[_Block]:
    """Titles are the same for the student and the reference."""
    if not (layout := submission.notebooks.get(file)):
        text = submission.files.get(file, b"").decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
        yield from _definitions(text, file, file)
        yield _Block(f"All of {file}", file, 1, text)
        return
    answers = {index: name for name, answer in layout.answers.items() for index in answer.cells[:1]}
    for index, cell in enumerate(layout.cells):
        if start := layout.locate(cell.start):
            definitions = list(_definitions(cell.python, file[:-3], start.file, start.line - 1))
            yield from definitions
            names = answers.get(index) or ", ".join(sorted(defined_names(cell.text))) or cell.id or cell.text[:40]
            yield _Block(f"The cell {names}", start.file, start.line, cell.text)


def side_by_side(theirs: Submission, reference: Submission, locations: list[Location]) -> list[Pair]:
    files = [file for file in theirs.own if file.endswith(".py")]
    ours = {block.title: _MARKER_LINE.sub("", block.text) for file in files for block in _blocks(reference, file)}
    pairs, waiting = [], list(locations)
    for block in (block for file in files for block in _blocks(theirs, file)):
        lines = range(block.first_line, block.first_line + block.text.count("\n") + 1)
        here = [one for one in waiting if one.file == block.place and one.line in lines]
        waiting = [one for one in waiting if one not in here]
        other = ours.get(block.title, "")
        if here or not is_unchanged("block.py", other.encode(), block.text.encode()):
            shown = markup.code(block.text, block.first_line, [one.line for one in here])
            pairs.append(Pair(block.title, shown, markup.code(other) if other else Markup(), bool(here)))
    return sorted(pairs, key=lambda pair: not pair.is_pointed_at)
