import models

from mlgrade import about, assert_close, probes, require, weight

FEATURES, _ = models.blobs()


@weight(3.5)
@about("clustering.fit_gmm")
def test_fit_gmm(student, grade):
    """fit_gmm returns a GaussianMixture fitted to the features."""
    models.fit_gmm(student, grade, FEATURES, 7)
    if not models.fit_gmm(student, grade, FEATURES, 4)["converged_"]:
        grade.slip("fit_gmm stops before EM converges, even on easy data.", "Check max_iter.")


@weight(2.5)
@about("clustering.fit_gmm")
def test_diagonal(student):
    """The mixture's covariances are diagonal."""
    kind = student.run(probes.model_facts, student.clustering.fit_gmm(FEATURES, 4)).get("covariance_type")
    problem = "The covariances from fit_gmm are not diagonal."
    require(kind == "diag", problem, hint="Set covariance_type.", detail=f"They are {kind!r}.")


@weight(2)
@about("clustering.evaluate")
def test_evaluate_gmm(student, reference):
    """evaluate works for a mixture as it does for KMeans."""
    answers = models.right_answers(reference, models.SPLITS, 6)
    expected, scores = (models.evaluate(student, kind, models.SPLITS, 6, answers) for kind in ("KMeans", "GMM"))
    require(len(set(scores)) > 1, "All four scores from evaluate are the same.")
    assert_close(scores, expected, "the Scores for a mixture", hint="They differ from those for KMeans' same clusters.")
