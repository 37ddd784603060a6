"""The `reference` fixture: calls that are answered from a recording of the reference solution."""

from io import BytesIO
from typing import Any

from mlgrade import wire
from mlgrade.errors import UsageError
from mlgrade.judge.student import Call, Handle, Student, token_of


def replaying(outputs: list[Any], live: Student | None = None) -> Student:
    """Answers come in the order of the calls. With `live`, they are taken from it and appended to `outputs`."""
    position = 0

    def send(call: Call) -> Any:
        nonlocal position
        target = [call.name, *call.names]
        if live is not None:
            wire.dump(live._send(call), buffer := BytesIO(), token_of)
            outputs.append([target, buffer.getvalue()])
        if position >= len(outputs) or outputs[position][0] != target:
            raise UsageError(
                f"No output of the reference is recorded for this call of {'.'.join(call.names)}. "
                "A test must make the same calls on `reference`, in the same order, for every submission."
            )
        position += 1
        return wire.load(BytesIO(outputs[position - 1][1]), lambda token: Handle(send, token, call))

    return Student(send)
