"""One kind of value that crosses: how it is taken apart and put together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Parts = list[Any]


@dataclass(frozen=True, eq=False)
class Kind:
    """`classes` are dotted names, so that no library is imported for the sake of this table.

    `build` gets parts that a worker may have made up, so it must not run code that they name.
    `update` makes a value equal to the parts, in place. The parts of a container are values that can be shared.
    """

    name: str
    classes: tuple[str, ...]
    parts: Callable[[Any], Parts]
    build: Callable[[Parts], Any]
    update: Callable[[Any, Parts], object] | None = None
    is_container: bool = False


class Remote:
    """What stands in the judge for a module or an object that stays in a worker."""

    def _operate(self, operator: str, *more: object) -> Any:
        """Apply one of `mlgrade.worker.operators` to it there."""
        raise NotImplementedError
