"""The cell that makes mlgrade work in a student's running kernel."""

import json
from typing import Any

from mlgrade.authoring.templates import fill_templates

CELL_ID = "mlgrade-set-up"


def _cell(cell_id: str, source: str) -> dict[str, Any]:
    lines = source.strip().splitlines(keepends=True)
    return {"cell_type": "code", "execution_count": None, "id": cell_id, "metadata": {}, "outputs": [], "source": lines}


def _set_up(assignment: str, notebook: str) -> dict[str, Any]:
    return _cell(CELL_ID, fill_templates("notebook", name=assignment, notebook=notebook)["set_up.py"].decode())


def _to_bytes(notebook: dict[str, Any]) -> bytes:
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True)}\n".encode()


def with_set_up_cell(assignment: str, name: str, content: bytes) -> bytes:
    """A solution that was written on the stencil has one already, which is replaced."""
    notebook, cell = json.loads(content), _set_up(assignment, name)
    if notebook.get("nbformat_minor", 0) < 5:  # which has no ids
        del cell["id"]
    others = (one for one in notebook["cells"] if "def set_up_mlgrade(" not in "".join(one["source"]))
    return _to_bytes(notebook | {"cells": [cell, *others]})


def notebook_for_checks(assignment: str) -> bytes:
    """For an assignment whose work is in .py files."""
    cells = [
        _set_up(assignment, ""),
        _cell("check", "import mlgrade\n\nmlgrade.check()"),
        _cell("submit", "mlgrade.submit()"),
    ]
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return _to_bytes({"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5})
