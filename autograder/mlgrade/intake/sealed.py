"""Earlier starter files in a form that students can be given.

A draft may have held an answer, so each line that today's starter lacks is replaced by its digest. Work that was
built on that version has those lines, and so opens the seal.
"""

import re
from collections.abc import Callable

from mlgrade.course.releases import digest
from mlgrade.intake.merge import lines_of
from mlgrade.notebook.document import rewrite_cells

_SEAL = b"#sealed "
# What a student's answer replaces.
_TODO = re.compile(rb'\s*(([\w, ]+= )?[., ]*(# TODO: .*)?|raise NotImplementedError\("TODO: .*|\*TODO: .*|pass)')
_MOST_BYTES = 2**18


def _seal_of(piece: bytes) -> bytes:
    return _SEAL + digest(piece.rstrip()).encode()


def _rewrite(name: str, content: bytes, change: Callable[[bytes], bytes]) -> bytes:
    def changed(text: bytes) -> bytes:
        return b"".join(change(line) + b"\n" for line in lines_of("", text))

    if name.endswith(".ipynb"):
        return rewrite_cells(content, lambda cell, _: changed(cell.source.encode()).decode().removesuffix("\n"))
    return changed(content)


def seal(name: str, earlier: bytes, current: bytes) -> bytes:
    if not name.endswith(".ipynb") and (b"\0" in earlier or len(earlier) > _MOST_BYTES):
        return _seal_of(earlier)
    known = set(lines_of(name, current))
    return _rewrite(name, earlier, lambda line: line if line in known or _TODO.fullmatch(line) else _seal_of(line))


def unseal(name: str, sealed: bytes, work: bytes) -> bytes | None:
    """None if `work` was not built on it. A line that its student has since changed stays sealed."""
    if sealed == _seal_of(work):
        return work
    lines = {_seal_of(line): line for line in lines_of(name, work)}
    if (seals := {line for line in lines_of(name, sealed) if line.startswith(_SEAL)}) and seals.isdisjoint(lines):
        return None
    return _rewrite(name, sealed, lambda line: lines.get(line, line))
