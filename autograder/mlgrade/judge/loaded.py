"""Workers that have loaded a submission and fork a copy for each test, so that its top-level code runs once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from mlgrade.sandbox.worker import Worker
from mlgrade.worker.protocol import Event

Key = tuple[str, tuple[str, ...]]  # the import root, and the modules


@dataclass(eq=False)
class Loaded:
    """It serves one test at a time, because its forks share its folder. `events` are those of its loading."""

    key: Key
    worker: Worker
    events: list[Event] = field(default_factory=list)
    has_seen_hidden: bool = False


class LoadedWorkers:
    def __init__(self) -> None:
        self._idle: list[Loaded] = []
        self._unforkable: set[Key] = set()
        self._lock = threading.Lock()

    def take(self, key: Key, is_public: bool, load: Callable[[], Loaded | None]) -> Loaded | None:
        """None if this submission cannot be forked, as when it leaves a thread running."""
        with self._lock:
            found = next(
                (one for one in self._idle if one.key == key and not (is_public and one.has_seen_hidden)), None
            )
            if found:
                self._idle.remove(found)
            else:
                self._close_idle()  # their memory is needed
        found = found or (None if key in self._unforkable else load())
        if found:
            found.has_seen_hidden |= not is_public
        else:
            self._unforkable.add(key)
        return found

    def give_back(self, loaded: Loaded, is_sound: bool) -> None:
        with self._lock:
            if is_sound:
                self._idle.append(loaded)
            else:
                loaded.worker.close()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().worker.close()

    def close(self) -> None:
        with self._lock:
            self._close_idle()
