"""Reading and rewriting .ipynb files. nbformat is imported late: it is slow to load."""

import json
import re
from collections.abc import Callable
from typing import Any


class NotANotebook(ValueError):
    """The message completes a sentence that starts with the file's name."""


def read_notebook(content: bytes) -> Any:
    """A version 4 notebook without outputs. It is not validated, since editors bend the schema harmlessly."""
    import nbformat

    try:
        raw = json.loads(content)
        for part in [raw, *raw.get("cells", [])]:
            part["metadata"] = part.get("metadata") or {}
        for cell in raw.get("cells", []):
            cell |= {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
        notebook = nbformat.convert(nbformat.versions[raw["nbformat"]].to_notebook_json(raw), 4)  # type: ignore[no-untyped-call]
        for cell in notebook.cells:
            if cell.cell_type not in ("code", "markdown", "raw"):  # it may be code, which must not vanish unnoticed
                raise ValueError(cell.cell_type)
            cell.source = re.sub(r"\r\n?", "\n", cell.source.encode(errors="replace").decode())
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError, nbformat.ValidationError) as error:
        where = f" (line {error.lineno} of the file)" if isinstance(error, json.JSONDecodeError) else ""
        raise NotANotebook(
            f"is damaged or is not a Jupyter notebook{where}. Save it again from Jupyter, "
            "or in Colab use File > Download > Download .ipynb."
        ) from error
    return notebook


def rewrite_cells(content: bytes, rewrite: Callable[[Any, int], str]) -> bytes:
    """Replace each source by `rewrite(cell, its number)`, and drop every trace of a run."""
    import nbformat

    notebook = read_notebook(content)
    notebook.metadata = {key: value for key, value in notebook.metadata.items() if key == "kernelspec"}
    for number, cell in enumerate(notebook.cells, 1):
        cell.source = rewrite(cell, number)
        cell.metadata = {key: value for key, value in cell.metadata.items() if key in ("mlgrade", "tags")}
        pictures = cell.pop("attachments", {})
        if shown := {name: data for name, data in pictures.items() if f"attachment:{name}" in cell.source}:
            cell.attachments = shown
    return f"{nbformat.v4.writes(notebook)}\n".encode()  # type: ignore[no-untyped-call]
