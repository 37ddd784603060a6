"""For probes: running a notebook's code, or a cell that is itself an answer, on objects of the suite's choosing."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any, TypedDict

from mlgrade.worker.figures import FigureData, captured_figures
from mlgrade.worker.notebook.loader import NotebookLoader


class CellOutput(TypedDict):
    figures: list[FigureData]
    printed: str


def _loader(notebook: ModuleType) -> NotebookLoader:
    assert isinstance(notebook.__loader__, NotebookLoader), f"{notebook.__name__} is not a notebook"
    return notebook.__loader__


def give(notebook: ModuleType, /, **variables: Any) -> None:
    """Set global variables. The notebook's own statements that would make or change them are left out."""
    _loader(notebook).give(variables)


def run_cell(
    notebook: ModuleType,
    name: str,
    until: Callable[[CellOutput], object] = lambda output: output["figures"],
    pictures: int = 0,
) -> CellOutput:
    """Run the cell that the solution marks `# ANSWER CELL: name`.

    Cells that the student added below it run too, `until` the output so far is a whole answer.
    """
    loader = _loader(notebook)
    answer = loader.layout.answers[name]
    if not answer.cells:
        loader.raise_unwritten(answer)
    output: CellOutput = {"figures": [], "printed": ""}
    for index in answer.cells:
        statements = loader.prepare_cell(loader.layout.cells[index])
        with captured_figures(pictures) as figures, redirect_stdout(io.StringIO()) as printed:
            loader.run_as_cell(statements)
        output["figures"] += figures
        output["printed"] += printed.getvalue()
        if until(output):
            break
    return output
