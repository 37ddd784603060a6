"""Carrying the course's changes to a starter file over into a student's version of it."""

import ast
import copy
import difflib
import json
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from mlgrade.intake.source import parse
from mlgrade.notebook.cells import cells_of
from mlgrade.notebook.document import NotANotebook, read_notebook
from mlgrade.notebook.pairing import Pairing

_MOST_LINES = 10_000  # comparing takes more than linear time
_BOM = b"\xef\xbb\xbf"
_ONLY_A_REMARK = re.compile(rb'\s*(#.*|\*TODO: .*|raise NotImplementedError\("TODO: .*)?')


class Merged(NamedTuple):
    """Unless `is_whole`, some of the course's changes are left out, because they clash with the student's."""

    content: bytes
    is_whole: bool


class _Edit(NamedTuple):
    start: int
    end: int
    lines: list[bytes]

    def clashes_with(self, other: "_Edit") -> bool:
        return self[:2] == other[:2] or (self.start < other.end and other.start < self.end)

    def has_inserted(self, other: "_Edit") -> bool:
        """Whether these lines begin or end with those that the other puts in at that place."""
        count, edges = len(other.lines), ((self.start, self.start), (self.end, self.end))
        return other[:2] in edges and other.lines in (self.lines[:count], self.lines[-count:])


def lines_of(name: str, content: bytes) -> list[bytes]:
    """For a notebook, those of its cells."""
    if name.endswith(".ipynb"):
        try:
            return [line for cell in read_notebook(content).cells for line in cell.source.encode().splitlines()]
        except NotANotebook:
            return []
    return content.removeprefix(_BOM).splitlines()


def closest(name: str, work: bytes, versions: list[bytes]) -> int:
    """The index of the version that `work` was built on; the first, if nothing tells them apart."""

    def features(content: bytes) -> tuple[set[str], set[bytes]]:
        try:
            code = ast.unparse(tree) if name.endswith(".py") and (tree := parse(content)) else ""
        except RecursionError:
            code = ""
        return set(code.splitlines()), {line.strip() for line in lines_of(name, content)}

    code, text = features(work)
    pairs = list(map(features, versions))
    by_code = bool(code) and all(other for other, _ in pairs)  # which a formatter leaves as it is
    distances = [(by_code * len(code ^ their_code), len(text ^ their_text)) for their_code, their_text in pairs]
    return distances.index(min(distances))


def _edits(base: list[bytes], other: list[bytes]) -> list[_Edit]:
    before, after = ([line.rstrip() for line in one] for one in (base, other))
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    return [_Edit(start, end, other[a:b]) for tag, start, end, a, b in matcher.get_opcodes() if tag != "equal"]


def _line_by_line(edits: list[_Edit]) -> Iterator[_Edit]:
    """So that a reworded TODO does not hold up a change to the line above it."""
    for edit in edits:
        if edit.end - edit.start == len(edit.lines):
            yield from (_Edit(at, at + 1, [line]) for at, line in enumerate(edit.lines, edit.start))
        else:
            yield edit


def _merge_text(base: bytes, work: bytes, new: bytes) -> Merged:
    before, theirs, after = (lines_of("", one) for one in (base, work, new))
    if before == after:
        return Merged(work, True)
    if b"\0" in base + work + new or max(map(len, (before, theirs, after))) > _MOST_LINES:
        return Merged(work, False)
    own, taken, is_whole = _edits(before, theirs), [], True
    for edit in _line_by_line(_edits(before, after)):
        if not (rivals := [one for one in own if one.clashes_with(edit)]):
            taken += [] if any(one.has_inserted(edit) for one in own) else [edit]
            continue
        written = [line.rstrip() for one in rivals for line in one.lines]
        old, fresh = ({line.rstrip() for line in lines} for lines in (before[edit.start : edit.end], edit.lines))
        is_there = fresh.issubset(written) and (old - fresh).isdisjoint(written) and bool(fresh or not written)
        is_whole &= is_there or all(map(_ONLY_A_REMARK.fullmatch, old | fresh))
    if not taken:
        return Merged(work, is_whole)
    for edit in sorted(taken, reverse=True):  # into the student's own lines, so that the rest keeps its spacing
        shift = sum(len(one.lines) - (one.end - one.start) for one in own if one.end <= edit.start)
        theirs[edit.start + shift : edit.end + shift] = edit.lines
    newline = b"\r\n" if b"\r\n" in work else b"\n"
    ending = newline * work.endswith((b"\n", b"\r"))
    return Merged(_BOM * work.startswith(_BOM) + newline.join(theirs) + ending, is_whole)


