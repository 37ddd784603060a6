"""Putting what happened in a worker into words for the student."""

import builtins
import re

from mlgrade.course.config import Config, Rule
from mlgrade.failure import Failure, grader_error
from mlgrade.judge.old_numpy import old_numpy_hint
from mlgrade.result import Location, Outcome
from mlgrade.sandbox.monitor import MAX_PROCESSES, Allowance, Exceeded
from mlgrade.sandbox.worker import Stopped
from mlgrade.worker.protocol import Abandoned, Habit, HabitSeen, Raised

_STOPPED: dict[str, str] = {
    "slow": "ran too long",
    "crashed": "ended the Python process",
    "memory": "needed too much memory",
    "optional": "is one of the starter's experiments, and was not run",
}
_HABITS: dict[Habit, str] = {
    "path": "This path is not on the grading machine, so the starter code's was used.",
    "prints": "This printed more than 1 MB; the rest was dropped.",
    "show": "No plot window opens during grading; the code went on.",
    "chdir": "The working directory was changed here; it is put back after each call.",
    "loader": "This DataLoader ran without worker processes during grading.",
    "pool": "This pool ran its jobs one after another during grading.",
    "process": "A process started here was still running, and was stopped after the test.",
}
_HINTS = {
    r"^EOFError: input\(\)": "Remove the call to input().",
    r"^SystemExit": "Return a value instead of exiting.",
    r"^RecursionError": "A function keeps calling itself; check its base case.",
    r"CUDA|NVIDIA|\bmps\b": "Grading runs on the CPU: drop .cuda(), or guard it with torch.cuda.is_available().",
    r"^PermissionError": "Graded code has no network, and can use only the files in its own folder.",
    r"^FileNotFoundError": "Only code, and the files that the handout asks for, are taken from your upload.",
    r"'ellipsis'": "A `...` of the starter code is still there.",
    r"mat1 and mat2 shapes": "A linear layer's input width does not match the features that reach it.",
}
_PYTHON_2 = re.compile(
    r"Missing parentheses in call to '(print|exec)'|name '(xrange|raw_input|unicode)' is not defined"
    r"|multiple exception types must be|No module named 'cPickle'|no attribute 'iteritems'"
)
_NO_MEMORY = re.compile(r"can't allocate memory|Insufficient memory|std::bad_alloc|Cannot allocate memory")


def builtin_name(family: str) -> str:
    """A worker may claim any text as an error's class; only the built-in names are passed on."""
    return family if isinstance(getattr(builtins, family, None), type) else "an error"


def explain_habit(seen: HabitSeen) -> str:
    return _HABITS[seen.habit]


def explain_abandoned(abandoned: Abandoned) -> str:
    what = _STOPPED.get(abandoned.reason) or f"raised {builtin_name(abandoned.family)}"
    return f"This statement {what} as your file loaded. The statements after it still ran."


def assertion_words(account: str) -> str:
    """Of pytest's account, the author's message, or else the comparison; the rest is the test's source."""
    message, *comparison = re.split(r"(?:^|\n)(?=assert )", account.strip(), maxsplit=1)
    return (message or "".join(comparison).partition("\n")[0])[:1000]


