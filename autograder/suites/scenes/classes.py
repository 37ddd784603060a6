"""Fifteen categories of unit-length rows, so far apart that any sensible C and gamma separate them."""

from typing import NamedTuple

import numpy as np
from grids import unit

from mlgrade import as_array, probes, require

# fmt: off
NAMES = np.array([
    "Kitchen", "Store", "Bedroom", "LivingRoom", "Office", "Industrial", "Suburb", "InsideCity",
    "TallBuilding", "Street", "Highway", "OpenCountry", "Coast", "Mountain", "Forest",
])
# fmt: on
CORNERS = np.eye(len(NAMES))


class Rows(NamedTuple):
    feats: np.ndarray
    labels: np.ndarray


def near(centres, kinds, seed=0, noise=0.01):
    """One row close to the centre of each category in `kinds`."""
    shaken = centres[kinds] + np.random.default_rng(seed).uniform(0, noise, (len(kinds), centres.shape[1]))
    return Rows(unit(shaken), NAMES[kinds])


def each(times):
    return np.repeat(np.arange(len(NAMES)), times)


def mixed(count, seed=1):
    return np.random.default_rng(seed).permutation(np.arange(count) % len(NAMES))


def classify(student, train, test, kernel):
    seen = student.run(probes.classify, train.feats, train.labels, test.feats, kernel)
    predicted = as_array(seen["predicted"], None, "the prediction", "U")
    hint = "Return one name for each test image, however many there are, in an array of its own."
    detail = f"Got {predicted.shape}, expected {test.labels.shape}."
    require(predicted.shape == test.labels.shape, "The prediction has the wrong shape.", hint=hint, detail=detail)
    unknown = sorted(set(predicted.tolist()) - set(train.labels.tolist()))
    is_cut = all(any(name.startswith(text) for name in NAMES) for text in unknown)
    hint = "The names are cut short: an array of strings has a fixed width." if is_cut else ""
    require(not unknown, "Some predictions are not category names.", hint=hint, detail=f"Got {unknown[:3]}.")
    return seen | {"predicted": predicted, "right": np.mean(predicted == test.labels)}


def require_right(seen, problem, hint):
    require(seen["right"] >= 0.95, problem, hint=hint, detail=f"Only {seen['right']:.0%} are right.")