def _undefined(source: bytes) -> set[str] | None:
    """The names that it uses and never sets. None if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tables = [top := symtable.symtable(source.decode("utf-8-sig", "replace"), "file", "exec")]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for table in tables:  # grows as it goes
        tables += table.get_children()
    used = {one.get_name() for table in tables for one in table.get_symbols() if one.is_global()}
    return used - {one.get_name() for one in top.get_symbols() if one.is_assigned() or one.is_imported()}


def _merge_code(base: bytes, work: bytes, new: bytes) -> Merged:
    """Lines that do not clash can still break each other, as when a parameter is renamed."""
    merged = _merge_text(base, work, new)
    if merged.content != work and (before := _undefined(work)) is not None:
        after = _undefined(merged.content)
        if after is None or after - before - (_undefined(new) or set()):
            return Merged(work, False)
    return merged


def _bare(source: bytes) -> bytes:
    """Without comments, docstrings and its own layout."""
    tree = copy.deepcopy(parse(source))
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return f"{ast.unparse(tree)}\n".encode(errors="backslashreplace") if tree else source


def merge_for_grading(name: str, base: bytes, work: bytes, new: bytes) -> Merged:
    """Nobody reads this one, so a reworded docstring or a rewrapped line need not hold up a change."""
    merged = merge(name, base, work, new)
    if merged.is_whole or not name.endswith(".py"):
        return merged
    try:
        bare = _merge_code(_bare(base), _bare(work), _bare(new))
    except (RecursionError, ValueError):
        return merged
    return bare if bare.is_whole else merged


def _text(cell: Any) -> object:
    return cell.source


def _id(cell: Any) -> object:
    return cell.get("id") or cell.metadata.get("id")  # Colab keeps it in the metadata


def _kind(cell: Any) -> object:
    return cell.cell_type, "DO NOT CHANGE" in cell.source


def _recognised(starter: Any, other: Any) -> dict[int, int]:
    pairs = Pairing(cells_of(starter), cells_of(other)).found.items()
    found = {given.number - 1: theirs.number - 1 for given, theirs in pairs}

    def texts(notebook: Any, taken: Iterable[int]) -> dict[int, Any]:
        cells = {index: cell for index, cell in enumerate(notebook.cells) if cell.cell_type != "code"}
        return {index: cells[index] for index in sorted(cells.keys() - set(taken))}

    for key in (_text, _id):
        free = {str(key(cell)): index for index, cell in texts(other, found.values()).items() if key(cell)}
        for index, cell in texts(starter, found).items():
            if str(key(cell)) in free:
                found[index] = free.pop(str(key(cell)))
    return found


def counterparts(starter: Any, other: Any) -> dict[int, int]:
    """For each cell of a starter notebook, by index, the cell that it became in another.

    What is left between two recognised cells goes by its place, if there are as many on both sides.
    """
    found = _recognised(starter, other)
    anchors = [(-1, -1), *sorted(found.items()), (len(starter.cells), len(other.cells))]
    for (first, their_first), (last, their_last) in pairwise(anchors):
        gap, places = range(first + 1, last), range(their_first + 1, their_last)
        if len(gap) == len(places) and set(places).isdisjoint(found.values()):
            alike = zip(gap, places, strict=True)
            found |= {at: place for at, place in alike if _kind(starter.cells[at]) == _kind(other.cells[place])}
    return found


def _merge_notebook(base: bytes, work: bytes, new: bytes) -> Merged:
    """The student's outputs, metadata and own cells stay as they are."""
    before, theirs, after = map(read_notebook, (base, work, new))
    saved = json.loads(work)
    if len(saved.get("cells", ())) != len(theirs.cells):  # a format from before 2014
        return Merged(work, False)
    in_work, in_new, has_already = (
        counterparts(before, theirs),
        counterparts(before, after),
        _recognised(after, theirs),
    )
    cells: list[list[Any]] = [[], *([cell] for cell in copy.deepcopy(saved["cells"]))]  # each, and what follows it
    is_whole = True
    for index, place in in_work.items():
        old, own = before.cells[index].source.encode(), theirs.cells[place].source.encode()
        if index not in in_new:
            cells[place + 1] = [] if own == old else cells[place + 1]
            continue
        merge_cell = _merge_code if theirs.cells[place].cell_type == "code" else _merge_text
        merged = merge_cell(old, own, after.cells[in_new[index]].source.encode())
        is_whole &= merged.is_whole
        if merged.content != own:
            cells[place + 1][0]["source"] = merged.content.decode().splitlines(keepends=True)
    origins, place = {index: origin for origin, index in in_new.items()}, -1
    for index, cell in enumerate(json.loads(new)["cells"]):
        if index in origins:
            place = in_work.get(origins[index], place)
        elif index not in has_already or has_already[index] in in_work.values():
            has_ids = saved.get("nbformat_minor", 0) >= 5
            cells[place + 1].append({key: value for key, value in cell.items() if key != "id" or has_ids})
    if (flat := [cell for group in cells for cell in group]) == saved["cells"]:
        return Merged(work, is_whole)
    text = json.dumps(saved | {"cells": flat}, indent=1, ensure_ascii=False)
    return Merged(f"{text}\n".encode(errors="backslashreplace"), is_whole)


def merge(name: str, base: bytes, work: bytes, new: bytes) -> Merged:
    """`work` and `new` both began as `base`. No line that the student wrote is ever dropped."""
    if base == new or work == new:
        return Merged(work, True)
    if work == base:
        return Merged(new, True)
    if not name.endswith(".ipynb"):
        return (_merge_code if name.endswith(".py") else _merge_text)(base, work, new)
    try:
        return _merge_notebook(base, work, new)
    except NotANotebook:
        return Merged(work, False)
