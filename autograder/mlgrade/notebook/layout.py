"""The first line of a converted notebook: a table that says which lines came from which cell."""

import ast
import re
from functools import lru_cache

import msgspec
from msgspec import Struct

from mlgrade.result import Location

_PREFIX = b"__notebook__ = "


class Cell(Struct):
    """A code cell. `number` counts Markdown cells too; `start` is its first line in the converted file."""

    number: int
    text: str
    start: int = 0
    error: tuple[str, int] | None = None  # the message and line of a syntax error
    restored: bool = False  # the stencil's version of a DO NOT CHANGE cell

    @property
    def lines(self) -> range:
        return range(self.start, self.start + self.text.count("\n") + 1)


class Answer(Struct):
    """`cells` are indexes of the cells that may hold it; with none, `line` is where `todo` is still open."""

    cells: list[int]
    line: int
    todo: str


class Layout(Struct):
    name: str
    cells: list[Cell]
    answers: dict[str, Answer]

    def header(self) -> bytes:
        return _PREFIX + repr(msgspec.json.encode(self)).encode()

    def locate(self, line: int) -> Location | None:
        for cell in self.cells:
            if line in cell.lines:
                place = f"{self.name}, cell {cell.number}{' of the stencil' if cell.restored else ''}"
                code = cell.text.split("\n")[line - cell.start]
                return Location(place, line - cell.start + 1, code.strip()[:200])
        return None


@lru_cache(maxsize=8)
def layout_of(source: bytes) -> Layout | None:
    """None for a file that is not a converted notebook."""
    if not source.startswith(_PREFIX):
        return None
    try:
        table = ast.literal_eval(source.partition(b"\n")[0].removeprefix(_PREFIX).decode())
        return msgspec.json.decode(table, type=Layout)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def defined_names(text: str) -> set[str]:
    """A cell's functions and classes. Found in its text, since the cell may not parse."""
    return set(re.findall(r"^(?:def|class) +(\w+)", text, re.MULTILINE))


def runs_the_checks(statement: ast.stmt) -> bool:
    """Students put `mlgrade.check()` anywhere. It is no part of an answer, and no change to a given cell."""
    match statement:
        case ast.Import(names=[ast.alias("mlgrade")]):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("mlgrade"), "check"))):
            return True
    return False
