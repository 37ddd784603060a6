"""Cutting the marked regions out of a solution file."""

import ast
import difflib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from mlgrade.errors import UsageError

BEGIN, END = "BEGIN SOLUTION", "END SOLUTION"
_PYTHON_MARKER = re.compile(rf"(?P<indent>[ \t]*)#+ *(?:{BEGIN}(?: *: *(?P<task>.*?))?|(?P<end>{END}))\s*")
_MARKDOWN_MARKER = re.compile(rf"(?P<indent>[ \t]*)<!-- *(?:{BEGIN}(?: *: *(?P<task>.*?))?|(?P<end>{END})) *-->\s*")
_COMMENT_START = re.compile(r"(?:#|<!--)[^A-Za-z]*([A-Za-z]+)(?:[\s_-]+([A-Za-z]+))?")


@dataclass(frozen=True)
class Region:
    """Hidden lines; `start` and `end` are the line numbers of the two markers."""

    source: str
    start: int
    end: int
    indent: str
    task: str
    lines: tuple[str, ...]


def _resembles_marker(line: str) -> bool:
    for comment in _COMMENT_START.finditer(line):
        first, second = comment[1], comment[2] or ""
        words = f"{first} {second}".upper().strip()
        head = line[comment.start(1) :].partition(":")[0].upper().strip(" ->")  # a typo may split a word
        is_close = any(difflib.get_close_matches(text, [BEGIN, END], cutoff=0.88) for text in (words, head))
        if "SOLUTION" in (first, second) or is_close:
            return True
        if first.upper() in ("BEGIN", "END", "START", "STOP") and second.upper().startswith("SOL"):
            return True
    return re.match(rf"\W*({BEGIN}|{END})", line) is not None


def find_regions(text: str, source: str, markdown: bool = False) -> list[Region]:
    """Anything that is nearly a marker is an error, since overlooking one would publish the solution."""
    pattern = _MARKDOWN_MARKER if markdown else _PYTHON_MARKER
    lines, regions = text.split("\n"), []
    opened: tuple[int, re.Match[str]] | None = None
    for number, line in enumerate(lines, 1):
        marker, where = pattern.fullmatch(line), f"{source}, line {number}"
        if not marker:
            if _resembles_marker(line):
                form = (
                    f"`<!-- {BEGIN}: task -->` or `<!-- {END} -->`" if markdown else f"`# {BEGIN}: task` or `# {END}`"
                )
                raise UsageError(f"{where}: this looks like a misspelt marker. Write {form} on a line of its own.")
        elif not marker["end"]:
            if opened:
                raise UsageError(f"{where}: a region begins inside the one opened on line {opened[0]}.")
            opened = number, marker
        elif not opened:
            raise UsageError(f"{where}: {END} has no {BEGIN} before it.")
        else:
            start, begin = opened
            task = begin["task"] or "write this part"
            regions.append(Region(source, start, number, begin["indent"], task, tuple(lines[start : number - 1])))
            opened = None
    if opened:
        raise UsageError(f"{source}, line {opened[0]}: this region is never closed with {END}.")
    return regions


def _parse(text: str, source: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        raise UsageError(f"{source}, line {error.lineno}: {error.msg}.") from None


def _is_in_function(region: Region, tree: ast.Module) -> bool:
    code = [number for number, line in enumerate(region.lines, region.start + 1) if line.strip()[:1] not in "#"]
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    first = min(code, default=region.start)
    return any(node.lineno < region.start and first <= (node.end_lineno or 0) for node in functions)


def make_stencil(
    text: str, source: str, markdown: bool = False, as_python: Callable[[str], str] = str
) -> tuple[str, list[Region]]:
    """The text with a TODO in place of each region, and the regions. `source` names the text in errors."""
    regions = find_regions(text, source, markdown)
    tree = _parse(as_python(text), source) if regions and not markdown else None
    lines = text.split("\n")
    for region in reversed(regions):
        todo = f"TODO: {region.task}"
        if tree is None:
            gap = [f"*{todo}*"]
        elif _is_in_function(region, tree):
            gap = [f"# {todo}", f"raise NotImplementedError({json.dumps(todo, ensure_ascii=False)})"]
        else:  # raising here would stop the file from being imported
            gap = [f"# {todo}", "..."]
        lines[region.start - 1 : region.end] = [region.indent + line for line in gap]
    stencil = "\n".join(lines)
    if tree:
        _parse(
            as_python(stencil), f"A region must hold whole statements, indented like its markers. Stencil of {source}"
        )
    return stencil, regions
