"""Grading correct work with many seeds, to see how often it would lose points by chance."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlgrade import scratch
from mlgrade.authoring.cost import Cost, grade_with_cost
from mlgrade.authoring.variants import build_variant, read_variant, variant_folders
from mlgrade.course.assignment import Assignment
from mlgrade.course.suite import Suite
from mlgrade.judge.options import Mode, Options
from mlgrade.judge.plan import Selection
from mlgrade.judge.pool import GradingPool, default_jobs
from mlgrade.result import Measurement, Result

ACCEPTED_CHANCE = 0.01


@dataclass(frozen=True)
class Run:
    submission: str
    seed: int
    result: Result
    cost: Cost


def _t_tail(distance: float, freedom: int) -> float:
    """The mass of Student's t above `distance`. Over arctan(t / sqrt(freedom)), its density is a cosine's power."""

    def mass_from(start: float) -> float:
        angles = np.linspace(start, math.pi / 2, 4001)
        return float(np.trapezoid(np.cos(angles) ** (freedom - 1), angles))

    return mass_from(math.atan(distance / math.sqrt(freedom))) / mass_from(-math.pi / 2)


@dataclass(frozen=True)
class Spread:
    """One metric of one submission, with a measurement for each seed."""

    submission: str
    test: str
    measurements: list[Measurement]

    @property
    def band(self) -> Measurement:
        return self.measurements[0]

    @property
    def title(self) -> str:
        return f"{self.test.rpartition('::')[2]}: {self.band.name}"

    @property
    def values(self) -> list[float]:
        """First attempts only: later ones are made after bad luck, and would tilt the sample."""
        return [measured.attempts[0] for measured in self.measurements]

    def _chance_worse_than(self, limit: float) -> float:
        """For a new seed, if values are normal. Student's t allows for how few have been seen."""
        values = self.values
        lead = (statistics.mean(values) - limit) * (1 if self.band.higher_is_better else -1)
        if len(set(values)) == 1:
            return float(lead < 0)
        return _t_tail(lead / (statistics.stdev(values) * math.sqrt(1 + 1 / len(values))), len(values) - 1)

    @property
    def chance_of_miss(self) -> float:
        """The first attempt is too bad for another, or else all of them miss full credit."""
        band, once = self.band, self._chance_worse_than(self.band.full)
        hopeless = once if band.retry_from is None else self._chance_worse_than(band.retry_from)
        return hopeless + (once - hopeless) * once ** (band.most_attempts - 1)


def spreads_of(runs: Sequence[Run]) -> list[Spread]:
    found: dict[tuple[str, str, str], list[Measurement]] = defaultdict(list)
    for run in runs:
        for check in run.result.checks:
            for measured in check.measurements:
                found[check.name, measured.name, run.submission].append(measured)
    return [Spread(submission, test, measurements) for (test, _, submission), measurements in found.items()]


def chance_of_any_miss(spreads: Sequence[Spread]) -> float:
    return 1 - math.prod(1 - spread.chance_of_miss for spread in spreads)


def correct_work(assignment: Assignment, only: Sequence[str] = ()) -> dict[str, Selection]:
    """The reference and the right variants, each with the tests to grade it on."""
    config = assignment.config
    wanted = [config.find_question(name).name for name in only] or [question.name for question in config.autograded]
    work = {"solution": Selection(tuple(wanted))}
    for variant in map(read_variant, variant_folders(assignment)):
        own = variant.spec.selection(config)
        if variant.is_right and (questions := tuple(name for name in wanted if name in (own.questions or wanted))):
            work[variant.name] = replace(own, questions=questions)
    return work


def calibrate(
    assignment: Assignment, suite: Suite, work: dict[str, Selection], seeds: int, jobs: int = 0
) -> Iterator[Run]:
    with scratch.folder() as folder, GradingPool(jobs or default_jobs(suite.config)) as pool:
        futures = {}
        for name, selection in work.items():
            upload = assignment.solution
            if name != "solution":
                upload = build_variant(assignment, read_variant(assignment.suite / name), folder / name)
            for seed in range(seeds):
                options = Options(selection, seed=seed, mode=Mode.CALIBRATE)
                futures[name, seed] = pool.submit(grade_with_cost, suite, upload, options)
        for (name, seed), future in futures.items():
            yield Run(name, seed, *future.result())
