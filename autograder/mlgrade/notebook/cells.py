"""A notebook's code cells, each translated from IPython to Python, line for line."""

import ast
import re
import warnings
from dataclasses import dataclass
from typing import Any

from mlgrade.notebook.document import NotANotebook, read_notebook
from mlgrade.notebook.layout import runs_the_checks

MAX_CODE_BYTES = 2**20
OPTIONAL_TAG = "not-needed"
_CELL_MAGICS = re.compile(r"\A(?:\s*%%.*)+")
_CONTINUED_MAGIC = re.compile(r"^[ \t]*(?:\w+ *= *)?[!%](?:.*\\\n)+.*", re.MULTILINE)
_ANSWER = re.compile(r"^[ \t]*# *ANSWER CELL: *(\w+)", re.MULTILINE)
_LOCKED = re.compile(r"^[ \t]*#.*DO NOT CHANGE", re.MULTILINE)


@dataclass(eq=False)
class CodeCell:
    """`python` has as many lines as `text`; `essence` is the same code without comments and layout."""

    number: int
    text: str
    id: str = ""
    pattern: str = ""
    is_optional: bool = False
    file_line: int | None = None
    python: str = ""
    essence: str = ""
    error: tuple[str, int] | None = None

    def __post_init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            try:
                self._translate()
            except (SyntaxError, ValueError, RuntimeError, MemoryError) as error:
                line = min(getattr(error, "lineno", None) or 1, self.text.count("\n") + 1)
                self.error = getattr(error, "msg", "this code cannot be read"), line
                self.python, self.essence = "\n" * self.text.count("\n"), self.text

    def _translate(self) -> None:
        try:
            self.python, tree = self.text, ast.parse(self.text)
        except SyntaxError:
            self.python = without_magics(self.text)
            tree = ast.parse(self.python)
        compile(tree, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)  # finds more, such as a stray `return`
        self.essence = ast.unparse(ast.Module([one for one in tree.body if not runs_the_checks(one)], []))

    @property
    def has_cell_magic(self) -> bool:
        return bool(_CELL_MAGICS.match(self.text))

    @property
    def answers(self) -> list[str]:
        return _ANSWER.findall(self.text)

    @property
    def is_locked(self) -> bool:
        return bool(_LOCKED.search(self.text))


def without_magics(text: str) -> str:
    """Python with the same lines, for reading and not for running: a cell magic is left off."""
    from IPython.core.inputtransformer2 import TransformerManager

    code = _CELL_MAGICS.sub(lambda magics: "\n" * magics[0].count("\n"), text)
    # IPython joins continued lines and drops leading blank ones, either of which would shift line numbers.
    code = _CONTINUED_MAGIC.sub(lambda magic: magic[0].replace("\\\n", " ") + "\n" * magic[0].count("\n"), code)
    blank_lines = code[: -len(code.lstrip())].count("\n")
    python: str = "\n" * blank_lines + TransformerManager().transform_cell(code).rstrip()  # type: ignore[no-untyped-call]
    return python + "\n" * (text.count("\n") - python.count("\n"))


def code_cells(content: bytes) -> list[CodeCell]:
    return cells_of(read_notebook(content))


def cells_of(notebook: Any) -> list[CodeCell]:
    cells = [pair for pair in enumerate(notebook.cells, 1) if pair[1].cell_type == "code" and pair[1].source.strip()]
    if sum(len(cell.source) for _, cell in cells) > MAX_CODE_BYTES:
        raise NotANotebook(f"has more than {MAX_CODE_BYTES >> 20} MB of code. Take out pasted data.")
    return [CodeCell(number, cell.source, _id(cell), _pattern(cell), _is_optional(cell)) for number, cell in cells]


def _is_optional(cell: Any) -> bool:
    return isinstance(tags := cell.metadata.get("tags"), list) and OPTIONAL_TAG in tags


def _id(cell: Any) -> str:
    match cell.metadata:
        case {"nbgrader": {"grade_id": str(name)}}:
            return name
    return str(cell.get("id") or cell.metadata.get("id", ""))  # Colab keeps it in the metadata


def _pattern(cell: Any) -> str:
    match cell.metadata:
        case {"mlgrade": {"pattern": str(pattern)}}:
            return pattern
    return ""


def has_same_code(one: bytes, other: bytes) -> bool:
    try:
        return [cell.essence for cell in code_cells(one)] == [cell.essence for cell in code_cells(other)]
    except NotANotebook:
        return False
