"""Cutting the marked regions out of a solution file."""

import ast
import difflib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from mlgrade.authoring.gaps import checked_placeholder, names_to_leave_open
from mlgrade.errors import UsageError

BEGIN, END = "BEGIN SOLUTION", "END SOLUTION"
_SOME_TASK = "write this part"
_PYTHON_MARKER = re.compile(rf"(?P<indent>[ \t]*)#+ *(?:{BEGIN}(?: *: *(?P<task>.*?))?|(?P<end>{END}))\s*")
_MARKDOWN_MARKER = re.compile(rf"(?P<indent>[ \t]*)<!-- *(?:{BEGIN}(?: *: *(?P<task>.*?))?|(?P<end>{END})) *-->\s*")
_ONE_LINE = re.compile(r"(?P<indent>[ \t]*)(?P<code>[^#\s].*?)\s*#+ *SOLUTION(?: *: *(?P<task>.*?))?\s*")
_OWN_PLACEHOLDER = re.compile(r"[ \t]*#+ *PLACEHOLDER *: ?(.*)")
_COMMENT_START = re.compile(r"(?:#|<!--)[^A-Za-z]*([A-Za-z]+)(?:[\s_-]+([A-Za-z]+))?")


@dataclass(frozen=True)
class Region:
    """Hidden lines; `start` and `end` are the numbers of the lines around them.

    Those are the markers, unless it `is_one_line`. `kept` is what stays of such a line: an assignment's left side.
    """

    source: str
    start: int
    end: int
    indent: str
    task: str
    lines: tuple[str, ...]
    is_one_line: bool = False
    kept: str = ""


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


def _one_line(marker: re.Match[str], source: str, number: int) -> Region:
    code, kept = marker["code"], ""
    try:
        (statement,) = ast.parse(code).body
    except (SyntaxError, ValueError):
        raise UsageError(
            f"{source}, line {number}: `# SOLUTION` is for a whole statement on one line. Use `# {BEGIN}` for more."
        ) from None
    if isinstance(statement, ast.Assign):
        kept = "".join(f"{ast.unparse(target)} = " for target in statement.targets)
    elif isinstance(statement, ast.AnnAssign):
        kept = f"{ast.unparse(statement.target)}: {ast.unparse(statement.annotation)} = "
    if isinstance(statement, ast.Assign) and isinstance(names := statement.targets[0], ast.Tuple | ast.List):
        kept = f"{', '.join(map(ast.unparse, names.elts))} = {'..., ' * (len(names.elts) - 1)}"
    return Region(source, number - 1, number + 1, marker["indent"], marker["task"] or _SOME_TASK, (code,), True, kept)


def find_regions(text: str, source: str, markdown: bool = False) -> list[Region]:
    """Anything that is nearly a marker is an error, since overlooking one would publish the solution."""
    pattern = _MARKDOWN_MARKER if markdown else _PYTHON_MARKER
    lines, regions = text.split("\n"), []
    opened: tuple[int, re.Match[str]] | None = None
    for number, line in enumerate(lines, 1):
        marker, where = pattern.fullmatch(line), f"{source}, line {number}"
        if not (markdown or opened or marker) and (answer := _ONE_LINE.fullmatch(line)):
            regions.append(_one_line(answer, source, number))
        elif not marker:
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
            task = begin["task"] or _SOME_TASK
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


def _own_placeholder(region: Region) -> str | None:
    return "\n".join(found[1] for line in region.lines if (found := _OWN_PLACEHOLDER.fullmatch(line))) or None


def _gap(region: Region, regions: list[Region], tree: ast.Module | None, placeholder: str | None) -> list[str]:
    todo = f"TODO: {region.task}"
    if tree is None:
        return [f"*{todo}*"]
    if region.kept:
        return [f"{region.kept}...  # {todo}"]
    if (own := _own_placeholder(region)) is not None:
        placeholder = f"# TODO: {{task}}\n{own}"
    if placeholder is not None:
        return checked_placeholder(placeholder.replace("{task}", region.task), f"{region.source}, line {region.start}")
    spans = [(other.start, other.end) for other in regions if not other.kept]
    names = names_to_leave_open(tree, (region.start, region.end), spans)
    if names is None:
        return [f"# {todo}", f"raise NotImplementedError({json.dumps(todo, ensure_ascii=False)})"]
    return [f"# {todo}", *([f"{name} = ..." for name in names] or ["..."])]


def make_stencil(
    text: str,
    source: str,
    markdown: bool = False,
    as_python: Callable[[str], str] = str,
    placeholder: str | None = None,
) -> tuple[str, list[Region]]:
    """The text with a TODO in place of each region, and the regions. `source` names the text in errors."""
    regions = find_regions(text, source, markdown)
    tree = _parse(as_python(text), source) if regions and not markdown else None
    lines = text.split("\n")
    for region in reversed(regions):
        span = slice(region.start, region.end - 1) if region.is_one_line else slice(region.start - 1, region.end)
        lines[span] = [line and region.indent + line for line in _gap(region, regions, tree, placeholder)]
    # What a placeholder says is for students.
    regions = [replace(one, lines=tuple(_OWN_PLACEHOLDER.sub("", line) for line in one.lines)) for one in regions]
    stencil = "\n".join(lines)
    if tree:
        _parse(
            as_python(stencil), f"A region must hold whole statements, indented like its markers. Stencil of {source}"
        )
    return stencil, regions
