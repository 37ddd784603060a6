"""Black images with grey marks. A stand-in for feature_extraction turns each mark into one known word.

So the histograms are known whatever the student's own descriptors are, and wherever an odd side is cut.
"""

from contextlib import contextmanager, suppress
from itertools import product
from typing import NamedTuple

import numpy as np
from grids import LENGTH

from mlgrade import Failure, probes, require

SHADE_STEP = 20
WORDS = {"HoG": 7, "SIFT": 9}
COURSE_IMAGES, COURSE_WORDS = 1500, 200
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


def _has_course_bins(rows, words):
    """Each histogram has the course's number of bins, and those beyond the vocabulary are empty."""
    if not isinstance(rows, np.ndarray) or rows.ndim != 2 or not rows.size or rows.shape[1] % COURSE_WORDS:
        return False
    return words < COURSE_WORDS and not rows.reshape(-1, COURSE_WORDS)[:, words:].any()


def _filled_up(words):
    """To the course's size, with words that are far from every descriptor."""
    return np.pad(words, ((0, COURSE_WORDS - len(words)), (0, 0)), constant_values=-1)


def check_any_count(student, function, *arguments):
    rows = represent(student, function, mark([(200, 220)], "HoG"), *arguments, "HoG", trim=False)
    hint = "Return one row for each of the paths, however many there are."
    require(np.shape(rows)[:-1] == (1,), "One image does not give one row.", hint=hint, detail=f"Got {np.shape(rows)}.")
    hint = "Take the number of words from the saved vocabulary, which can have any size."
    require(not _has_course_bins(rows, WORDS["HoG"]), f"The code assumes {COURSE_WORDS} words.", hint=hint)


@contextmanager
def about_absent_words():
    try:
        yield
    except Failure as failure:
        failure.hint = "The number of bins and their edges must come from the vocabulary, not from the words found."
        raise


def represent(student, function, marked, *arguments, vocabularies=None, meanings=None, repeats=1, trim=True):
    """By default, a mark of the nth shade lies close to the nth word. Only `check_any_count` sees fixed sizes."""
    rng = np.random.default_rng(0)
    words = {name: rng.random((WORDS[name], LENGTH[name]), np.float32) for name in WORDS}
    nearby = {name: rows + 0.05 * rng.random(rows.shape, np.float32) for name, rows in words.items()}
    words, nearby = words | (vocabularies or {}), nearby | (meanings or {})
    size = len(words[arguments[-1]])

    def call(saved):
        return student.run(
            probes.on_marked_images, function, marked.pictures, saved, nearby, SHADE_STEP, repeats, *arguments
        )

    try:
        rows = call(words)
    except Failure as failure:
        rows = None
        if failure.outcome == "crashed":
            with suppress(Failure):
                rows = call({name: _filled_up(one) for name, one in words.items()})
        if not _has_course_bins(rows, size):
            raise
    if trim and _has_course_bins(rows, size):
        rows = rows.reshape(-1, COURSE_WORDS)[:, :size].reshape(len(rows), -1)
    return first_rows(rows, len(marked.pictures)) if trim else rows
