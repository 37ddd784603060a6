"""Finding the stencil's cells in a notebook whose cells were edited, moved, copied or stripped of their ids."""

import re
from collections.abc import Callable
from itertools import pairwise, takewhile

from mlgrade.notebook.cells import CodeCell
from mlgrade.notebook.layout import defined_names


def _share_most_words(given: CodeCell, cell: CodeCell) -> bool:
    ours, theirs = (set(re.findall(r"\w+", one.essence)) for one in (given, cell))
    return not given.answers and len(ours & theirs) > len(ours | theirs) / 2


def _fits_pattern(given: CodeCell, cell: CodeCell) -> bool:
    return bool(given.pattern and re.search(given.pattern, cell.essence))


# The strongest evidence that a submitted cell is a given one comes first.
_EVIDENCE: list[Callable[[CodeCell, CodeCell], object]] = [
    lambda given, cell: set(given.answers) & set(cell.answers),
    lambda given, cell: given.id and given.id == cell.id and not given.id.isdigit(),  # tools renumber those
    lambda given, cell: not given.answers and given.essence == cell.essence,
    lambda given, cell: defined_names(given.text) & defined_names(cell.text),
    _fits_pattern,
    _share_most_words,
]


class Pairing:
    """`found` maps a cell of the stencil to the student's version of it, if there is one."""

    def __init__(self, stencil: list[CodeCell], submitted: list[CodeCell]) -> None:
        self._stencil, self._submitted = stencil, list(submitted)
        self.found: dict[CodeCell, CodeCell] = {}
        self._added = dict.fromkeys(submitted)
        for matches in _EVIDENCE:
            # Backwards: the last copy wins, and a later answer may mention an earlier one's objects.
            for given in [given for given in reversed(stencil) if given not in self.found]:
                self._claim(given, [cell for cell in reversed(self._added) if matches(given, cell)])
        for before, given in pairwise(stencil):
            if given.answers and given not in self.found and before in self.found:
                self._claim(given, self._added_below(self.found[before]))

    def _claim(self, given: CodeCell, candidates: list[CodeCell]) -> None:
        if candidates:
            self.found[given] = candidates[0]
            del self._added[candidates[0]]

    def _added_below(self, cell: CodeCell) -> list[CodeCell]:
        return list(takewhile(self._added.__contains__, self._submitted[self._submitted.index(cell) + 1 :]))

    def is_changed_copy(self, given: CodeCell, cell: CodeCell) -> bool:
        """An added cell that keeps the DO NOT CHANGE comment, and defines the same things in another way."""
        redefines = defined_names(given.text) & defined_names(cell.text)
        return cell in self._added and cell.is_locked and bool(redefines) and cell.essence != given.essence

    def answer_cells(self, given: CodeCell) -> list[CodeCell]:
        """Where the answer to a cell may be, likeliest first. Empty if the student has not written one."""
        untouched = {cell.essence for cell in self._stencil} | {"", "...", "pass"}
        worked_on = [cell for cell in reversed(self._submitted) if cell.essence not in untouched]
        in_place = [self.found[given], *self._added_below(self.found[given])] if given in self.found else []
        cells = [cell for cell in in_place if cell in worked_on]
        if self.found.get(given) in cells:
            return cells
        moved = [cell for cell in worked_on if set(given.answers) & set(cell.answers) or _fits_pattern(given, cell)]
        return list(dict.fromkeys(sorted(moved, key=lambda cell: cell not in self._added)[:1] + cells))
