"""Turning a submitted notebook into a Python file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mlgrade.notebook.cells import CodeCell, code_cells
from mlgrade.notebook.layout import Answer, Cell, Layout
from mlgrade.notebook.pairing import Pairing
from mlgrade.result import Note

MAX_BROKEN_CELL_NOTES = 5


class Converted(NamedTuple):
    """`todos` are the answer cells that are still empty; `tampering` says which DO NOT CHANGE cells were changed."""

    python: bytes
    notes: list[Note]
    todos: list[Note]
    tampering: str = ""


def convert(name: str, content: bytes, stencil: bytes) -> Converted:
    """Raises NotANotebook."""
    given, cells = code_cells(stencil), code_cells(content)
    pairing = Pairing(given, cells)
    changed, missing = _restore_locked(given, pairing, cells)
    layout = _lay_out(name, given, pairing, cells)
    unwritten = [answer for answer in layout.answers.values() if not answer.cells]
    lacks = f"{name} lacks the stencil's {_numbered(missing)}, marked DO NOT CHANGE. That code was put back."
    return Converted(
        b"\n".join([layout.header(), *(cell.python.encode() for cell in cells)]),
        list(_broken_cells(layout))[:MAX_BROKEN_CELL_NOTES] + ([Note(lacks)] if missing else []),
        [Note(answer.todo.removeprefix("TODO: "), layout.locate(answer.line)) for answer in unwritten],
        f"{name}: DO NOT CHANGE code was changed in {_numbered(changed)}; the stencil's was used." if changed else "",
    )


def _numbered(cells: list[int]) -> str:
    return f"cell{'s' * (len(cells) > 1)} {', '.join(map(str, sorted(set(cells))))}"


def _restore_locked(stencil: list[CodeCell], pairing: Pairing, cells: list[CodeCell]) -> tuple[list[int], list[int]]:
    """Insert the original of each changed or missing locked cell into `cells`, and return the numbers of both kinds.

    The student's version stays in front of the original, so that what they added to it is still there.
    """
    changed: list[int] = []
    missing: list[int] = []
    position = 0
    for given in stencil:
        theirs = pairing.found.get(given)
        position = cells.index(theirs) + 1 if theirs else position
        if given.is_locked and not (theirs and theirs.essence == given.essence):
            (changed if theirs else missing).append((theirs or given).number)
            cells.insert(position, given)
            position += 1
    for given in [given for given in stencil if given.is_locked]:
        below = cells[cells.index(given if given in cells else pairing.found[given]) + 1 :]
        if copies := [cell for cell in below if pairing.is_changed_copy(given, cell)]:
            changed.append(copies[-1].number)
            cells.insert(cells.index(copies[-1]) + 1, given)
    return changed, missing


def _lay_out(name: str, stencil: list[CodeCell], pairing: Pairing, cells: list[CodeCell]) -> Layout:
    layout, start = Layout(name, [], {}), 2
    for cell in cells:
        layout.cells.append(Cell(cell.number, cell.text, start, cell.error, restored=cell in stencil))
        start = layout.cells[-1].lines.stop
    for given in (given for given in stencil if given.answers):
        theirs, todo = pairing.found.get(given), re.search(r"TODO: .*", given.text)
        line = layout.cells[cells.index(theirs)].start if theirs else 1
        task = (todo[0] if todo else "Fill in this cell.") + ("" if theirs else " (its cell is missing)")
        answer = Answer([cells.index(cell) for cell in pairing.answer_cells(given)], line, task)
        layout.answers |= dict.fromkeys(given.answers, answer)
    return layout


def _broken_cells(layout: Layout) -> Iterator[Note]:
    for cell in layout.cells:
        if cell.error:
            message, line = cell.error
            text = f"Syntax error: {message}. The other cells were graded without this one."
            yield Note(text, layout.locate(cell.lines[line - 1]))
