"""Vocabularies that are built from their principal components, so that the answer is known."""

from typing import NamedTuple

import numpy as np
from grids import LENGTH, unit

from mlgrade import Slip, as_array, column_signs, fail, probes, require


class Case(NamedTuple):
    feature: str
    words: np.ndarray
    scores: np.ndarray  # one column for each component, by falling variance


def _spreads(length):
    """None is near 1, which is the length of a bare eigenvector."""
    return np.r_[10, 8.5, 7, np.geomspace(5.5, 1.25, length - 3)]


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


def project(student, grade, case, feat_num, projects=False):
    """Some results of another shape still show the directions. With `projects`, eigenvectors alone will not do."""
    count, length = case.words.shape
    saved = {feature: make_case(feature, 140, seed=99).words for feature in LENGTH} | {case.feature: case.words}
    points = as_array(student.run(probes.project, saved, feat_num, case.feature), what="the projection").astype(float)
    problem, detail = "The projection has the wrong shape.", f"Got {points.shape}, expected {(count, feat_num)}."
    if points.shape in ((length, feat_num), (feat_num, length)):
        hint = "These are the eigenvectors; return the words projected onto them."
        require(not projects, "The words are not projected.", hint=hint)
        grade.slip(problem, hint, detail, keeps=0.25)
        return (case.words - case.words.mean(axis=0)) @ (points if len(points) == length else points.T)
    if points.shape == (count, length):
        hint = "This is a reconstruction, or has every component; keep only feat_num coordinates."
        grade.slip(problem, hint, detail, keeps=0.25)
        left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        require(sizes[feat_num] < 1e-3 * sizes[0] or _is_sorted(points), problem, hint=hint, detail=detail)
        return (left * sizes)[:, :feat_num]
    if points.shape == (feat_num, count):
        grade.slip(problem, "It looks transposed.", detail)
        return points.T
    if points.shape in ((count, feat_num - 1), (count, feat_num + 1)) and points.size:
        grade.slip(problem, "The number of components is off by one.", detail, keeps=0.25)
        return np.column_stack([points, case.scores[:, points.shape[1]]])[:, :feat_num]
    hint = "Load the vocabulary of the feature that is asked for."
    require(points.shape != (140, feat_num), problem, hint=hint, detail=detail)
    return as_array(points, (count, feat_num), "the projection")


def _is_sorted(points):
    return np.all(np.diff(points.var(axis=0)) <= 1e-6)


def check_components(points, case):
    """Up to each component's sign. The mean is left to the test of centring."""
    points, wanted = points - points.mean(axis=0), case.scores[:, : points.shape[1]]
    if not np.allclose(points * column_signs(points, wanted), wanted, atol=0.01 * np.abs(wanted).max()):
        _explain(points, case)


def check_projects(points, case):
    """Onto any directions of length 1 at right angles."""
    points, shifted = points - points.mean(axis=0), case.words - case.words.mean(axis=0)
    directions = np.linalg.lstsq(shifted, points)[0]
    if not (_is_orthonormal(directions) and np.allclose(shifted @ directions, points, atol=0.01)):
        _explain(points, case)


def _explain(points, case):
    problem = "The projection is not onto the directions of greatest variance."
    likeness = np.abs(unit(points.T) @ unit(case.scores.T).T)
    ranks, kept = likeness.argmax(axis=1), points.shape[1]
    if np.allclose(np.linalg.norm(points, axis=0), 1, atol=0.05):
        hint = "Its columns have length 1, like eigenvectors of a covariance over words; take it over dimensions."
        fail(problem, hint=hint)
    if likeness.max(axis=1).min() > 0.999:
        if ranks.tolist() == list(range(kept)):
            raise Slip(
                problem, "The directions are right, but the coordinates are rescaled. Project onto unit vectors."
            )
        if ranks.min() >= case.scores.shape[1] - kept - 1:
            raise Slip(problem, "These are the components of smallest variance.")
        fail(problem, hint=f"These are components {(ranks + 1).tolist()}. Sort them by eigenvalue, largest first.")
    shifted = case.words - case.words.mean(axis=0)
    directions = np.linalg.lstsq(shifted, points)[0]
    if _is_orthonormal(directions * shifted.std(axis=0)[:, None]):
        raise Slip(problem, "The words were divided by their standard deviations. Only centre them.")
    if _is_orthonormal(directions):
        hint = "Each eigenvector is a column of NumPy's result, not a row; and the covariance needs centred words."
        fail(problem, hint=hint)
    fail(problem, hint="Project the words onto the leading eigenvectors of their covariance over dimensions.")


def _is_orthonormal(columns):
    return np.allclose(columns.T @ columns, np.eye(columns.shape[1]), atol=0.03)
