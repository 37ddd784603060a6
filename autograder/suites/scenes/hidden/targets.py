"""Deciding the accuracy targets and the running time with as little work as will do."""

import math
from contextlib import contextmanager

import pytest
from hidden.pipeline import COMBINATIONS

from mlgrade import Failure, require
from mlgrade.result import Outcome

# The longest limit of all, so that these tests run last and share nearly all of the clock.
SECONDS = 1200
ATTEMPTS, MARGIN = 3, 0.08
# Other k-means centres move an accuracy by about this much, or on a small set by this many images.
NEAR_MISS, NEAR_MISS_IMAGES = 0.02, 5
DEFERRED = "The autograder ran out of time before this was decided. You keep the points until staff run it again."


@contextmanager
def deferring(grade):
    """Our own deadline must not cost the student anything."""
    try:
        yield
    except Failure as failure:
        if failure.outcome is not Outcome.UNFINISHED:
            raise
        grade.defer(DEFERRED)


def best(pipeline, representation, enough=math.inf):
    """The best accuracy of four combinations, or the first that is enough. One that fails does not count."""
    scores, failures = [], []
    for combination in (each for each in COMBINATIONS if each.representation == representation):
        try:
            scores.append(pipeline.accuracy(combination))
        except Failure as failure:
            failures.append(_too_slow(combination, failure) if pipeline.is_too_slow(combination) else failure)
        if scores and scores[-1] >= enough:
            return scores[-1]
    undecided = [failure for failure in failures if failure.outcome is Outcome.UNFINISHED]
    if undecided or not scores:
        raise (undecided or failures)[0]
    return max(scores)


def _too_slow(combination, failure):
    problem = f"The accuracy could not be measured: {combination} takes longer than the limit on running time."
    return Failure(problem, outcome=Outcome.TOO_SLOW, location=failure.location)


def hold_to_target(grade, pipeline, representation, full, hint):
    name = f"best {representation} accuracy"
    enough = grade.target(full, name=name, margin=MARGIN)
    # A search that stopped at the target would show `calibrate` a thin margin where there is a wide one.
    scores = [best(pipeline, representation, enough + grade.is_calibrating * 2 * _near_miss(pipeline))]
    # Here, and not inside `at_least`, which would take our deadline in a further attempt for a miss.
    while len(scores) < ATTEMPTS and enough - _near_miss(pipeline) <= max(scores) < enough:
        scores.append(best(pipeline.reseeded(len(scores)), representation, enough))

    def score(attempt):
        require(attempt < len(scores), "Other k-means centres would not close this gap.")
        return scores[attempt]

    attempts = ATTEMPTS if math.isfinite(enough) else 1  # the reference is recorded once
    grade.at_least(score, full, name=name, attempts=attempts, margin=MARGIN, hint=hint)


def _near_miss(pipeline):
    return max(NEAR_MISS, NEAR_MISS_IMAGES / pipeline.test_images)


def pyramid_and_bag(pipeline):
    """The two best accuracies, from the first of a few vocabularies with which the pyramid is ahead."""
    for attempt in range(ATTEMPTS):
        run = pipeline.reseeded(attempt) if attempt else pipeline
        try:
            bag = best(run, "bag")
        except Failure as failure:
            if failure.outcome is Outcome.UNFINISHED:
                raise
            bag = 0  # the bags' own question has paid for this
        pyramid = best(run, "pyramid", math.nextafter(bag, 2))
        if not bag - _near_miss(pipeline) <= pyramid <= bag:
            break
    return pyramid, bag


def slow_combination(pipeline):
    """One that takes longer than the limit, or None. A combination that crashes has no running time."""
    running, cut_short = list(COMBINATIONS), []

    def measure_if_close(combination):
        if not pipeline.is_clearly_in_time(combination):
            pipeline.accuracy(combination)

    for look in (pipeline.sample, measure_if_close):
        for combination in list(running):
            if any(map(pipeline.is_too_slow, COMBINATIONS)):
                break
            try:
                look(combination)
            except Failure as failure:
                running.remove(combination)
                cut_short += [failure] if failure.outcome is Outcome.UNFINISHED else []
    slow = next(filter(pipeline.is_too_slow, COMBINATIONS), None)
    if cut_short and not slow:
        raise cut_short[0]
    if not (slow or running):
        pytest.skip("No combination runs to its end, so there is no time to report.")
    return slow
