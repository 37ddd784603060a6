"""A notebook as a Python file: which lines came from which cell."""

import ast
import re

from msgspec import Struct

from mlgrade.result import Location


class Cell(Struct):
    """A code cell. `number` counts Markdown cells too; `start` is its first line in the Python file.

    `python` is for reading: it shows the code under a cell magic, which only IPython knows whether to run.
    """

    number: int
    text: str
    python: str
    start: int
    error: tuple[str, int] | None = None  # the message and line of a syntax error
    restored: bool = False  # the stencil's version of a DO NOT CHANGE cell
    has_cell_magic: bool = False
    optional: list[str] = []  # the heads of the stencil's statements that its author tagged as not needed
    file_line: int | None = None  # where it starts, if the student handed in a .py file
    id: str = ""

    @property
    def lines(self) -> range:
        return range(self.start, self.start + self.text.count("\n") + 1)


class AnswerCell(Struct):
    """`cells` are indexes of the cells that may hold it; with none, `line` is where `todo` is still open."""

    cells: list[int]
    line: int
    todo: str


class Layout(Struct):
    """`is_main` is False if the assignment expects a module. `in_text` has the definitions in Markdown cells."""

    name: str
    cells: list[Cell]
    answers: dict[str, AnswerCell]
    is_main: bool = True
    in_text: dict[str, int] = {}

    def locate(self, line: int) -> Location | None:
        for cell in self.cells:
            if line in cell.lines:
                place = f"{self.name}, cell {cell.number}{' of the stencil' if cell.restored else ''}"
                code = cell.text.split("\n")[line - cell.start]
                if cell.file_line:
                    return Location(self.name, cell.file_line + line - cell.start, code.strip()[:200])
                return Location(place, line - cell.start + 1, code.strip()[:200])
        return None


def statement_head(statement: ast.stmt) -> str:
    """What it sets and calls, without the arguments, which students tune."""
    return ast.unparse(statement).partition("(")[0]


def defined_names(text: str) -> set[str]:
    """A cell's functions and classes. Found in its text, since the cell may not parse."""
    return set(re.findall(r"^(?:def|class) +(\w+)", text, re.MULTILINE))


def runs_the_checks(statement: ast.stmt) -> bool:
    """Students put `mlgrade.check()` anywhere. It is no part of an answer, and no change to a given cell."""
    match statement:
        case ast.Import(names=[ast.alias("mlgrade")]):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("mlgrade"), "check" | "submit"))):
            return True
    return False
