"""How long a submission's top-level statements get, and what one pass over the tests has learnt about them.

The first pass cuts slow statements short. Only the tests that then fail are run again, with the full time.
"""

import threading
from dataclasses import dataclass, field

from mlgrade.worker.protocol import Reason, StatementKey

_FIRST_CUT, _SHORTEST_CUT = 1.0, 0.25
_IMPORT_SECONDS = 60  # a library that is not preloaded, on a slow machine
_ALLOWANCES = 3  # so that two endless loops leave time for a statement that is needed


@dataclass
class Loading:
    has_full_time: bool = False
    runs_optional: bool = False
    forks: bool = True
    fatal: dict[StatementKey, Reason] = field(default_factory=dict)  # these take the worker with them
    slow: dict[StatementKey, float] = field(default_factory=dict)  # each with the time that was too short
    started: set[StatementKey] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def skipped(self) -> list[tuple[StatementKey, Reason]]:
        """The first pass pays for a slow statement once, and not in each test."""
        slow: dict[StatementKey, Reason] = {} if self.has_full_time else dict.fromkeys(list(self.slow), "slow")
        return list((slow | self.fatal).items())

    def seconds_for(self, key: StatementKey, is_import: bool, allowance: float) -> float:
        self.started.add(key)
        if is_import:
            return max(allowance, _IMPORT_SECONDS)
        wasted = sum(list(self.slow.values()))
        if self.has_full_time and self.slow.get(key, 0) < allowance and wasted < _ALLOWANCES * allowance:
            return allowance
        return min(allowance, max(_SHORTEST_CUT, _FIRST_CUT / (1 + len(self.slow))))

    def most_seconds(self, allowance: float) -> float:
        """For all the loading in one worker. Beyond it, the time is the test's own."""
        return (_ALLOWANCES + 1) * allowance + _IMPORT_SECONDS

    def with_full_time(self, runs_optional: bool, forks: bool) -> "Loading":
        fatal: dict[StatementKey, Reason] = {key: reason for key, reason in self.fatal.items() if reason != "slow"}
        return Loading(True, runs_optional, forks, fatal)
