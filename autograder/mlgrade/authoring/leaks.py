"""Searching what students get for text that the markers hide."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO

from mlgrade.authoring.markers import Region
from mlgrade.errors import UsageError

# Anything shorter, such as `model.eval()`, is common property. A whole region counts sooner.
TELLING_LENGTH, TELLING_REGION_LENGTH = 30, 20
_NOT_TEXT = (".jpg", ".jpeg", ".png", ".gz", ".npz", ".npy")
_IMPORT = re.compile(r"\s*(import|from) ")


def squeeze(text: bytes) -> bytes:
    """Without the layout, comment signs and quoting by which a copy may differ, also inside a notebook."""
    return text.replace(b"\\n", b"").replace(b"\\t", b"").translate(None, b" \t\r\n#>\"',\\")


def _passages(region: Region) -> Iterator[tuple[int, bytes]]:
    lines = [b"" if _IMPORT.match(line) else squeeze(line.encode()) for line in region.lines]
    if TELLING_REGION_LENGTH <= len(whole := b"".join(lines)) < TELLING_LENGTH:
        yield region.start + 1, whole
    for first in (index for index, line in enumerate(lines) if line):
        passage = b""
        for line in lines[first:]:
            if len(passage := passage + line) >= TELLING_LENGTH:
                yield region.start + 1 + first, passage
                break


def _texts(files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for name, content in files.items():
        if name.endswith((".zip", ".whl")):
            with zipfile.ZipFile(BytesIO(content)) as archive:
                yield from _texts({f"{name}/{inner}": archive.read(inner) for inner in archive.namelist()})
        elif not name.lower().endswith(_NOT_TEXT):
            yield name, squeeze(content)


def refuse_leaks(files: Mapping[str, bytes], regions: Iterable[Region]) -> None:
    passages = [(region, line, passage) for region in regions for line, passage in _passages(region)]
    leaks = [
        f"  {name} has the text of {region.source}, line {line}: {region.lines[line - region.start - 1].strip()}"
        for name, text in _texts(files)
        for region, line, passage in passages
        if passage in text
    ]
    if leaks:
        raise UsageError("\n".join(["Hidden solution text would reach students. Remove or reword it:", *leaks[:10]]))
