"""One call, from a test's values to a test's values, whoever answers it: a worker or a recording."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.judge.changes import Changes, Side
from mlgrade.judge.links import JudgeLinks
from mlgrade.judge.student import Call, Send
from mlgrade.result import Outcome
from mlgrade.wire import WireError
from mlgrade.worker.protocol import Packed, Sharing


@dataclass
class Answer:
    """`released` are the numbers of values that the worker no longer has."""

    packed: Packed
    released: list[int]
    failure: Failure | None = None
    lineage: list[str] = field(default_factory=list)


class Exchange:
    """`send` is what the handles in its results use."""

    def __init__(self, send: Send, side: Side, folder: Path, uses_torch: bool) -> None:
        self._links, self._side = JudgeLinks(send, side, folder, uses_torch), side

    def call(
        self, call: Call, transmit: Callable[[list[Any]], Answer], changes: Changes, sharing: Sharing = "show"
    ) -> Any:
        links = self._links
        links.changes = changes
        try:
            answer = transmit(self._request(call, sharing))
            value = self._take(call, answer, sharing == "show")
        finally:
            changes.settle()
        if answer.failure:
            raise answer.failure
        return value

    def close(self) -> None:
        for number in list(self._links.by_number):
            self._links.forget(number)

    def _request(self, call: Call, sharing: Sharing) -> list[Any]:
        links = self._links
        if call.action == "chore":
            return [call.action, call.subject, call.args]
        try:
            changes, packed = links.pack_request((call.subject, call.args, tuple(call.kwargs.items())))
        except WireError as error:
            raise UsageError(f"The suite passed {call.key} an argument that cannot be sent: {error}.") from None
        # A recording is replayed by number, so the reference's numbers must not depend on what the test still holds.
        released = links.sweep() if self._side == "student" else []
        return [call.action, packed, changes, released, sharing]

    def _take(self, call: Call, answer: Answer, shows_changes: bool) -> Any:
        links = self._links
        outer = links.call, links.released  # a gradient that arrives may go on into another call
        links.call, links.released = call, set(answer.released)
        try:
            for change in answer.packed.changes if shows_changes else ():
                links.unpack(change)
            value = links.unpack(answer.packed.value)
        except Failure:
            raise
        except Exception as error:  # the parts are the worker's word, and libraries refuse them in many ways
            problem = "Your code sent the grader something that it cannot read."
            raise Failure(problem, outcome=Outcome.CRASHED, staff_note=repr(error)[:300]) from None
        finally:
            links.call, links.released = outer
        for number in answer.released:
            links.forget(number)
        return value
