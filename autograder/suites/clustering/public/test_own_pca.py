import numpy as np
import reductions

from mlgrade import about, needs, require, weight

OWN = "reduce_with_own_pca"
SQUARES = "Add up variances: eigenvalues of the covariance, or squared singular values."
# Fewer images than dimensions, as in the real data, and the other way round.
CLOUDS = [reductions.cloud(60, 12), reductions.cloud(20, 30)]


def same_size(student, reference, train, test):
    """The student's reduction, and the expected one cut to as many dimensions, if it has that many."""
    expected = reductions.reduce(reference, OWN, train, test, 0.995)
    actual = reductions.reduce(student, OWN, train, test)
    kept = slice(max(1, actual.train.shape[1]))
    return actual, expected._replace(train=expected.train[:, kept], test=expected.test[:, kept])


@weight(2)
@about(f"clustering.{OWN}")
def test_own_pca_projects(student, reference):
    """reduce_with_own_pca projects both splits on the training split's first components."""
    for train, test in CLOUDS:
        actual, expected = same_size(student, reference, train, test)
        too_many = expected.train.shape[1] < actual.train.shape[1] < train.shape[1]
        require(not too_many, f"{OWN} keeps far more dimensions than 95% of the variance needs.", hint=SQUARES)
        reductions.check_components(actual.train, expected.train, f"train_features from {OWN}", train)
        reductions.check_test_split(actual, expected, OWN)


@weight(1)
@about(f"clustering.{OWN}")
@needs(test_own_pca_projects)
def test_own_pca_dimensions(student, reference):
    """reduce_with_own_pca keeps the fewest dimensions that hold the variance asked for."""
    train, test = CLOUDS[0]
    for variance in (0.95, 0.3, 0.8, 0.999, 0.99999):
        kept, needed = (reductions.reduce(code, OWN, train, test, variance).train for code in (student, reference))
        share = np.sum(kept.var(axis=0)) / np.sum(train.var(axis=0))
        fewer = "One fewer would be enough." if kept.shape[1] == needed.shape[1] + 1 else SQUARES
        require(
            kept.shape == needed.shape,
            f"For variance={variance}, {OWN} keeps {kept.shape[1]} dimensions, not {needed.shape[1]}.",
            hint=f"They hold only {share:.2%} of the variance." if share < variance else fewer,
        )


@weight(1)
@about(f"clustering.{OWN}")
@needs(test_own_pca_dimensions)
def test_own_pca_figures(student, reference):
    """reduce_with_own_pca reports the variance that is really kept, and the compression."""
    both = [reductions.reduce(code, OWN, *CLOUDS[0]) for code in (student, reference)]
    reductions.check_variance(*both, OWN)
    reductions.check_compression(*both, OWN)
