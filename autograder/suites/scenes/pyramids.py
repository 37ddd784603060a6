"""Reading a spatial pyramid in any cell order and with any of the allowed normalisations."""

import numpy as np
from grids import unit
from marked import represent

from mlgrade import Failure, Slip, as_array, fail, require


def is_z_scored(cells):
    """Or at least centred: each cell, or the whole row."""
    return cells.min() < 0 and np.allclose(cells.mean(axis=(1, 2)), 0, atol=1e-4 * cells.max())


def pyramid(student, marked, max_level, feature):
    """Without the offset and the scale that z-scoring brings, which the test of the scale charges."""
    cells = pyramid_as_returned(student, marked, max_level, feature)
    if not is_z_scored(cells):
        return cells
    return unit((cells - cells.min(axis=2, keepdims=True)).reshape(len(cells), -1)).reshape(cells.shape)


def _stray_level(rows, marked, max_level):
    """The level that is missing or too many, as when a range is off by one; otherwise None."""
    images, words, levels = len(marked.pictures), marked.counts.shape[-1], _levels(max_level)
    cells = {level: int(np.sum(levels != level)) for level in (0, max_level) if max_level}
    cells[max_level + 1] = _levels(max_level + 1).size
    return {(images, count * words): level for level, count in cells.items()}.get(getattr(rows, "shape", None))


def require_every_level(student, marked, max_level, feature):
    rows = represent(student, "get_spatial_pyramid_feats", marked, max_level, feature)
    if (level := _stray_level(rows, marked, max_level)) is not None:
        problem = f"Level {level} is {'one too many' if level > max_level else 'missing'}."
        raise Slip(problem, "The levels run from 0 to max_level, both included.")


def pyramid_as_returned(student, marked, max_level, feature):
    """As (image, cell, word). A stray level is put right, since the tests of shape and weights charge that."""
    images, words = len(marked.pictures), marked.counts.shape[-1]
    cells = _levels(max_level).size
    rows = represent(student, "get_spatial_pyramid_feats", marked, max_level, feature)
    if (level := _stray_level(rows, marked, max_level)) == max_level + 1:
        rows = rows[:, : cells * words]
    elif level is not None:
        known = _true_cells(marked.counts, level).reshape(images, -1)
        rows = np.hstack([rows, known] if level else [known, rows])
    try:
        return as_array(rows, (images, cells * words), "the pyramid").astype(float).reshape(images, cells, words)
    except Failure as failure:
        failure.hint = _size_hint(rows, images, cells, words) or failure.hint
        raise


def _size_hint(rows, images, cells, words):
    if not isinstance(rows, np.ndarray) or rows.ndim != 2 or rows.shape[::-1] == (images, cells * words):
        return ""
    if len(rows) != images:
        return "Return one row for each of the paths, however many there are."
    if rows.shape[1] % words or rows.shape[1] == cells * 200:
        return f"Use the saved vocabulary, which has {words} words here."
    if rows.shape[1] > cells * words:
        return "There are too many cells. Leftover pixels must not become slivers of their own."
    if rows.shape[1] < cells * words:
        return "There are too few cells. Join the histograms of all cells of all levels; do not add them up."
    return ""


def _levels(max_level):
    return np.repeat(np.arange(max_level + 1), 4 ** np.arange(max_level + 1))


def _true_cells(counts, level):
    images, tiles, _, words = counts.shape
    side = 2**level
    return (
        counts.reshape(images, side, tiles // side, side, tiles // side, words).sum((2, 4)).reshape(images, -1, words)
    )


def _pair_up(got, wanted):
    """For each cell that we got, the wanted cell that it is a multiple of in every image; or None."""
    is_twin = (np.abs(np.einsum("iaw,ibw->iab", unit(got), unit(wanted))) > 1 - 1e-6).all(axis=0)
    order = []
    for twins in is_twin:
        order += [index for index in np.flatnonzero(twins) if index not in order][:1]
    return order if len(order) == len(is_twin) else None


def check_cells(got, marked, max_level, hint=""):
    """Each cell holds its own words, at any scale. Returns the true counts in the student's order of cells."""
    ordered = []
    for level in range(max_level + 1):
        cells, wanted = got[:, _levels(max_level) == level], _true_cells(marked.counts, level)
        order = _pair_up(cells, wanted)
        if order is None:
            fail(
                f"The cells of level {level} do not hold the right words.", hint=hint or _cell_hint(got, cells, wanted)
            )
        ordered.append(wanted[:, order])
    return np.concatenate(ordered, axis=1)


def _cell_hint(got, cells, wanted):
    if not got.any(axis=2).all():
        return "Some cells are all zeros. Do cells overwrite each other, or is a level left out?"
    if (cells.min(axis=2) * cells.max(axis=2) < 0).any():
        return "Some counts are negative. Do not z-score a histogram or subtract its mean."
    if _pair_up(got[:, -wanted.shape[1] :], wanted):
        return "The levels must come in rising order."
    if all(_pair_up(cells[[image]], wanted[[image]]) for image in range(len(cells))):
        return "The order of the cells must be the same for all images."
    return (
        "Cut the height and the width each into 2^level parts, call feature_extraction on each cell, "
        "and count the nearest word of each descriptor."
    )


def _allowed_scalings(counts, levels):
    """What a cell's counts may have been divided by before weighting: 1, a spread, or a norm of the cell or level."""
    yield np.ones(counts.shape[:2])
    yield counts.std(axis=2)
    for order in (1, 2, np.inf):
        norms = np.linalg.norm(counts, order, axis=2)
        yield norms
        yield np.stack([np.linalg.norm(norms[:, levels == level], order, axis=1) for level in levels], axis=1)


def check_weights(got, marked, weights):
    """`weights` has the handout's weight for each level."""
    max_level = len(weights) - 1
    counts, levels = check_cells(got, marked, max_level), _levels(max_level)
    wanted, rows = np.array(weights), got.reshape(len(got), -1)
    first_cells = np.searchsorted(levels, np.arange(max_level + 1))
    is_normalised = any(np.allclose(np.linalg.norm(rows, order, axis=1), 1, atol=1e-3) for order in (1, 2, np.inf))
    readings = []
    for divisor in _allowed_scalings(counts, levels):
        factors = got.sum(axis=2) / counts.sum(axis=2) * divisor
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
