"""A test's line to one worker: calls go out, and what comes back is noted for the test that is running."""

import socket
import time
from collections.abc import Callable
from typing import Any, NoReturn

from mlgrade import scratch, wire
from mlgrade.errors import UsageError
from mlgrade.failure import Failure, grader_error
from mlgrade.judge.blame import suite_fault
from mlgrade.judge.check_run import Calls, CheckRun
from mlgrade.judge.events import Prompted
from mlgrade.judge.explain import explain_error, explain_habit, explain_stop, out_of_time
from mlgrade.judge.grading import Grading
from mlgrade.judge.line import Line
from mlgrade.judge.loaded import LoadedWorkers
from mlgrade.judge.options import Mode
from mlgrade.judge.outline import outline
from mlgrade.judge.sketch import sketch
from mlgrade.judge.student import Call, Handle, token_of
from mlgrade.result import Location, Note, Outcome
from mlgrade.sandbox.monitor import Allowance
from mlgrade.sandbox.worker import Stopped, Worker
from mlgrade.worker.protocol import (
    Abandoned,
    Entered,
    Event,
    FigureShown,
    HabitSeen,
    Lacks,
    Place,
    Prompt,
    Raised,
    Returned,
    RuleSeen,
    SuiteLine,
)

_MAX_NOTES, _MAX_FIGURES, _MAX_OUTLINES, _MAX_ABANDONED = 12, 6, 100, 100


class Connection:
    """The worker starts at the first call. It keeps the rules and limits of the test that `current` gives at first."""

    def __init__(
        self,
        grading: Grading,
        loaded: LoadedWorkers,
        current: Callable[[], CheckRun],
        allowance: Callable[[], Allowance],
        seed: int,
        calls: Calls | None,
    ) -> None:
        self._grading, self._current, self._allowance = grading, current, allowance
        test, config = current().test, grading.suite.config
        self._rules = [rule for rule in config.rules if rule.targets and test.question.name in rule.questions]
        self._calls = calls  # where to note results, if not on the running test
        self._line = Line(grading, loaded, test.question, test.blank.public, allowance, seed, self._keep)
        self._seconds = 0.0

    def close(self) -> None:
        self._seconds = self.seconds()
        self._line.close()

    def seconds(self) -> float:
        return self._line.worker.monitor.charged_now() if self._line.worker else self._seconds

    def send(self, call: Call) -> Any:
        run, line = self._current(), self._line
        if not line.worker and time.monotonic() > self._allowance().deadline:
            self._fail(out_of_time())

        def ask(worker: Worker) -> Returned | Raised:
            if call.origin != "worker":
                run.last_worker = worker
            return worker.call(call.request(), token_of, lambda token: Handle(self.send, token, call))

        run.last_call = run.last_call if call.origin == "worker" else call
        try:
            reply = line.ask(ask, call.names[0] if call.origin == "student" else None, call.origin == "worker")
        except wire.WireError as error:
            raise UsageError(f"The suite passed an argument that cannot be sent: {error}") from None
        except Stopped as stopped:
            run.died_loading |= line.was_loading
            failure = explain_stop(stopped, self._locate(stopped.place), self._allowance())
        else:
            if not isinstance(reply, Raised):
                self._note_result(run, call, reply.value)
                return reply.value
            run.was_refused_as_fork |= line.is_fork and reply.was_refused
            failure = self._explain(reply, call)
        finally:
            if monitor := line.worker and line.worker.monitor:
                run.peak_mb = max(run.peak_mb, monitor.peak_mb)
                run.time_share = max(run.time_share, monitor.seconds / monitor.allowance.seconds)
            if scratch.disk_is_full():
                run.trouble = grader_error(f"The disk with the temporary folder on {socket.gethostname()} was full.")
        failure.call, failure.output = str(call), line.worker.output if line.worker else ""
        self._fail(failure)

    def _note_result(self, run: CheckRun, call: Call, value: object) -> None:
        calls = run.calls if self._calls is None else self._calls
        if len(results := calls.setdefault(call.key, [])) < _MAX_OUTLINES:
            is_sketched = self._grading.options.mode in (Mode.RECORD, Mode.VERIFY)
            results.append([outline(value), sketch([call.args, call.kwargs]) if is_sketched else None])

    def _explain(self, raised: Raised, call: Call) -> Failure:
        suite, is_recording = self._grading.suite, self._grading.options.mode is Mode.RECORD
        if raised.origin == "suite" and raised.suite_place:
            self._current().suite_lines.discard(raised.suite_place)  # it began, and did not end
        fault = suite_fault(raised, call, None if is_recording else suite.recording)
        self._current().lacks_optional |= raised.cause == "optional"
        failure = fault or explain_error(raised, self._locate(raised.place), suite.config)
        failure.hint = self._grading.submission.in_text_cell(raised.missing_name) or failure.hint
        return failure

    def _fail(self, failure: Failure) -> NoReturn:
        promised_mb, given_mb = self._grading.suite.config.limits.memory_mb, self._allowance().memory_mb
        if failure.outcome is Outcome.OUT_OF_MEMORY and given_mb < promised_mb:
            failure = grader_error(
                f"{socket.gethostname()} had only {given_mb:.0f} MB to spare, and limits.memory_mb promises "
                f"{promised_mb}. Choose a larger container, or fewer jobs."
            )
        if failure.outcome.is_provisional:
            self._current().trouble = failure
        raise failure

    def _locate(self, place: Place | None) -> Location | None:
        return self._grading.submission.locate(*place) if place else None

    def _keep(self, event: Event) -> str | None:
        """A worker may send any event at any time, so each is kept only where it was asked for."""
        run, options = self._current(), self._grading.options
        match event:
            case HabitSeen() if len(run.notes) < _MAX_NOTES:
                run.notes[Note(explain_habit(event), self._locate(event.place))] = None
            case RuleSeen() if any(rule.name == event.rule and event.target in rule.targets for rule in self._rules):
                run.rules_seen.setdefault(event.rule, (event.target, self._locate(event.place)))
            case Abandoned() if len(run.abandoned) < _MAX_ABANDONED or event.reason not in ("raised", "optional"):
                run.abandoned[event.key] = event
            case Lacks():
                run.lacks.append(event.key)
                run.lacks_optional |= event.is_optional
            case Entered() if options.observing.trace:
                run.entered.add(event.place)
            case SuiteLine() if options.observing.trace:
                run.suite_lines.add(event.place)
            case FigureShown() if options.observing.figures and len(run.grade.exhibits) < _MAX_FIGURES:
                run.grade.show_image("Your figure", event.png)
            case Prompt() if options.observing.debug:
                return options.on_event(Prompted(event.text))
        return None
