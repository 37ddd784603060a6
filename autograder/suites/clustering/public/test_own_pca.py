import numpy as np
import reductions

from mlgrade import about, require, weight

OWN = "reduce_with_own_pca"
SQUARES = "Add up variances: eigenvalues of the covariance, or squared singular values."
# Fewer images than dimensions, as in the real data, and the other way round.
CLOUDS = [reductions.cloud(60, 12), reductions.cloud(20, 30)]


def mirrored(train):
    """With its mirror image, a cloud has mean zero and the components of an SVD without centring."""
    return np.r_[train, -train]


def as_they_see_it(student, reference, variances):
    """The reference's reductions of the first cloud, without centring if the student has none: that costs once."""
    train, test = CLOUDS[0]
    right, uncentred = (
        [reductions.reduce(reference, OWN, fitted, train, variance) for variance in variances]
        for fitted in (train, mirrored(train))
    )
    first = reductions.reduce(student, OWN, train, test).train[:, :1]
    return uncentred if reductions.are_parallel(first, uncentred[0].test[:, :1]) else right


@weight(1.5)
@about(f"clustering.{OWN}")
def test_own_pca_train(student, reference, grade):
    """reduce_with_own_pca projects the training split on its first components."""
    with grade.allowing_slips():
        for train, test in CLOUDS:
            expected = reductions.reduce(reference, OWN, train, test, 0.995).train
            uncentred = reductions.reduce(reference, OWN, mirrored(train), train, 0.99999).test
            actual = reductions.reduce(student, OWN, train, test).train
            kept = np.s_[:, : max(1, min(actual.shape[1], expected.shape[1]))]  # their number has its own test
            mistakes = {"The features are not centred before the components are found.": uncentred[kept]}
            reductions.check_components(actual[kept], expected[kept], f"train_features from {OWN}", train, mistakes)


@weight(1)
@about(f"clustering.{OWN}")
def test_own_pca_test(student, grade):
    """reduce_with_own_pca gives the test split the training split's transformation."""
    with grade.allowing_slips():
        reductions.check_test_split(reductions.reduce(student, OWN, *CLOUDS[0]), *CLOUDS[0], OWN)


@weight(1)
@about(f"clustering.{OWN}")
def test_own_pca_dimensions(student, reference):
    """reduce_with_own_pca keeps the fewest dimensions that hold the variance asked for."""
    train, test = CLOUDS[0]
    variances = (0.95, 0.3, 0.8, 0.999, 0.99999)
    for variance, expected in zip(variances, as_they_see_it(student, reference, variances), strict=True):
        kept, needed = reductions.reduce(student, OWN, train, test, variance).train, expected.test
        share = np.sum(kept.var(axis=0)) / np.sum(train.var(axis=0))
        fewer = "One fewer would be enough." if kept.shape[1] == needed.shape[1] + 1 else SQUARES
        require(
            kept.shape == needed.shape,
            f"For variance={variance}, {OWN} keeps {kept.shape[1]} dimensions, not {needed.shape[1]}.",
            hint=f"They hold only {share:.2%} of the variance." if share < variance else fewer,
        )


@weight(1)
@about(f"clustering.{OWN}")
def test_own_pca_figures(student, reference, grade):
    """reduce_with_own_pca reports the variance that is really kept, and the compression."""
    train, test = CLOUDS[0]
    actual, (whole,) = reductions.reduce(student, OWN, train, test), as_they_see_it(student, reference, [0.9999999])
    kept, variances = (
        actual.train.shape[1],
        whole.train.var(axis=0),
    )  # a wrong number of dimensions is not counted again
    expected = actual._replace(
        variance_kept=variances[:kept].sum() / variances.sum(), compression=100 * (1 - kept / train.shape[1])
    )
    for check in (reductions.check_variance, reductions.check_compression):
        with grade.allowing_slips():
            check(actual, expected, OWN)
