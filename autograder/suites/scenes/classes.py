"""Fifteen categories of unit-length rows, so far apart that any sensible C and gamma separate them."""

from typing import NamedTuple

import numpy as np
from grids import unit
from marked import first_rows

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


def classify(student, grade, train, test, kernel):
    seen = student.run(probes.classify, train.feats, train.labels, test.feats, kernel)
    returned = as_array(seen["predicted"], None, "the prediction", "UO").astype(str)
    predicted = as_array(first_rows(returned, len(test.labels)), test.labels.shape, "the prediction", "U")
    meant = {text: [name for name in NAMES if name.startswith(text)] for text in set(predicted) - set(NAMES)}
    problem, detail = "Some predictions are not category names.", f"Got {sorted(map(str, meant))[:3]}."
    hint = "The names are cut short: an array of strings has a fixed width." if all(meant.values()) else ""
    require(all(len(names) == 1 for names in meant.values()), problem, hint=hint, detail=detail)
    if meant:
        grade.slip(problem, hint, detail, keeps=0.25)
        predicted = np.array([meant.get(text, [text])[0] for text in predicted])
    return seen | {"predicted": predicted, "count": len(returned), "right": np.mean(predicted == test.labels)}


def require_right(seen, problem, hint):
    require(seen["right"] >= 0.95, problem, hint=hint, detail=f"Only {seen['right']:.0%} are right.")
