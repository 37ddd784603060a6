"""One run of one test, and everything that was seen during it."""

import io
import sys
from dataclasses import dataclass, field
from typing import Any

from mlgrade.failure import Failure
from mlgrade.judge.changes import Changes
from mlgrade.judge.grade import Grade
from mlgrade.judge.plan import PlannedTest
from mlgrade.judge.student import Call
from mlgrade.result import Check, Location, Note
from mlgrade.sandbox.worker import Worker
from mlgrade.worker.protocol import Abandoned, Place, StatementKey

Calls = dict[str, list[Any]]  # as in Recording.calls


@dataclass(eq=False)
class CheckRun:
    """`seconds` is the limit of each of its workers; `deadline` is by the clock."""

    test: PlannedTest
    seconds: float
    deadline: float
    grade: Grade

    # From its workers.
    last_call: Call | None = None
    last_worker: Worker | None = None
    calls: Calls = field(default_factory=dict)
    reference_outputs: list[Any] = field(default_factory=list)  # only while recording
    changes: Changes = field(default_factory=Changes)
    changing: set[str] = field(default_factory=set)  # the calls that changed an argument
    overwriting: Call | None = None  # the first that did so where the reference does not, with the test seeing it
    files_read: list[str] = field(default_factory=list)
    rules_seen: dict[str, tuple[str, Location | None]] = field(default_factory=dict)
    notes: dict[Note, None] = field(default_factory=dict)
    entered: set[Place] = field(default_factory=set)
    suite_lines: set[Place] = field(default_factory=set)
    abandoned: dict[StatementKey, Abandoned] = field(default_factory=dict)
    lacks: list[StatementKey] = field(default_factory=list)  # abandoned statements that it may depend on
    lacks_optional: bool = False
    died_loading: bool = False
    was_refused_as_fork: bool = False  # a fork cannot read its own entry in /proc
    peak_mb: float = 0
    time_share: float = 0
    trouble: Failure | None = None  # a fault of ours, which counts even if the test catches it

    # From the test itself.
    blocked_by: Check | None = None
    shared_fixtures: set[str] = field(default_factory=set)  # those that may hold work of the student's code
    prepared: Any = None
    printed: io.StringIO = field(default_factory=io.StringIO)
    is_in_body: bool = False
    returned: Any = None
    error: BaseException | None = None
    set_score: Any = None
    leaderboard_value: Any = None
    started: float = 0
    ended: float = 0

    @property
    def was_cut_short(self) -> bool:
        """Whether loading the submission with the full time could change the result."""
        is_cut = any(one.reason == "slow" for one in self.abandoned.values())
        return is_cut or self.died_loading or self.lacks_optional or self.was_refused_as_fork

    def repeat_output(self, printed: list[tuple[int, bytes]]) -> None:
        """For a test that captures output, as with `capsys`. Each piece comes with the number of its stream."""
        for number, piece in printed if self.is_in_body and sys.stdout is not self.printed else ():
            (sys.stdout if number == 1 else sys.stderr).write(piece.decode(errors="replace"))

    @property
    def output(self) -> str:
        return self.last_worker.output if self.last_worker else ""
