"""The cells of a notebook that was exported as a .py file, by Jupyter, Colab or an editor."""

import ast
import importlib.util
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from mlgrade.notebook.cells import CodeCell
from mlgrade.notebook.document import NotANotebook

_CELL_MARK = re.compile(r"# (In\[[ \d]*\]:|%%( \[.*| [A-Z].*)?)\s*")
_SIGN_OF_IPYTHON = re.compile(rb"get_ipython|^(\xef\xbb\xbf)?[ \t]*(\w+ *= *)?[!%]", re.MULTILINE)
_COLAB_MAGICS = "# Commented out IPython magic to ensure Python compatibility."


def uses_ipython(source: bytes, parse: Callable[[], ast.Module | None]) -> bool:
    """Whether a .py file works only in IPython, by its syntax or by calling `get_ipython()` without asking first."""
    if _COLAB_MAGICS.encode() in source:
        return True
    if not _SIGN_OF_IPYTHON.search(source):
        return False
    if not (tree := parse()):
        return not CodeCell(1, source.decode("utf-8-sig", "replace").replace("\r\n", "\n")).error
    values = (node.value for node in tree.body if isinstance(node, ast.Expr | ast.Assign))
    return any(ast.unparse(value).startswith("get_ipython().") for value in values)


def _with_colabs_magics(lines: list[str]) -> set[int]:
    """Colab comments out a magic's line, or all of a cell magic's cell. Returns where such cells start and end."""
    edges = set()
    for index in (index for index, line in enumerate(lines) if line == _COLAB_MAGICS):
        edges.add(end := index + 1)
        is_cell_magic = lines[end : end + 1] != [] and lines[end].startswith("# %%")
        while end < len(lines) and (lines[end].startswith("#") if is_cell_magic else lines[end] != _COLAB_MAGICS):
            lines[end] = lines[end][2:] if is_cell_magic else re.sub(r"^# (?=\s*%[a-z])", "", lines[end])
            end += 1
        edges |= {end} if is_cell_magic else set()
    return edges


def _paragraphs(lines: list[str], first: int, last: int) -> Iterator[int]:
    """Colab marks no cells, so a statement after an empty line starts one, with the comments above it."""
    whole = CodeCell(0, "\n".join(lines[first:last]))
    if whole.has_cell_magic:
        return
    if whole.error:  # then only the indentation can tell
        yield from (
            line for line in range(first + 1, last) if not lines[line - 1] and re.match(r"def |class ", lines[line])
        )
        return
    for before, after in pairwise(ast.parse(whole.python).body):
        gap = range(first + (before.end_lineno or 0), first + after.lineno - 1)
        blank = [line for line in gap if not lines[line].strip()]
        yield from (
            [next((line for line in gap if line > blank[0] and lines[line][:1] in ("#", "@")), gap.stop)]
            if blank
            else []
        )


def _joined(cells: list[CodeCell], stencil: list[CodeCell]) -> Iterator[CodeCell]:
    """Paragraphs that together are one of the stencil's cells become that cell again."""
    essences, index = {cell.essence for cell in stencil}, 0
    longest = max((cell.text.count("\n\n") + 1 for cell in stencil), default=1)
    while index < len(cells):
        runs = (cells[index : index + count] for count in range(longest, 1, -1))
        joined = (run for run in runs if CodeCell(0, "\n".join(cell.essence for cell in run)).essence in essences)
        run = (
            next(joined, cells[index : index + 1])
            if any(cells[index].essence in one for one in essences)
            else [cells[index]]
        )
        yield CodeCell(run[0].number, "\n".join(cell.text for cell in run), file_line=run[0].file_line)
        index += len(run)


def exported_cells(content: bytes, stencil: list[CodeCell]) -> list[CodeCell]:
    try:
        lines = importlib.util.decode_source(content).split("\n")
    except (SyntaxError, UnicodeDecodeError):
        raise NotANotebook("is not UTF-8 text. Save it as UTF-8.") from None
    marks = {index + 1 for index, line in enumerate(lines) if _CELL_MARK.fullmatch(line)}
    edges = sorted({0, len(lines), *marks, *_with_colabs_magics(lines)})
    if not marks:
        edges = sorted({*edges, *(line for first, last in pairwise(edges) for line in _paragraphs(lines, first, last))})
    texts = ((first, "\n".join(lines[first:last])) for first, last in pairwise(edges))
    cells = [
        CodeCell(number, text, file_line=first + 1) for number, (first, text) in enumerate(texts, 1) if text.strip()
    ]
    return cells if marks else list(_joined(cells, stencil))
