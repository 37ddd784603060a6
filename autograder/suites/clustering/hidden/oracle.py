"""The right answers for whichever clusters a student's model found, worked out in the judge."""

import models
import numpy as np

from mlgrade import Failure, as_array, assert_close, probes, require

FITS = {"KMeans": models.fit_kmeans, "GMM": models.fit_gmm}


def rand_index(clusters, labels):
    agree = (clusters[:, None] == clusters) == (labels[:, None] == labels)
    return agree[np.triu_indices(len(labels), 1)].mean()


def tally(clusters, labels, count):
    table = np.zeros((count, 10), int)
    np.add.at(table, (clusters, labels), 1)
    return table


def majorities(table):
    """For each cluster and label, whether that label may be the cluster's."""
    return (table == table.max(axis=1, keepdims=True)) & (table > 0)


def purity_range(table, allowed):
    """The lowest and highest purity over all ways to break the ties."""
    choices = [row[mask] for row, mask in zip(table, allowed, strict=True) if mask.any()]
    return [sum(map(pick, choices)) / table.sum() for pick in (min, max)]


def check_scores(student, model, count, splits):
    scores = iter(as_array(student.run(probes.scores_of, model, count, splits), (4,), "the Scores from evaluate"))
    allowed = None
    for split, features, labels in (("train", *splits[:2]), ("test", *splits[2:])):
        clusters = as_array(model.predict(features), labels.shape, "the prediction", kinds="iu")
        table = tally(clusters, labels, count)
        allowed = majorities(table) if allowed is None else allowed
        lowest, highest = purity_range(table, allowed)
        require(lowest - 1e-6 <= next(scores) <= highest + 1e-6, f"{split}_purity from evaluate is wrong.")
        assert_close(next(scores), rand_index(clusters, labels), f"{split}_rand from evaluate")


def check_experiment(student, grade, kind, count, splits):
    """One row of the report's table: half for the model, half for its scores."""
    model, facts = FITS[kind](student, splits[0], count)
    if kind == "GMM":
        models.require_diagonal(facts)
    try:
        check_scores(student, model, count, tuple(splits))
    except Failure as failure:
        if failure.outcome == "unfinished":
            raise
        grade.partial(
            0.5, f"The model is right, but its scores are not. {failure.problem}", "See the tests of evaluate."
        )


def check_reduction(reduction, exact, dimensions, width, function):
    """Loose enough for scikit-learn's randomised solver, which blurs components of nearly equal variance."""
    train = as_array(reduction.train, (len(exact.train), dimensions), f"train_features from {function}")
    test = as_array(reduction.test, (len(exact.test), dimensions), f"test_features from {function}")
    best = exact.variances[:dimensions]
    require(
        np.allclose(train.var(axis=0), best, rtol=0.15) and np.isclose(np.mean(train**2), best.mean(), rtol=0.01),
        f"{function} does not keep the directions of largest variance.",
    )
    rotation = exact.train.T @ train / (len(train) * exact.variances[:, None])
    require(
        np.linalg.norm(test - exact.test @ rotation) < 0.1 * np.linalg.norm(test),
        f"{function} does not transform the test split as it does the training split.",
    )
    share = best.sum() / exact.variances.sum()
    assert_close(reduction.variance_kept, share, f"variance_kept from {function}", atol=0.005)
    assert_close(reduction.compression, 100 - 100 * dimensions / width, f"compression from {function}", atol=0.05)
