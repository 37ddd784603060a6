"""The stencil of a solution notebook, and the edits that make variants of one."""

from typing import Any

from mlgrade.authoring.foreign_marks import with_our_markers, without_secret_tests
from mlgrade.authoring.markers import Region, make_stencil
from mlgrade.errors import UsageError
from mlgrade.notebook.cells import without_magics
from mlgrade.notebook.document import NotANotebook, read_notebook, rewrite_cells


def notebook_stencil(content: bytes, source: str, placeholder: str | None = None) -> tuple[bytes, list[Region]]:
    hidden: list[Region] = []

    def hide(cell: Any, number: int) -> str:
        where = f"{source}, cell {number}"
        text, tests = without_secret_tests(with_our_markers(cell, where), where)
        stencil, regions = make_stencil(text, where, cell.cell_type != "code", without_magics, placeholder)
        hidden.extend(tests + regions)
        return stencil

    try:
        return rewrite_cells(content, hide), hidden
    except NotANotebook as error:
        raise UsageError(f"{source} {error}") from None


def edit_notebook(content: bytes, old: str, new: str) -> tuple[bytes, int]:
    """The notebook with a text replaced in the sources of its cells, and how often that text occurred."""
    count = sum(cell.source.count(old) for cell in read_notebook(content).cells)
    return rewrite_cells(content, lambda cell, _: cell.source.replace(old, new)), count
