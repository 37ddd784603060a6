"""Black images with grey marks. A stand-in for feature_extraction turns each mark into one known word.

So the histograms are known whatever the student's own descriptors are, and wherever an odd side is cut.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from grids import LENGTH

from mlgrade import probes, require

SHADE_STEP = 20
WORDS = {"HoG": 7, "SIFT": 9}
COURSE_IMAGES = 1500
_MARK, _PITCH = 5, 8


class Marked(NamedTuple):
    pictures: list[np.ndarray]
    counts: np.ndarray  # (image, tile row, tile column, word)


def mark(sizes, feature, tiles=4, seed=0, words=None, empty_tile=None, marks=(4, 9)):
    """Each tile has from marks[0] to marks[1] marks around its middle. `words` lists those that each image may use.

    By default one word is in no image, so that the count of zero can be found in every histogram. The first and the
    last word are then in every tile, since code that goes wrong without them has a test of its own.
    """
    rng = np.random.default_rng(seed)
    pictures = [np.zeros(size, np.uint8) for size in sizes]
    counts = np.zeros((len(sizes), tiles, tiles, WORDS[feature]))
    for index, row, column in product(range(len(sizes)), range(tiles), range(tiles)):
        middle = (np.array([row, column]) + 0.5) * sizes[index] / tiles
        ends = [] if words else [0, WORDS[feature] - 1]
        for slot in rng.permutation(9)[: 0 if (row, column) == empty_tile else rng.integers(marks[0], marks[1] + 1)]:
            word = ends.pop() if ends else rng.choice(words[index] if words else np.delete(range(WORDS[feature]), 3))
            y, x = (middle + _PITCH * (np.array(divmod(slot, 3)) - 1) - _MARK // 2).astype(int)
            pictures[index][y : y + _MARK, x : x + _MARK] = SHADE_STEP * (word + 1)
            counts[index, row, column, word] += 1
    return Marked(pictures, counts)


def first_rows(result, count):
    """A number of rows that is fixed at the course's has a test of its own, and is left out of the others."""
    is_fixed = isinstance(result, np.ndarray) and np.shape(result)[:1] == (COURSE_IMAGES,)
    return result[:count].copy() if is_fixed else result


def check_any_count(student, function, *arguments):
    rows = represent(student, function, mark([(200, 220)], "HoG"), *arguments, "HoG", trim=False)
    hint = "Return one row for each of the paths, however many there are."
    require(np.shape(rows)[:-1] == (1,), "One image does not give one row.", hint=hint, detail=f"Got {np.shape(rows)}.")


def represent(student, function, marked, *arguments, vocabularies=None, meanings=None, trim=True):
    """By default, a mark of the nth shade lies close to the nth word."""
    rng = np.random.default_rng(0)
    words = {name: rng.random((WORDS[name], LENGTH[name]), np.float32) for name in WORDS}
    nearby = {name: rows + 0.05 * rng.random(rows.shape, np.float32) for name, rows in words.items()}
    words, nearby = words | (vocabularies or {}), nearby | (meanings or {})
    rows = student.run(probes.on_marked_images, function, marked.pictures, words, nearby, SHADE_STEP, *arguments)
    return first_rows(rows, len(marked.pictures)) if trim else rows
