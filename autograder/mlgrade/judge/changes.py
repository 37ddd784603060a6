"""What the student's code and the reference have done to a test's values. Neither sees what the other did."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mlgrade.values.classify import State, saved_parts, state_of
from mlgrade.values.kind import Kind, Parts

Side = Literal["student", "reference"]


@dataclass
class _Change:
    """`before` is the value as the test left it; `state` is how it should look now, unless the test has changed it."""

    value: Any
    kind: Kind
    original: Parts
    before: Parts
    state: State | None = None
    after: dict[Side, Parts] = field(default_factory=dict)

    def show(self, parts: Parts) -> None:
        assert self.kind.update
        self.kind.update(self.value, parts)
        self.state = state_of(self.kind, self.value)

    def catch_up(self) -> None:
        if self.state and not self.state.matches(state_of(self.kind, self.value)):
            self.before, self.state, self.after = saved_parts(self.kind, self.value), None, {}

    @property
    def shown(self) -> Side:
        return "student" if "student" in self.after else "reference"


class Changes:
    """So `assert_close(student.m.f(x), reference.m.f(x))` gives both the same x, whatever f does to it.

    In a value that both have been given, the test sees only what the student's code did.
    """

    def __init__(self) -> None:
        self._changes: dict[int, _Change] = {}
        self._swapped: dict[int, _Change] = {}
        self._with_student: dict[int, object] = {}
        self.has_reference = False

    def show_to(self, side: Side, value: object) -> None:
        """Until `settle`."""
        if side == "student" and self.has_reference:
            self._with_student[id(value)] = value
        if (change := self._changes.get(id(value))) and change.shown != side and id(value) not in self._swapped:
            change.catch_up()
            if change.after:
                self._swapped[id(value)] = change
                change.after[change.shown] = saved_parts(change.kind, value)
                change.show(change.after.get(side, change.before))
                if side == "student":
                    change.after.setdefault(side, change.before)

    def apply(self, side: Side, kind: Kind, value: object, parts: Parts) -> None:
        if not (change := self._changes.get(id(value))):
            saved = saved_parts(kind, value)
            change = self._changes[id(value)] = _Change(value, kind, saved, saved)
        change.catch_up()
        change.show(parts)
        change.after[side] = parts
        if side == "reference" and id(value) in self._with_student:
            change.after.setdefault("student", change.before)
            self._swapped[id(value)] = change

    def settle(self) -> None:
        while self._swapped:
            change = self._swapped.popitem()[1]
            change.show(change.after[change.shown])

    def undo(self) -> None:
        """At the end of a test, since the next may use the same constants and fixtures."""
        self._with_student.clear()
        while self._changes:
            change = self._changes.popitem()[1]
            change.show(change.original)
