"""For probes: running a cell that is itself an answer, such as a plot, on objects of the suite's choosing."""

import io
from collections.abc import Collection, Mapping
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any, NamedTuple

from mlgrade.worker.figures import FigureData, captured_figures
from mlgrade.worker.notebook.loader import NotebookLoader


class CellRun(NamedTuple):
    figures: list[FigureData]
    values: dict[str, Any]
    printed: str


def run_cell(notebook: ModuleType, name: str, given: Mapping[str, Any], results: Collection[str] = ()) -> CellRun:
    """Run the cell that the solution marks `# ANSWER CELL: name`, with `given` as global variables.

    Cells that the student added below it run too, until something is drawn or, with `results`, until
    those variables exist.
    """
    loader, variables = notebook.__loader__, vars(notebook)
    assert isinstance(loader, NotebookLoader), f"{notebook.__name__} is not a notebook"
    answer = loader.layout.answers[name]
    if not answer.cells:
        loader.raise_unwritten(answer)
    for result in results:
        variables.pop(result, None)
    figures: list[FigureData] = []
    with redirect_stdout(printed := io.StringIO()):
        for index in answer.cells:
            with captured_figures() as drawn:
                loader.run_cell(loader.layout.cells[index], given)
            figures += drawn
            if variables.keys() >= set(results) if results else drawn:
                break
    values = {result: variables[result] for result in results if result in variables}
    return CellRun(figures, values, printed.getvalue())