def explain_error(raised: Raised, location: Location | None, config: Config) -> Failure:
    family, text = builtin_name(raised.family), f"{raised.kind}: {raised.message}"[:1100]
    failure = Failure(f"Your code raised {family}.", detail=text, outcome=Outcome.CRASHED, location=location)
    failure.hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), old_numpy_hint(text))
    if raised.cause == "unwritten":
        failure.outcome, failure.problem, failure.detail = Outcome.NOT_IMPLEMENTED, "Not written yet.", raised.message
    elif raised.origin != "student" and "mlgrade.failure.Failure" in raised.lineage:
        return Failure("The result is wrong.", detail=f"{raised.message} {raised.hint[:1000]}".strip())
    elif raised.origin == "suite" and family == "AssertionError":
        return Failure("The result is wrong.", detail=assertion_words(raised.message))
    elif raised.cause in _STOPPED:
        failure.problem = f"This test needs a top-level statement that {_STOPPED[raised.cause]} as your file loaded."
        failure.detail = raised.missing_name and f"So `{raised.missing_name[:80]}` was never made."
        failure.outcome = {"slow": Outcome.TOO_SLOW, "memory": Outcome.OUT_OF_MEMORY}.get(raised.cause, Outcome.CRASHED)
        return failure
    elif family == "MemoryError" or _NO_MEMORY.search(text):
        return _out_of_memory(config.limits.memory_mb, location)
    elif _PYTHON_2.search(text):
        failure.problem = "This is Python 2 code, and grading uses Python 3."
        failure.hint = "Write print(...), range and input."
    elif family in ("SyntaxError", "IndentationError", "TabError"):
        failure.problem = "This code has a syntax error, so it cannot be imported."
    elif family == "ModuleNotFoundError":
        failure.problem = "An import failed."
        packages = ", ".join(sorted({"numpy", *config.environment.packages}))
        failure.hint = f"Hand in your own helper files. The packages installed are: {packages}."
    elif raised.cause == "unusable file":
        failure.problem, failure.detail = "This file could not be graded.", raised.message
    elif not location:
        failure.problem = f"Using your code as the handout describes raised {family}."
    if raised.is_from_loading and raised.cause != "unwritten":
        failure.problem += " That was as your file loaded, in a statement that this test needs."
    if raised.origin == "suite":
        failure.staff_note, failure.trace = text, f"{family} at {raised.trace[:500]}"
    return failure


def _out_of_memory(limit_mb: float, location: Location | None) -> Failure:
    hint = "Look for a list that keeps growing, or an array far larger than the data."
    return Failure(
        f"Your code needed more than {limit_mb:.0f} MB.",
        hint,
        outcome=Outcome.OUT_OF_MEMORY,
        location=location,
    )


def explain_stop(stopped: Stopped, location: Location | None, allowance: Allowance) -> Failure:
    match stopped.exceeded:
        case Exceeded.MEMORY:
            return _out_of_memory(allowance.memory_mb, location)
        case Exceeded.TIME | Exceeded.STATEMENT:
            problem = f"Your code was still running after its limit of {allowance.seconds:g} s."
            hint = "Look for a loop that never ends, or far more work than the task needs."
            return Failure(problem, hint, outcome=Outcome.TOO_SLOW, location=location)
        case Exceeded.DEADLINE:
            return out_of_time(location)
        case Exceeded.KILLED:
            return grader_error("The worker was killed from outside, as when a machine runs out of memory.")
        case Exceeded.PROCESSES:
            problem = f"Your code started more than {MAX_PROCESSES} processes."
        case None:
            problem = "Your code ended the Python process."
    return Failure(problem, detail=stopped.cause and f"It {stopped.cause}.", outcome=Outcome.CRASHED, location=location)


def out_of_time(location: Location | None = None) -> Failure:
    problem = "Not finished: this test used up its share of the whole run's time. Staff can run it again with more."
    return Failure(problem, outcome=Outcome.UNFINISHED, location=location)


def explain_rule(rule: Rule, target: str) -> str:
    if rule.call:
        arguments = ", ".join(f"{name}={value!r}" for name, value in rule.arguments.items())
        text = f"{target} must be called with {arguments}."
    elif rule.no_loops:
        where = f"in {' or '.join(rule.no_loops)}" if isinstance(rule.no_loops, list) else "here"
        text = f"Your code runs a Python loop or comprehension, which is not allowed {where}."
    elif rule.only_imports is not None:
        text = f"Your code uses an import other than {', '.join([*rule.only_imports, 'the standard library'])}."
    elif rule.require:
        text = f"Your code must call {' or '.join(rule.require)}, and did not."
    else:
        text = f"Your code uses {target}, which is not allowed here."
    return f"{text} {rule.reason}".strip()
