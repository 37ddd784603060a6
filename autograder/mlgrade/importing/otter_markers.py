"""Otter-Grader's comments in a cell, and its blocks of cells."""

import re
from collections.abc import Iterator
from typing import Any

from mlgrade.errors import UsageError
from mlgrade.importing.notebooks import new_cell, with_source

_FENCE = re.compile(r"^[ \t]*```otter[ \t]*\n(.*?)\n[ \t]*```[ \t]*$", re.MULTILINE | re.DOTALL)
_TARGET = r"[\w.]+(?:\[[^=\]]*\])*"
_ASSIGNMENT = re.compile(rf"\s*{_TARGET}(?:\s*,\s*{_TARGET})*\s*=(?!=)")
_LEFT_OUT = ("# SOLUTION NO PROMPT", "# BEGIN PROMPT", "# END PROMPT", "# SEED")
_QUOTED_PROMPT = re.compile(r"""^[ \t]*("{3}|'{3}) *# BEGIN PROMPT.*?\1;? *# END PROMPT[ \t]*\n?""", re.M | re.S)


def unfenced(cells: list[Any]) -> Iterator[Any]:
    """Where there are no raw cells, as on Colab, a fenced block in a text cell stands for one."""
    for cell in cells:
        pieces = _FENCE.split(cell.source)
        if len(pieces) == 1:
            yield cell
            continue
        for index, piece in enumerate(pieces):
            if piece.strip():
                yield new_cell("raw" if index % 2 else "markdown", piece.strip("\n"))


def _outside(lines: list[str], word: str, where: str) -> Iterator[tuple[str, bool]]:
    """The lines that are not in a region, and those that begin one, each with whether it does."""
    is_inside = False
    for line in lines:
        begins, ends = (bool(re.search(rf"#+\s*{edge}\s*{word}", line, re.IGNORECASE)) for edge in ("BEGIN", "END"))
        if (begins and is_inside) or (ends and not is_inside):
            raise UsageError(f"{where}: `{line.strip()}` has no partner.")
        if not is_inside:
            yield line, begins
        is_inside = begins or (is_inside and not ends)
    if is_inside:
        raise UsageError(f"{where}: `# BEGIN {word}` is never followed by `# END {word}`.")


def without_ignored_lines(cell: Any, where: str) -> Any:
    lines = _outside(cell.source.split("\n"), "IGNORE", where)
    return with_source(
        cell, "\n".join(line for line, begins in lines if not (begins or line.rstrip().endswith("# IGNORE")))
    )


def without_prompts(text: str) -> str:
    """For the solution, in which they are only strings."""
    return _QUOTED_PROMPT.sub("", text)


def without_solutions(text: str, where: str) -> str:
    kept = []
    for line, begins in _outside(text.split("\n"), "SOLUTION", where):
        indent = line[: len(line) - len(line.lstrip())]
        if line.rstrip().endswith(_LEFT_OUT) or (begins and "NO PROMPT" in line):
            continue
        if begins or re.search(r"# ?SOLUTION", line):
            assignment = None if begins else _ASSIGNMENT.match(line)
            line = f"{assignment[0]} ..." if assignment else f"{indent}..."
        kept.append(line)
    return "\n".join(kept)
