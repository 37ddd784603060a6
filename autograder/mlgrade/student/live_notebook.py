"""The notebook as its student sees it, which may not be the one on the disk.

Colab hands over the whole notebook. Jupyter tells a kernel only of the cells that are run, so those are laid over
the saved file.
"""

import ast
import json
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlgrade.errors import UsageError
from mlgrade.notebook.layout import runs_the_checks

_COLAB_SECONDS = 60


def is_on_colab() -> bool:
    return "google.colab" in sys.modules  # its kernel is a class of that package


def from_colab() -> bytes:
    from google.colab import _message

    reply = _message.blocking_request("get_ipynb", timeout_sec=_COLAB_SECONDS)
    if not (reply and reply.get("ipynb")):
        raise UsageError("Colab did not hand over this notebook. Keep its tab open, and run the cell again.")
    return json.dumps(reply["ipynb"], indent=1).encode()


def _only_calls_mlgrade(source: str) -> bool:
    try:
        return all(map(runs_the_checks, ast.parse(source).body))
    except (SyntaxError, ValueError):
        return False


@dataclass
class Runs:
    """The cells that this kernel has run, by id, each with its time and text."""

    shell: Any
    cells: dict[str, tuple[float, str]] = field(default_factory=dict)

    def note(self, info: Any) -> None:
        request = getattr(self.shell, "parent_header", None) or {}
        if (content := request.get("content", {})).get("code") != info.raw_cell or content.get("silent"):
            return  # such as the body of a cell magic
        metadata = request.get("metadata") or {}
        for deleted in metadata.get("deletedCells") or ():
            self.cells.pop(deleted, None)
        self.cells[metadata.get("cellId") or f"run-{time.time_ns()}"] = time.time(), info.raw_cell

    def file(self) -> Path | None:
        """Where JupyterLab or VS Code says that the notebook is."""
        named = self.shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
        return Path(named) if named.endswith(".ipynb") and os.path.isabs(named) and os.path.isfile(named) else None

    def laid_over(self, path: Path) -> tuple[bytes, int]:
        """The notebook, and how many of its cells are not saved yet. One that is new since the save goes last."""
        saved, content = path.stat().st_mtime, path.read_bytes()
        try:
            cells = (notebook := json.loads(content))["cells"]
            by_id, texts = {cell.get("id"): cell for cell in cells}, {"".join(cell["source"]) for cell in cells}
        except (ValueError, LookupError, TypeError, AttributeError):
            return content, 0  # intake says what is wrong with it
        unsaved = 0
        for cell_id, (ran, source) in self.cells.items():
            is_saved = "".join(by_id[cell_id]["source"]) == source if cell_id in by_id else source in texts
            if ran > saved and not is_saved and not _only_calls_mlgrade(source):
                cells += [] if cell_id in by_id else [by_id.setdefault(cell_id, {"metadata": {}})]
                by_id[cell_id] |= {"cell_type": "code", "source": source, "outputs": [], "execution_count": None}
                unsaved += 1
        return json.dumps(notebook).encode() if unsaved else content, unsaved
