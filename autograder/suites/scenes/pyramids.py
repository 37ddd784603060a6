"""Reading a spatial pyramid in any cell order and with any of the allowed normalisations.

A histogram is recognised by its counts, so the cells that are right can be judged although others are not.
"""

import numpy as np
from grids import unit
from marked import COURSE_WORDS, mark, represent

from mlgrade import Failure, Slip, as_array, fail, require

SQUARE = mark([(192, 192), (256, 256), (224, 224)], "HoG")
USE_FLOATS = "The result is an array of integers, which cannot hold fractions."


def is_z_scored(cells):
    """Or at least centred: each cell, or the whole row."""
    return cells.min() < 0 and np.allclose(cells.mean(axis=(1, 2)), 0, atol=1e-4 * cells.max())


def _true_cells(counts, level):
    images, tiles, _, words = counts.shape
    side = 2**level
    return (
        counts.reshape(images, side, tiles // side, side, tiles // side, words).sum((2, 4)).reshape(images, -1, words)
    )


class Pyramid:
    """The student's result. `returned`, `cells` and the true `counts` are indexed by image, cell and word."""

    def __init__(self, student, marked, max_level=2, feature="HoG"):
        self.max_level, self.levels = max_level, np.repeat(np.arange(max_level + 1), 4 ** np.arange(max_level + 1))
        self.counts = np.concatenate([_true_cells(marked.counts, level) for level in range(max_level + 1)], axis=1)
        images, cells, words = self.counts.shape
        rows = represent(student, "get_spatial_pyramid_feats", marked, max_level, feature)
        self.is_integer = isinstance(rows, np.ndarray) and rows.dtype.kind in "iu"
        if self.is_integer:  # with these counts no weight leaves a fraction to cut off
            rows = represent(student, "get_spatial_pyramid_feats", marked, max_level, feature, repeats=2**max_level)
        has_histograms = isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.shape[1] % words == 0 and rows.size
        try:
            rows = as_array(rows, (images, rows.shape[1] if has_histograms else cells * words), "the pyramid")
        except Failure as failure:
            if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.shape[::-1] != (images, cells * words):
                if len(rows) != images:
                    failure.hint = "Return one row for each of the paths, however many there are."
                elif not has_histograms:
                    failure.hint = f"Give each histogram a bin for each of the {words} words of the saved vocabulary."
            raise
        self.returned = self.cells = rows.astype(float).reshape(images, -1, words)
        if is_z_scored(self.cells):  # which the test of the scale charges
            shifted = self.cells - self.cells.min(axis=2, keepdims=True)
            self.cells = unit(shifted.reshape(images, -1)).reshape(shifted.shape)
        self._is_twin = np.abs(np.einsum("iaw,ibw->iab", unit(self.cells), unit(self.counts))) > 1 - 1e-6
        # For each true cell: whether a histogram is a multiple of it in every image, and which.
        self.found, self.places = self._is_twin.all(axis=0).any(axis=0), self._is_twin.all(axis=0).argmax(axis=0)

    def check_size(self):
        (_, count, words), wanted = self.cells.shape, len(self.levels)
        if count == wanted:
            return
        problem, hint = "The number of cells is wrong.", "The levels run from 0 to max_level, both included."
        if count == wanted + 4 ** (self.max_level + 1):
            problem = f"Level {self.max_level + 1} is one too many."
        elif count in (wanted - 1, wanted - 4**self.max_level):
            problem = f"Level {0 if count == wanted - 1 else self.max_level} is missing."
        elif count * words == wanted * COURSE_WORDS:
            hint = f"Use the saved vocabulary, which has {words} words here."
        elif count > wanted:
            hint = "There are too many. Level l has 2^l by 2^l, and leftover pixels must not become slivers."
        else:
            hint = "There are too few. Join the histograms of all cells of all levels; do not add them up."
        detail = f"With max_level={self.max_level}, a row has room for {count} histograms, not {wanted}."
        self._complain(problem, hint, detail)

    def check_level_order(self):
        levels = self.levels[self.found][np.argsort(self.places[self.found])]
        if (np.diff(levels) < 0).any():
            raise Slip("The levels are in the wrong order.", "The levels must come in rising order.")

    def check_cells(self):
        """Each cell holds its own words, at any scale. A level that is left out is a matter for `check_size`."""
        is_short = self.cells.shape[1] < len(self.levels)
        wanted = np.isin(self.levels, self.levels[self.found]) if is_short else np.ones_like(self.found)
        if not self.found[wanted].all():
            problem = f"The cells of level {self.levels[wanted & ~self.found][0]} do not hold the right words."
            self._complain(problem, self._cell_hint(wanted))

    def _complain(self, problem, hint, detail=""):
        """A slip, unless nothing but the whole image can be recognised: that much a plain bag of words does."""
        raise (Slip if self.found[1:].any() else Failure)(problem, hint, detail)

    def _cell_hint(self, wanted):
        if not self.cells.any(axis=2).all():
            return "Some cells are all zeros. Do cells overwrite each other, or is a level left out?"
        if (self.cells.min(axis=2) * self.cells.max(axis=2) < 0).any():
            return "Some counts are negative. Do not z-score a histogram or subtract its mean."
        if self._is_twin[:, :, 0].all():
            return "Every cell has the counts of the whole image. Pass the cell to feature_extraction."
        if self._is_twin.any(axis=1)[:, wanted].all():
            return "The order of the cells must be the same for all images."
        return (
            "Cut the height and the width each into 2^level parts, call feature_extraction on each cell, "
            "and count the nearest word of each descriptor."
        )

    def check_as_good_as(self, usual, hint=""):
        """What is already wrong on the usual images is not charged again."""
        if self.cells.shape[1] != usual.cells.shape[1] and usual.cells.shape[1] == len(usual.levels):
            self.check_size()
        require(self.found[usual.found].all(), "Some cells do not hold the right words.", hint=hint)


def _allowed_scalings(counts, levels):
    """What a cell's counts may have been divided by before weighting: 1, a spread, or a norm of the cell or level."""
    yield np.ones(counts.shape[:2])
    yield counts.std(axis=2)
    for order in (1, 2, np.inf):
        norms = np.linalg.norm(counts, order, axis=2)
        yield norms
        yield np.stack([np.linalg.norm(norms[:, levels == level], order, axis=1) for level in levels], axis=1)


def check_weights(pyramid, weights):
    """`weights` has the handout's weight for each level. They are read from the cells that are right."""
    pyramid.check_size()
    max_level, found = pyramid.max_level, pyramid.found
    got, counts, levels = pyramid.cells[:, pyramid.places[found]], pyramid.counts[:, found], pyramid.levels[found]
    if len(set(levels)) < len(weights):
        pyramid.check_cells()
    wanted, rows = np.array(weights), pyramid.cells.reshape(len(got), -1)
    first_cells = np.searchsorted(levels, np.arange(max_level + 1))
    is_normalised = any(np.allclose(np.linalg.norm(rows, order, axis=1), 1, atol=1e-3) for order in (1, 2, np.inf))
    readings = []
    for divisor in _allowed_scalings(pyramid.counts, pyramid.levels):
        factors = got.sum(axis=2) / counts.sum(axis=2) * divisor[:, found]
        relative = factors / factors[:, -1:] * wanted[-1]
        if not np.allclose(relative, relative[0, first_cells][levels], rtol=1e-3):
            continue
        # A factor for the whole row is a normalisation, unless it is the same arbitrary number for all images.
        is_constant = not is_normalised and np.allclose(factors, factors[0], rtol=1e-3)
        readings.append((factors if is_constant else relative)[0, first_cells])
    require(
        readings,
        "The cells of one level are not all weighted alike.",
        hint="Normalise each cell before weighting it, or the whole row afterwards, or neither.",
    )
    if not any(np.allclose(seen, wanted, rtol=1e-3) for seen in readings):
        detail = f"With max_level={max_level} they are in the ratio {readings[0].round(3).tolist()}, not {weights}."
        fail("The weights of the levels are wrong.", hint=_weight_hint(readings[0], wanted), detail=detail)
    require(not (max_level and pyramid.is_integer), "The weighted counts are cut off.", hint=USE_FLOATS)


def _weight_hint(seen, wanted):
    if (seen < 0).any():
        return "A weight is negative: the minus sign belongs in the exponent."
    if np.allclose(seen / wanted, seen[0] / wanted[0], rtol=1e-3):
        return "All are off by the same factor. They must follow max_level."
    if np.allclose(seen, seen[0], rtol=1e-3) and len(seen) > 2:
        return "All levels weigh the same. Are the weights left out, or undone by normalising each cell afterwards?"
    if np.allclose(seen[1:], wanted[1:], rtol=1e-3):
        return "Level 0 has a formula of its own, which depends on max_level and gives it the weight of level 1."
    if seen[-1] < seen[0]:
        return "The weights fall with the level, but finer levels must weigh more."
    return "Compare them with the formula in the docstring."
