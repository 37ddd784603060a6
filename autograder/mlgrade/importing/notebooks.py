"""What importing a source notebook has in common for nbgrader and Otter-Grader."""

import copy
import re
from collections.abc import Iterable
from typing import Any

import nbformat

from mlgrade.errors import UsageError
from mlgrade.importing.draft import Draft
from mlgrade.importing.source import text_of
from mlgrade.notebook.document import NotANotebook, read_notebook


def read_source(name: str, content: bytes) -> Any:
    """With the outputs of its cells."""
    try:
        notebook = read_notebook(content)
    except NotANotebook as error:
        raise UsageError(f"{name} {error}") from None
    kernel = notebook.metadata.get("kernelspec", {})
    if (language := str(kernel.get("language", "python"))).casefold() != "python":
        raise UsageError(f"{name} is a notebook in {language}, and only Python can be graded. Nothing was imported.")
    saved = nbformat.reader.reads(text_of(content))  # type: ignore[no-untyped-call]
    for cell, original in zip(notebook.cells, saved.get("cells", ()), strict=False):
        cell["outputs"] = original.get("outputs") or []
    return notebook


def new_cell(kind: str, source: str) -> Any:
    return nbformat.from_dict({"cell_type": kind, "source": source, "metadata": {}})  # type: ignore[no-untyped-call]


def with_source(cell: Any, source: str) -> Any:
    changed = copy.deepcopy(cell)
    changed.source = source
    return changed


def written(notebook: Any, cells: Iterable[Any]) -> bytes:
    """A notebook of these cells, with no trace of a run."""
    kept, ids = [], set[str]()
    for number, cell in enumerate(cells, 1):
        own = str(cell.get("id", ""))
        plain = {
            "cell_type": cell.cell_type,
            "source": cell.source,
            "id": own if own and own not in ids else f"cell-{number}",
        }
        plain["metadata"] = {key: cell.metadata[key] for key in ("nbgrader", "tags") if key in cell.metadata}
        if cell.cell_type == "code":
            plain |= {"outputs": [], "execution_count": None}
        elif pictures := {name: data for name, data in cell.get("attachments", {}).items() if name in cell.source}:
            plain["attachments"] = pictures
        ids.add(plain["id"])
        kept.append(plain)
    metadata = {key: value for key, value in notebook.metadata.items() if key == "kernelspec"}
    whole = nbformat.from_dict({"cells": kept, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5})  # type: ignore[no-untyped-call]
    return f"{nbformat.v4.writes(whole)}\n".encode()  # type: ignore[no-untyped-call]


def add_test_file(draft: Draft, stem: str, suffix: str, text: str) -> str:
    """Returns its path among the autograder's files."""
    stem, taken = re.sub(r"[^\w-]+", "_", stem)[:80], {name.casefold() for name in [*draft.files, *draft.solution]}
    names = (f"tests/{stem}{f'-{count}' if count > 1 else ''}{suffix}" for count in range(1, 10**6))
    name = next(name for name in names if name.casefold() not in taken)
    draft.files[name] = f"{text.rstrip()}\n".encode()
    return name


def hand_out(draft: Draft, name: str, content: bytes) -> None:
    """A file that lies beside the students' notebook."""
    if name in draft.secret:
        draft.files[name] = content
    elif name not in draft.solution:
        draft.solution[name] = content
        draft.locked.append(name)
