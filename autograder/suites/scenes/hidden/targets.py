"""Deciding the accuracy targets and the running time with as little work as will do."""

import math
from contextlib import contextmanager

import pytest
from hidden.pipeline import COMBINATIONS

from mlgrade import Failure
from mlgrade.result import Outcome

# The longest limit of all, so that these tests run last and share nearly all of the clock.
SECONDS = 1200
ATTEMPTS, MARGIN = 3, 0.08
HALF_CREDIT_GAP = 0.05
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


def _accuracy(pipeline, combination, attempt, failures):
    """One that fails scores -1, and says why in `failures`."""
    try:
        return pipeline.accuracy(combination, attempt)
    except Failure as failure:
        if failure.outcome.is_provisional:
            raise
        if failure.outcome is Outcome.TOO_SLOW:
            problem = f"The accuracy could not be measured: {combination} takes longer than the limit on running time."
            failure = Failure(problem, outcome=Outcome.TOO_SLOW, location=failure.location)
        failures.append(failure)
        return -1


def bag_accuracies(pipeline):
    """By feature and kernel. The bags' own question pays for those that fail."""
    return {one[1:]: _accuracy(pipeline, one, 0, []) for one in COMBINATIONS if one.representation == "bag"}


def search(pipeline, representation, goals, near, promise=None):
    """The best accuracy with each vocabulary, until one reaches all `goals`.

    The cheapest combination goes first, and then the others by their `promise`. After a near miss the best one gets
    further vocabularies, as soon as no untried one is more promising.
    """
    untried = [one for one in COMBINATIONS if one.representation == representation]
    promise = promise and {one: promise[one[1:]] for one in untried}
    # A search that stopped at the target would show `calibrate` a thin margin where there is a wide one.
    enough = max(goals) + pipeline.is_calibrating * 2 * NEAR_MISS
    # Nor may only some seeds reach the most promising one, since the gap between two would look like chance.
    fewest = 2 if pipeline.is_calibrating and promise else 1
    scores, retries, failures = {}, [], []
    while (top := max([-1, *scores.values(), *retries])) < enough or len(scores) < fewest:
        best = max(scores, key=scores.get, default=None)
        may_retry = (
            best and len(retries) < ATTEMPTS - 1 and any(goal - near <= scores[best] <= top < goal for goal in goals)
        )
        if may_retry and all(promise and promise[one] <= promise[best] for one in untried):
            retries.append(_accuracy(pipeline, best, len(retries) + 1, failures))
        elif untried:
            untried.remove(chosen := max(untried, key=promise.get) if scores and promise else untried[0])
            scores[chosen] = _accuracy(pipeline, chosen, 0, failures)
        else:
            break
    if max(scores.values()) < 0:
        raise failures[0]
    return [max(scores.values()), *retries]


def hold_to_target(grade, pipeline, representation, full, hint, bags=None):
    """Returns the best accuracy. With `bags`, the search goes on until it is above theirs too."""
    name, near = f"best {representation} accuracy", max(NEAR_MISS, NEAR_MISS_IMAGES / pipeline.test_images)
    target = grade.target(full, name=name, margin=MARGIN)
    above_bags = math.nextafter(max(bags.values()), 2) if bags else 0
    scores = search(pipeline, representation, (target, max(target, above_bags)), near, bags)
    attempts = ATTEMPTS if math.isfinite(target) else 1  # the reference is recorded once
    band = {"name": name, "attempts": attempts, "retry_within": near, "margin": MARGIN, "hint": hint}
    grade.at_least(scores.__getitem__, full, full - HALF_CREDIT_GAP, **band)
    return max(scores)


def slow_combination(pipeline):
    """One that takes longer than the limit, or None. A combination that crashes has no running time."""

    def too_slow():
        return next((one for one in COMBINATIONS if pipeline.seconds(one)[0] > pipeline.limit), None)

    def measure_if_close(combination):
        if pipeline.seconds(combination)[1] > 0.8 * pipeline.limit:
            pipeline.accuracy(combination)

    running = list(COMBINATIONS)
    for look in (pipeline.sample, measure_if_close):
        for combination in list(running):
            if slow := too_slow():
                return slow
            try:
                look(combination)
            except Failure as failure:
                if failure.outcome.is_provisional:
                    raise
                running.remove(combination)
    if not (too_slow() or running):
        pytest.skip("No combination runs to its end, so there is no time to report.")
    return too_slow()
