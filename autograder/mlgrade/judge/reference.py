"""The `reference` fixture: calls that are answered from a recording of the reference solution."""

from collections.abc import Callable, Collection
from io import BytesIO
from pathlib import Path
from typing import Any

from mlgrade import wire
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.judge.check_run import CheckRun
from mlgrade.judge.errors import as_raised
from mlgrade.judge.exchange import Answer, Exchange
from mlgrade.judge.lazy_torch import uses_torch
from mlgrade.judge.sketch import are_alike, sketch_call
from mlgrade.judge.student import Call, Handle, Student
from mlgrade.worker.protocol import Packed


def _missing(call: Call) -> UsageError:
    return UsageError(
        f"No output of the reference is recorded for {call.entry}. "
        "A test must use `reference` in the same way, in the same order, for every submission."
    )


def _stored(answer: Answer) -> bytes:
    packed, failure = answer.packed, answer.failure
    error = failure and [answer.lineage, str(failure)]
    wire.dump([packed.value, packed.changes, packed.printed, answer.released, error], buffer := BytesIO())
    return buffer.getvalue()


def _restored(stored: bytes) -> Answer:
    value, changes, printed, released, error = wire.load(BytesIO(stored))
    failure = error and as_raised(Failure("The reference raised an error.", detail=error[1]), *error)
    return Answer(Packed(value, changes, printed), released, failure)


class Replay:
    """Answers come in the order of the calls. With `live`, they are taken from it and appended to `outputs`."""

    def __init__(
        self, outputs: list[Any], run: CheckRun, folder: Path, live: Callable[[Call, list[Any]], Answer] | None = None
    ) -> None:
        self._outputs, self._run, self._live, self._position = outputs, run, live, 0
        run.changes.has_reference = True
        self._exchange = Exchange(self.send, "reference", folder, uses_torch(run.test.function))

    def send(self, call: Call) -> Any:
        return self._exchange.call(call, lambda request: self._answer(call, request), self._run.changes)

    def _answer(self, call: Call, request: list[Any]) -> Answer:
        arguments, failure = sketch_call(call), None
        if self._live:
            answer = self._live(call, request)
            self._outputs.append([call.entry, _stored(answer), arguments])
            failure = answer.failure
        if self._position >= len(self._outputs) or self._outputs[self._position][0] != call.entry:
            raise _missing(call)
        _, stored, recorded = self._outputs[self._position]
        if not are_alike(arguments, recorded):
            raise UsageError(
                f"`reference` was recorded with other arguments for this call of {call.key}. Seed the test's inputs, "
                "and pass `reference` nothing that the student's code made."
            )
        self._position += 1
        answer = _restored(stored)
        self._run.repeat_output(answer.packed.printed)
        return Answer(answer.packed, answer.released, failure or answer.failure)


def replaying(outputs: list[Any], modules: Collection[str] = ()) -> Student:
    """For a recording in format 1, which has only the results of calls."""
    remaining = iter(outputs)

    def with_handles(value: Any, call: Call) -> Any:
        if isinstance(value, dict):
            return {key: with_handles(part, call) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(with_handles(part, call) for part in value)
        return Handle(send, call, value.parts[0][1]) if isinstance(value, wire.Tagged) else value

    def send(call: Call) -> Any:
        if call.action == "read":
            return Handle(send, call, "function")
        (name, *_), stored = next(remaining, ([None], b""))
        if name != call.name:
            raise _missing(call)
        return with_handles(wire.load(BytesIO(stored)), call)

    return Student(send, modules)
