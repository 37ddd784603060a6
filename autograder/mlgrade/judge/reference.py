"""The `reference` fixture: calls that are answered from a recording of the reference solution."""

from io import BytesIO
from typing import Any

from mlgrade import wire
from mlgrade.errors import UsageError
from mlgrade.judge.sketch import are_alike, sketch
from mlgrade.judge.student import Call, Handle, Student, token_of


def replaying(outputs: list[Any], live: Student | None = None) -> Student:
    """Answers come in the order of the calls. With `live`, they are taken from it and appended to `outputs`."""
    position = 0

    def send(call: Call) -> Any:
        nonlocal position
        target, arguments = [call.name, *call.names], sketch([call.args, call.kwargs])
        if live is not None:
            wire.dump(live._send(call), buffer := BytesIO(), token_of)
            outputs.append([target, buffer.getvalue(), arguments])
        if position >= len(outputs) or outputs[position][0] != target:
            raise UsageError(
                f"No output of the reference is recorded for this call of {call.key}. "
                "A test must make the same calls on `reference`, in the same order, for every submission."
            )
        _, output, *recorded = outputs[position]
        if recorded and not are_alike(arguments, recorded[0]):
            raise UsageError(
                f"`reference` was recorded with other arguments for this call of {call.key}. Seed the test's inputs, "
                "and pass `reference` nothing that the student's code made."
            )
        position += 1
        return wire.load(BytesIO(output), lambda token: Handle(send, token, call))

    return Student(send)
