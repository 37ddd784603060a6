"""Vocabularies that are built from their principal components, so that the answer is known."""

from typing import NamedTuple

import numpy as np
from grids import LENGTH, unit

from mlgrade import as_array, column_signs, fail, probes


class Case(NamedTuple):
    feature: str
    words: np.ndarray
    scores: np.ndarray  # one column for each component, by falling variance


def _spreads(length):
    return np.r_[10, 8.5, 7, np.geomspace(5.5, 1, length - 3)]


def make_case(feature, count, seed):
    rng, length = np.random.default_rng(seed), LENGTH[feature]
    with_constant = np.column_stack([np.ones(count), rng.normal(size=(count, length))])
    scores = np.linalg.qr(with_constant)[0][:, 1:] * _spreads(length)
    basis = np.linalg.qr(rng.normal(size=(length, length)))[0]
    return Case(feature, (scores @ basis + rng.uniform(1, 3, length)).astype(np.float32), scores)


def make_case_along_axes(feature):
    """The components are the coordinates themselves, shuffled.

    np.linalg.eig nearly always happens to give the largest eigenvalues first, unless the covariance is exactly
    diagonal. So these values are ones that float32 does not round.
    """
    steps = np.diag(np.round(64 * _spreads(LENGTH[feature])) / 64)
    scores = np.vstack([steps, -steps])
    return Case(feature, np.float32(np.random.default_rng(1).permutation(scores, axis=1) + 2), scores)


def project(student, case, feat_num):
    count, length = case.words.shape
    saved = {feature: make_case(feature, 140, seed=99).words for feature in LENGTH} | {case.feature: case.words}
    points = as_array(student.run(probes.project, saved, feat_num, case.feature), what="the projection")
    hints = {
        (length, feat_num): "These are the eigenvectors; return the words projected onto them.",
        (feat_num, length): "These are the eigenvectors; return the words projected onto them.",
        (count, length): "This is a reconstruction, or has every component; keep only feat_num coordinates.",
        (140, feat_num): "Load the vocabulary of the feature that is asked for.",
    }
    if points.shape in hints:
        detail = f"Got {points.shape}, expected {(count, feat_num)}."
        fail("The projection has the wrong shape.", hint=hints[points.shape], detail=detail)
    return as_array(points, (count, feat_num), "the projection").astype(float)


def check_components(points, case):
    """Up to each component's sign. The mean is left to the test of centring."""
    points, wanted = points - points.mean(axis=0), case.scores[:, : points.shape[1]]
    if not np.allclose(points * column_signs(points, wanted), wanted, atol=0.01 * np.abs(wanted).max()):
        fail("The projection is not onto the directions of greatest variance.", hint=_cause(points, case))


def _cause(points, case):
    likeness = np.abs(unit(points.T) @ unit(case.scores.T).T)
    ranks, kept = likeness.argmax(axis=1), points.shape[1]
    if np.allclose(np.linalg.norm(points, axis=0), 1, atol=0.05):
        return "Its columns have length 1, like eigenvectors of a covariance over words; take it over dimensions."
    if likeness.max(axis=1).min() > 0.999:
        if ranks.tolist() == list(range(kept)):
            return "The directions are right, but the coordinates are rescaled. Project onto unit vectors only."
        if ranks.min() >= case.scores.shape[1] - kept - 1:
            return "These are the components of smallest variance."
        return f"These are components {(ranks + 1).tolist()}. Sort them by eigenvalue, largest first."
    shifted = case.words - case.words.mean(axis=0)
    directions = np.linalg.lstsq(shifted, points)[0]
    if _is_orthonormal(directions * shifted.std(axis=0)[:, None]):
        return "The words were divided by their standard deviations. Only centre them."
    if _is_orthonormal(directions):
        return "Each eigenvector is a column of NumPy's result, not a row; and the covariance needs centred words."
    return "Project the centred words onto the leading eigenvectors of their covariance."


def _is_orthonormal(columns):
    return np.allclose(columns.T @ columns, np.eye(columns.shape[1]), atol=0.03)
