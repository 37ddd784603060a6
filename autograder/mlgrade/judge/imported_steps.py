"""The steps that lead up to an imported test: what its old tool would have run before it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mlgrade.notebook.document import read_notebook
from mlgrade.notebook.layout import Cell
from mlgrade.worker.imported.messages import Step, Tool


@dataclass(frozen=True)
class Imported:
    """The arguments of @imported."""

    name: str
    order: int
    notebook: str = ""
    at: str = ""
    below: str = ""
    hint: str = ""
    praise: str = ""
    kind: Literal["test", "list"] = "test"

    @property
    def step(self) -> Step:
        return Step(self.kind, self.name, self.order)

    @property
    def file(self) -> str:
        return self.notebook or self.name.partition("::")[0]

    def preparation(self, tool: Tool) -> Step:
        """Loading its file, and under unittest also setting up its class."""
        return Step("prepare", self.name.rpartition("::")[0] if tool == "gradescope-utils" else self.file)


def in_a_module(tests: Sequence[Imported], tool: Tool) -> list[Step]:
    return [step for test in tests for step in ([] if test.kind == "list" else [test.preparation(tool)]) + [test.step]]


def _with_cells(name: str, cells: Sequence[Cell], before: dict[int, list[Step]], replaced: set[int]) -> Iterator[Step]:
    yield Step("prepare", name)
    for index in range(len(cells) + 1):
        yield from before.get(index, ())
        if index < len(cells) and index not in replaced:
            yield Step("cell", name, index)


def as_in_otter(tests: Sequence[Imported], cells: Sequence[Cell]) -> list[Step]:
    """A question's tests run where the notebook last checks it, and otherwise at the end."""
    before, places = defaultdict(list), dict[str, int]()
    for test in tests:
        if test.at not in places:
            check = re.compile(rf"""\.check\((question=)?['"]{re.escape(test.at)}['"]|\.check_all\(""")
            checking = [index for index, cell in enumerate(cells) if _checks(cell, check)]
            below = [index for index, cell in enumerate(cells) if test.below and cell.id == test.below]
            places[test.at] = max(checking + below, default=len(cells) - 1) + 1
            if places[test.at] - 1 in below:  # there Otter-Grader adds a cell, which is seeded like any other
                before[places[test.at]].append(Step("cell", test.at, code="pass"))
        before[places[test.at]].append(test.step)
    return list(_with_cells(tests[0].notebook, cells, before, set()))


def _checks(cell: Cell, call: re.Pattern[str]) -> bool:
    return any(call.search(line.partition("#")[0]) for line in cell.text.split("\n"))


def as_in_nbgrader(tests: Sequence[Imported], cells: Sequence[Cell], stencil: bytes) -> list[Step]:
    """Test cells and locked cells are the originals, each in the place of the student's version.

    One that is missing goes above the next marked cell that is there.
    """
    by_id = {cell.id: index for index, cell in enumerate(cells)}
    by_text = {cell.text.strip(): index for index, cell in enumerate(cells)}
    steps = {test.at: test.step for test in tests}
    marked = [
        (cell.metadata["nbgrader"], cell.source)
        for cell in read_notebook(stencil).cells
        if cell.cell_type == "code" and cell.metadata.get("nbgrader", {}).get("grade_id")
    ]
    names, place = {marks["grade_id"] for marks, _ in marked}, len(cells)
    before, replaced = defaultdict[int, list[Step]](list), set[int]()
    for marks, text in reversed(marked):
        name, is_test = marks["grade_id"], marks.get("grade") and not marks.get("solution")
        is_locked = is_test or (marks.get("locked") and not marks.get("solution"))
        found = by_id.get(name, by_text.get(text.strip()) if is_locked else None)
        if found is not None and cells[found].id in names - {name}:  # another cell, with the same text
            found = None
        place = place if found is None else found
        if is_locked and (is_test or found is None or cells[found].text != text):
            replaced |= set() if found is None else {found}
            original = steps.get(name) if is_test else Step("cell", name, code=text)
            before[place][:0] = [original] if original else []
    ordered = list(_with_cells(tests[0].notebook, cells, before, replaced))
    return ordered + [step for step in steps.values() if step not in ordered]
