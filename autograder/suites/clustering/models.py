"""Checks on fitted models. They test what any correct fit satisfies, so no seed can fail them."""

import numpy as np

from mlgrade import as_array, assert_close, probes, require

SCORES = ["train_purity", "train_rand", "test_purity", "test_rand"]
AS_THEY_ARE = "Fit it to all the features, without scaling them."


def blobs(classes=4, width=5):
    """Well separated groups of unequal size, away from the origin: features and labels."""
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(classes), 20 + 3 * np.arange(classes)))
    centres = 5 + 8 * random.normal(size=(classes, width))
    return centres[labels] + random.normal(size=(len(labels), width)), labels


def _facts(student, model, function, kind, attribute, shape):
    require(model is not None, f"{function} returns None.", hint="Is a `return` missing?")
    facts = student.run(probes.model_facts, model)
    require(kind in facts["classes"], f"{function} does not return a {kind}.", detail=f"Got {facts['classes'][0]}.")
    require(attribute in facts, f"{function} returns a model that is not fitted.", hint="Call its `fit`.")
    count, width = as_array(facts[attribute], (None, None), "the array of centres").shape
    require(count == shape[0], f"{function} ignores num_clusters.", detail=f"Asked for {shape[0]}, got {count}.")
    require(width == shape[1], f"{function} fits other features than it is given.", hint=AS_THEY_ARE)
    return facts


def fit_kmeans(student, features, count):
    """The student's KMeans, once each centre is seen to be the mean of its points."""
    model = student.clustering.fit_kmeans(features, count)
    facts = _facts(student, model, "fit_kmeans", "KMeans", "cluster_centers_", (count, features.shape[1]))
    clusters = as_array(model.predict(features), (len(features),), "the prediction", kinds="iu")
    drift = sum(
        size * np.sum((features[clusters == cluster].mean(axis=0) - facts["cluster_centers_"][cluster]) ** 2)
        for cluster, size in zip(*np.unique(clusters, return_counts=True), strict=True)
    )
    # Ten times what KMeans' own stopping rule allows.
    require(
        drift < 1e-3 * len(features) * features.var(axis=0).sum(),
        "The centres from fit_kmeans are not the means of their clusters.",
        hint=f"{AS_THEY_ARE} Let it run until it converges.",
    )
    return model, facts


def fit_gmm(student, features, count):
    """The student's mixture, once it is seen to have the mean of the features, as after any step of EM."""
    model = student.clustering.fit_gmm(features, count)
    facts = _facts(student, model, "fit_gmm", "GaussianMixture", "means_", (count, features.shape[1]))
    require(
        np.allclose(facts["weights_"] @ facts["means_"], features.mean(axis=0), atol=1e-3 * features.std()),
        "The mixture from fit_gmm does not have the mean of the features.",
        hint=AS_THEY_ARE,
    )
    return model, facts


def require_diagonal(facts):
    require(
        facts["covariance_type"] == "diag",
        "The covariances from fit_gmm are not diagonal.",
        hint="Set covariance_type.",
        detail=f"They are {facts['covariance_type']!r}.",
    )


def check_evaluate(student, reference, kind):
    """Clusters 1 and 5 have test points only, and cluster 2 has another majority in the test split."""
    train, train_labels = np.array([[0, 0, 0, 2, 2, 2, 2, 3, 3, 4, 4], [1, 1, 0, 0, 0, 0, 2, 2, 2, 1, 1]])
    test, test_labels = np.array([[0, 0, 1, 2, 2, 2, 3, 4, 5, 5, 0, 4, 3], [1, 1, 0, 2, 2, 0, 2, 0, 1, 1, 2, 1, 2]])
    splits, ours = (train, train_labels, test, test_labels), reference.clustering
    expected = reference.run(probes.scores_on_a_line, kind, 6, splits)
    swapped = reference.run(probes.scores_on_a_line, kind, 6, (*splits[2:], *splits[:2]))
    named = ours.label_clusters(train, train_labels, 6)
    by_label = "This compares the labels given to the clusters; compare the cluster numbers."
    mistakes = {
        "train_rand": {by_label: ours.rand_index(named[train], train_labels)},
        "test_purity": {"The clusters were labelled again from the test labels; keep the training ones.": swapped[0]},
        "test_rand": {by_label: ours.rand_index(named[test], test_labels)},
    }
    scores = as_array(student.run(probes.scores_on_a_line, kind, 6, splits), (4,), "the Scores from evaluate")
    for name, score, wanted in zip(SCORES, scores, expected, strict=True):
        others = {f"This is the value of {other}.": value for other, value in zip(SCORES, expected, strict=True)}
        assert_close(score, wanted, f"{name} from evaluate", mistakes=mistakes.get(name, {}) | others)
