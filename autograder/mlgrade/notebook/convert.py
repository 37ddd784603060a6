"""Turning a submitted notebook into a Python file."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from mlgrade.notebook.cells import CodeCell, cells_of, code_cells
from mlgrade.notebook.document import read_notebook
from mlgrade.notebook.exported import exported_cells
from mlgrade.notebook.layout import AnswerCell, Cell, Layout, statement_head
from mlgrade.notebook.pairing import Pairing
from mlgrade.result import Note

MAX_BROKEN_CELL_NOTES = 5
_DEFINITION = re.compile(r"^[ \t]*(?:def|class) +(\w+) *[(:]", re.MULTILINE)
_WORDS = re.compile(r"\w+ [^(]*")


class Converted(NamedTuple):
    """`todos` are the answer cells that are still empty; `tampering` says which DO NOT CHANGE cells were changed."""

    python: bytes
    layout: Layout
    notes: list[Note]
    todos: list[Note]
    tampering: str = ""


def convert(name: str, content: bytes, stencil: bytes | None) -> Converted:
    """`content` is a notebook or its export. `stencil` is None if a module is expected. Raises NotANotebook."""
    given, in_text = code_cells(stencil) if stencil else [], {}
    if name.endswith(".py"):
        cells = exported_cells(content, given)
    else:
        notebook = read_notebook(content)
        cells, texts = (
            cells_of(notebook),
            (pair for pair in enumerate(notebook.cells, 1) if pair[1].cell_type != "code"),
        )
        in_text = {defined: number for number, cell in texts for defined in _DEFINITION.findall(cell.source)}
    pairing = Pairing(given, cells)
    changed, missing = _restore_locked(given, pairing, cells)
    layout = _lay_out(name, given, pairing, cells)
    layout.is_main, layout.in_text = stencil is not None, in_text
    unwritten = [answer for answer in layout.answers.values() if not answer.cells]
    lacks = f"{name} lacks the stencil's {_numbered(missing)}, marked DO NOT CHANGE. That code was put back."
    return Converted(
        b"\n".join(cell.python.encode() for cell in cells),
        layout,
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


def _optional_heads(given: CodeCell) -> list[str]:
    """Definitions and imports always run."""
    statements = ast.parse(given.essence).body if given.is_optional and not given.error else []
    always = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    return [statement_head(statement) for statement in statements if not isinstance(statement, always)]


def _lay_out(name: str, stencil: list[CodeCell], pairing: Pairing, cells: list[CodeCell]) -> Layout:
    layout, start = Layout(name, [], {}), 1
    restored, optional = set(stencil), {theirs: _optional_heads(given) for given, theirs in pairing.found.items()}
    for cell in cells:
        heads = _optional_heads(cell) if cell in restored else optional.get(cell, [])
        layout.cells.append(
            Cell(
                cell.number,
                cell.text,
                cell.python,
                start,
                cell.error,
                cell in restored,
                cell.has_cell_magic,
                heads,
                cell.file_line,
                cell.id,
            )
        )
        start = layout.cells[-1].lines.stop
    for given in (given for given in stencil if given.answers):
        theirs, todo = pairing.found.get(given), re.search(r"TODO: .*", given.text)
        line = layout.cells[cells.index(theirs)].start if theirs else start  # past the end
        task = (todo[0] if todo else "Fill in this cell.") + ("" if theirs else " (its cell is missing)")
        answer = AnswerCell([cells.index(cell) for cell in pairing.answer_cells(given)], line, task)
        layout.answers |= dict.fromkeys(given.answers, answer)
    return layout


def _broken_cells(layout: Layout) -> Iterator[Note]:
    for cell in layout.cells:
        # Only IPython can tell whether a single line, such as `cd data`, or a cell magic's body is meant as Python.
        if (
            cell.error
            and not cell.has_cell_magic
            and ("\n" in cell.text.strip() or not _WORDS.fullmatch(cell.text.strip()))
        ):
            message, line = cell.error
            text = f"Syntax error: {message}. The other cells were graded without this one."
            yield Note(text, layout.locate(cell.lines[line - 1]))
