"""A test's connection to one worker: calls go out, and what comes back is noted for the test that is running."""

import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from mlgrade import scratch, wire
from mlgrade.errors import UsageError
from mlgrade.failure import Failure, grader_error
from mlgrade.judge.blame import suite_fault, unreadable_file, wrong_kind
from mlgrade.judge.changes import Changes
from mlgrade.judge.check_run import Calls, CheckRun
from mlgrade.judge.decorators import read
from mlgrade.judge.errors import as_raised
from mlgrade.judge.events import Prompted
from mlgrade.judge.exchange import Answer, Exchange
from mlgrade.judge.explain import explain_error, explain_habit, explain_stop, out_of_time
from mlgrade.judge.grading import Grading
from mlgrade.judge.lazy_torch import uses_torch
from mlgrade.judge.loaded import LoadedWorkers
from mlgrade.judge.options import Mode
from mlgrade.judge.outline import outline
from mlgrade.judge.sketch import sketch_call
from mlgrade.judge.student import Call, Handle, Module
from mlgrade.judge.worker_source import WorkerSource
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
    Packed,
    Place,
    Prompt,
    Raised,
    Returned,
    RuleSeen,
    Sharing,
    SuiteLine,
)

_MAX_NOTES, _MAX_FIGURES, _MAX_OUTLINES, _MAX_ABANDONED = 12, 6, 100, 100
_CHANGED_ARGUMENT = "This function changed an argument, which its caller may still need as it was."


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
        self._source = WorkerSource(grading, loaded, test.question, test.blank.public, allowance, seed, self._keep)
        self._seconds, self._packed = 0.0, Packed()
        self._is_closed = self._has_called = False
        self._exchange = Exchange(self.send, "student", grading.suite.folder, uses_torch(test.function))

    def close(self) -> None:
        self._seconds, self._is_closed = self.seconds(), True
        self._packed = Packed()  # the last result can be large
        self._exchange.close()
        self._source.close()

    def seconds(self) -> float:
        return self._source.worker.monitor.charged_now() if self._source.worker else self._seconds

    def send(self, call: Call) -> Any:
        run, sharing = self._current(), self._sharing(call)
        is_sketched = self._grading.options.mode in (Mode.RECORD, Mode.VERIFY)
        results = (run.calls if self._calls is None else self._calls).setdefault(call.entry, [])
        arguments = sketch_call(call) if is_sketched and len(results) < _MAX_OUTLINES else None
        changes = run.changes if self._calls is None else Changes()
        value = self._exchange.call(call, partial(self.transmit, call), changes, sharing)
        if len(results) < _MAX_OUTLINES:
            results.append([outline(value), arguments])
        if self._packed.has_changed_arguments:
            self._note_change(call, sharing, value is None)
        return value

    def _sharing(self, call: Call) -> Sharing:
        """Where the reference changes an argument, so may the student. Elsewhere it shows only in a direct call."""
        run, suite = self._current(), self._grading.suite
        is_side_by_side = self._calls is not None or (read(run.test.function, "head_start") and not run.is_in_body)
        if is_side_by_side or suite.recording.format == 1:
            return "copy"
        if self._grading.options.mode is Mode.RECORD or call.entry in suite.recording.changing:
            return "show"
        if call.action in ("run", "probe") or suite.config.ignore_changed_arguments or not run.is_in_body:
            return "copy"
        return "hide" if self._grading.hides_changes else "show"

    def _note_change(self, call: Call, sharing: Sharing, is_in_place: bool) -> None:
        """A function that returns nothing is meant to work in place."""
        run, grading = self._current(), self._grading
        is_expected = grading.options.mode is Mode.RECORD or call.entry in grading.suite.recording.changing
        if call.action == "call" and call.name and not (is_expected or is_in_place):
            location = grading.submission.find_definition(grading.suite.config.roots_of(run.test.question), call.name)
            run.notes[Note(_CHANGED_ARGUMENT, location)] = None
            run.overwriting = run.overwriting or (call if sharing != "copy" else None)

    def transmit(self, call: Call, request: list[Any]) -> Answer:
        run, source, self._packed = self._current(), self._source, Packed()
        if self._is_closed:
            raise UsageError(f"{call.key} was used after its worker had ended.")
        if not source.worker and time.monotonic() > self._allowance().deadline:
            self._fail(out_of_time())

        def ask(worker: Worker) -> Returned | Raised:
            if call.action != "chore":
                run.last_worker = worker
            return worker.call(request)

        is_about = call.action != "chore" and (call.action in ("call", "run", "probe") or not self._has_called)
        run.last_call = call if is_about else run.last_call
        self._has_called |= call.action in ("call", "run", "probe")
        try:
            reply = source.ask(ask, self._module_to_load(call), call.action == "chore")
        except wire.WireError as error:
            raise UsageError(f"The suite passed an argument that cannot be sent: {error}") from None
        except Stopped as stopped:
            run.died_loading |= source.was_loading
            self._fail(self._about(call, explain_stop(stopped, self._locate(stopped.place), self._allowance())))
        finally:
            if monitor := source.worker and source.worker.monitor:
                run.peak_mb = max(run.peak_mb, monitor.peak_mb)
                run.time_share = max(run.time_share, monitor.seconds / monitor.allowance.seconds)
            if scratch.disk_is_full():
                run.trouble = grader_error(f"The disk with the temporary folder on {socket.gethostname()} was full.")
        run.repeat_output(self._packed.printed)
        run.changing.update([call.entry] if self._packed.has_changed_arguments else [])
        if not isinstance(reply, Raised):
            return Answer(self._packed, reply.released)
        run.was_refused_as_fork |= source.is_fork and reply.was_refused
        failure = self._weigh(self._about(call, self._explain(reply, call)), is_catchable=call.action == "read")
        # No test may take an open TODO, or a file that did not load, for the error that it hopes for.
        is_real = not (reply.cause or reply.is_from_loading or failure.outcome is Outcome.OUT_OF_MEMORY)
        lineage = reply.lineage if is_real else []
        return Answer(self._packed, reply.released, as_raised(failure, lineage, reply.message[:1000]), lineage)

    def _module_to_load(self, call: Call) -> str | None:
        return call.subject._dotted if isinstance(call.subject, Module) else None

    def _about(self, call: Call, failure: Failure) -> Failure:
        failure.call, failure.output = str(call), self._source.worker.output if self._source.worker else ""
        return failure

    def _explain(self, raised: Raised, call: Call) -> Failure:
        suite, is_recording = self._grading.suite, self._grading.options.mode is Mode.RECORD
        if raised.origin == "suite" and raised.suite_place:
            self._current().suite_lines.discard(raised.suite_place)  # it began, and did not end
        fault = suite_fault(raised, call, None if is_recording else suite.recording)
        if fault and raised.origin == "harness" and (isinstance(call.subject, Handle) or call.action == "operate"):
            fault = wrong_kind([self._current()], suite.recording) or fault  # an object, where the reference has none
        self._current().lacks_optional |= raised.cause == "optional"
        failure = fault or explain_error(raised, self._locate(raised.place), suite.config)
        if (
            not fault
            and raised.origin == "suite"
            and failure.outcome is Outcome.CRASHED
            and (files := self._current().files_read)
        ):
            failure = unreadable_file(files[-1], failure.detail, failure.trace)
        failure.hint = self._grading.submission.in_text_cell(raised.missing_name) or failure.hint
        return failure

    def _fail(self, failure: Failure) -> NoReturn:
        raise self._weigh(failure)

    def _weigh(self, failure: Failure, is_catchable: bool = False) -> Failure:
        """A fault of ours counts even if the test catches it, except where the test only asks whether a name exists."""
        promised_mb, given_mb = self._grading.suite.config.limits.memory_mb, self._allowance().memory_mb
        if failure.outcome is Outcome.OUT_OF_MEMORY and given_mb < promised_mb:
            failure = grader_error(
                f"{socket.gethostname()} had only {given_mb:.0f} MB to spare, and limits.memory_mb promises "
                f"{promised_mb}. Choose a larger container, or fewer jobs."
            )
        if failure.outcome.is_provisional and not is_catchable:
            self._current().trouble = failure
        return failure

    def _locate(self, place: Place | None) -> Location | None:
        return self._grading.submission.locate(*place) if place else None

    def _keep(self, event: Event) -> str | None:
        """A worker may send any event at any time, so each is kept only where it was asked for."""
        run, options = self._current(), self._grading.options
        match event:
            case Packed():
                self._packed = event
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
