"""Grading the grader: the reference, the stencil and every variant must score as their author says."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any

from mlgrade import scratch
from mlgrade.authoring.cost import Cost, grade_with_cost, near_limits
from mlgrade.authoring.soundness import examine_reference
from mlgrade.authoring.starter import tests_the_starter_may_pass
from mlgrade.authoring.variants import Spec, Variant, build_variant, read_variant, variant_folders
from mlgrade.authoring.verified import Verified
from mlgrade.course.assignment import Assignment
from mlgrade.course.suite import Suite
from mlgrade.errors import UsageError
from mlgrade.files import write_tree
from mlgrade.judge.options import Options
from mlgrade.judge.pool import GradingPool, default_jobs
from mlgrade.report import text
from mlgrade.result import Check, Outcome, Result, Status

THIN_MARGIN = 0.005


@dataclass
class Trial:
    name: str
    result: Result
    cost: Cost
    surprises: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    names_the_cause: bool | None = None


def _short(check: Check) -> str:
    return check.name.rpartition("::")[2].partition("[")[0]


def _lost(result: Result) -> list[Check]:
    return [check for check in result.checks if check.outcome not in (Outcome.PASSED, Outcome.RULE_BROKEN)]


def _describe(check: Check) -> str:
    return " | ".join(
        filter(None, [f"{_short(check)} ({check.outcome})", *text.check_lines(check)[:4], text.staff_note(check)])
    )


def losses(result: Result) -> list[str]:
    """For staff: each reason why a result is not perfect."""
    checks = [_describe(check) for check in _lost(result) if not check.blocked_by]
    return list(filter(None, [*checks, *(lost.reason for lost in result.deductions), result.refusal, result.error]))


def _first_failure(result: Result) -> str:
    """What a student reads first."""
    checks = [check for check in _lost(result) if not check.blocked_by]
    first = min(checks, key=lambda check: not check.public, default=None)
    return "\n".join([first.title, *text.check_lines(first)] if first else map(text.deduction_text, result.deductions))


def _judge_variant(trial: Trial, spec: Spec) -> None:
    result = trial.result
    lost = _lost(result)
    names = {_short(check) for check in lost if not check.blocked_by} | {lost.rule for lost in result.deductions}
    allowed = {*spec.loses, *spec.may_lose}
    trial.surprises += [f"should lose {name}, and does not" for name in spec.loses if name not in names]
    trial.surprises += [
        f"loses {_describe(check)}" for check in lost if _short(check) not in allowed and not check.blocked_by
    ]
    trial.surprises += [
        f"breaks the rule {lost.rule}: {lost.reason}" for lost in result.deductions if lost.rule not in allowed
    ]
    if spec.loses:
        first = _first_failure(result)
        missing = [words for words in spec.says if words not in first]
        trial.surprises += [f"should first say {words!r}, but says: {first!r}" for words in missing]
        trial.names_the_cause = bool(spec.says) and not missing
        if result.score >= sum(check.max_score or 0 for check in result.checks):
            trial.surprises.append("is wrong, but still has full marks")
    if spec.points and not spec.points[0] <= result.score <= spec.points[1]:
        trial.surprises.append(f"should keep {spec.points[0]:g} to {spec.points[1]:g} points, not {result.score:g}")
    told = "\n".join([*(line for check in lost for line in text.check_lines(check)), *map(str, result.notes)])
    trial.surprises += [f"should never say {words!r}, and does" for words in spec.never_says if words in told]
    trial.warnings += _thin_margins(result, spec)


def _thin_margins(result: Result, spec: Spec) -> Iterator[str]:
    for check in result.checks:
        for measured in check.measurements:
            if not spec.loses or _short(check) in spec.loses:
                if abs(measured.value - measured.full) < THIN_MARGIN * abs(measured.full):
                    yield f"thin margin in {_short(check)}: {measured}"
                elif len(measured.attempts) > 2 and not spec.loses:
                    yield f"needed several seeds in {_short(check)}: {measured}"


def _judge_reference(trial: Trial, is_whole: bool) -> None:
    _judge_variant(trial, Spec())
    for part in trial.result.parts:
        total = round(sum(check.max_score or 0 for check in trial.result.checks_of(part.name)), 4)
        if is_whole and not part.manual and total != part.points:
            trial.surprises.append(
                f"the tests of {part.name} add up to {total:g} points, and the rubric says {part.points:g}"
            )


def _judge_stencil(trial: Trial, may_pass: list[str]) -> None:
    for check in trial.result.checks:
        if check.score > 0 and _short(check) not in may_pass:
            trial.surprises.append(f"earns points from {_short(check)} with no work done")
        elif check.outcome is Outcome.PASSED:
            trial.warnings.append(f"passes {_short(check)}")


def chosen_variants(assignment: Assignment, names: Sequence[str]) -> list[Variant]:
    variants = [read_variant(folder) for folder in variant_folders(assignment)]
    known = {
        "solution",
        "stencil",
        *(name for variant in variants for name in (variant.name, variant.folder.name)),
    }
    for name in set(names) - known:
        raise UsageError(f"{assignment.name} has no variant {name!r}.")
    return [variant for variant in variants if not names or {variant.name, variant.folder.name} & set(names)]


def lacking_modules(variant: Variant) -> list[str]:
    return [name for name in variant.spec.requires if not find_spec(name.partition(".")[0])]


def verify(assignment: Assignment, suite: Suite, names: Sequence[str] = (), jobs: int = 0) -> Iterator[Trial]:
    """`names` narrows it to some of "solution", "stencil" and the variants."""
    suite = replace(suite, history=replace(suite.history, is_on_record=True))  # variants are built on today's starter
    variants = {one.name: one for one in chosen_variants(assignment, names) if not lacking_modules(one)}
    with scratch.folder() as folder, GradingPool(jobs or default_jobs(suite.config)) as pool:
        write_tree(folder / "stencil", suite.recording.stencil)
        uploads = {"solution": assignment.solution, "stencil": folder / "stencil"}
        uploads = {name: path for name, path in uploads.items() if not names or name in names}
        uploads |= {name: build_variant(assignment, variant, folder / name) for name, variant in variants.items()}
        verified, futures = Verified(suite), dict[str, Future[Any]]()
        for name, upload in uploads.items():
            selection = (variants[name].spec if name in variants else Spec()).selection(suite.config)
            if isinstance(known := verified.look_up(name, upload, selection), tuple):
                futures[name] = Future()
                futures[name].set_result(known)
            elif name == "solution":
                futures[name] = pool.submit(examine_reference, suite, upload)
            else:
                futures[name] = pool.submit(grade_with_cost, suite, upload, Options(selection), known)
        for name, future in futures.items():
            trial = Trial(name, *future.result())
            if trial.result.status is not Status.GRADED:
                trial.surprises += [
                    f"{trial.result.status}. {trial.result.refusal}".strip(),
                    *text.fault_lines(trial.result),
                ]
            if name == "solution":
                _judge_reference(trial, is_whole=bool(trial.result.checks))
            elif name == "stencil":
                _judge_stencil(trial, tests_the_starter_may_pass(assignment))
            else:
                _judge_variant(trial, variants[name].spec)
            if trial.result.is_perfect:
                trial.warnings += near_limits(suite.config, trial.result)
            if trial.surprises:  # which may be down to a busy machine
                verified.forget(name)
            else:
                verified.keep(name, trial.result, trial.cost)
            yield trial
