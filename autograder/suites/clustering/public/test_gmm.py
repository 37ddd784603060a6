import models

from mlgrade import about, needs, require, weight

FEATURES, _ = models.blobs()


@weight(2)
@about("clustering.fit_gmm")
def test_fit_gmm(student):
    """fit_gmm returns a GaussianMixture fitted to the features."""
    models.fit_gmm(student, FEATURES, 7)
    _, facts = models.fit_gmm(student, FEATURES, 4)
    require(facts["converged_"], "fit_gmm stops before EM converges, even on easy data.", hint="Check max_iter.")


@weight(2)
@about("clustering.fit_gmm")
@needs(test_fit_gmm)
def test_diagonal(student):
    """The mixture's covariances are diagonal."""
    models.require_diagonal(models.fit_gmm(student, FEATURES, 4)[1])


@weight(2)
@about("clustering.evaluate")
@needs("test_evaluate")
def test_evaluate_gmm(student, reference):
    """evaluate works for a mixture too."""
    models.check_evaluate(student, reference, "GaussianMixture")
