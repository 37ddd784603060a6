"""Naming a known mistake when the evidence singles it out, and finding those that a test cannot tell apart."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlgrade.failure import Failure

Same = Callable[[Any, Any], object]


class Slip(Failure):
    """A failure whose hint is the one cause that explains the whole result."""


class Lookalikes:
    """For each known mistake that a right result was held against, what it could not be told from."""

    def __init__(self) -> None:
        self._twins: dict[str, str] = {}

    def note(self, expected: Any, mistakes: Mapping[str, Any], same: Same) -> None:
        for hint, value in mistakes.items():
            if self._twins.get(hint) != "":  # one input that tells it apart is enough
                others = (repr(other) for other, twin in mistakes.items() if other != hint and same(twin, value))
                self._twins[hint] = "the right answer" if same(expected, value) else next(others, "")

    def take(self) -> dict[str, str]:
        """Those that no input has told apart since the last call."""
        twins, self._twins = self._twins, {}
        return {hint: twin for hint, twin in twins.items() if twin}


_watching: list[Lookalikes] = []


@contextmanager
def watching_for_lookalikes() -> Iterator[Lookalikes]:
    _watching.append(lookalikes := Lookalikes())
    try:
        yield lookalikes
    finally:
        _watching.remove(lookalikes)


def which_mistake(actual: Any, expected: Any, mistakes: Mapping[str, Any], same: Same) -> str:
    """The hint of the only mistake that gives `actual`, or "". `same(value, other)` compares two results.

    Call it for a right result too: that is how `verify` learns which mistakes look alike.
    """
    if not mistakes:
        return ""
    if same(expected, actual):
        for lookalikes in _watching:
            lookalikes.note(expected, mistakes, same)
        return ""
    fitting = [hint for hint, value in mistakes.items() if same(value, actual)]
    return fitting[0] if len(fitting) == 1 else ""
