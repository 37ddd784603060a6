"""Checks on fitted models and their scores. They test what any correct fit satisfies, so no seed can fail them."""

import numpy as np

from mlgrade import as_array, assert_close, probes, require

SCORES = ["train_purity", "train_rand", "test_purity", "test_rand"]
# Clusters and labels of the training and the test split. Clusters 1 and 5 have test points only, and cluster 2
# has another majority in the test split.
SPLITS = (
    *np.array([[0, 0, 0, 2, 2, 2, 2, 3, 3, 4, 4], [1, 1, 0, 0, 0, 0, 2, 2, 2, 1, 1]]),
    *np.array([[0, 0, 1, 2, 2, 2, 3, 4, 5, 5, 0, 4, 3], [1, 1, 0, 2, 2, 0, 2, 0, 1, 1, 2, 1, 2]]),
)
AS_THEY_ARE = "Fit it to all the features, without scaling them."


def blobs(classes=4, width=5):
    """Well separated groups of unequal size, away from the origin: features and labels."""
    random = np.random.default_rng(0)
    labels = random.permutation(np.repeat(np.arange(classes), 20 + 3 * np.arange(classes)))
    centres = 5 + 8 * random.normal(size=(classes, width))
    return centres[labels] + random.normal(size=(len(labels), width)), labels


def _facts(student, grade, model, function, kind, attribute, shape):
    require(model is not None, f"{function} returns None.", hint="Is a `return` missing?")
    facts = student.run(probes.model_facts, model)
    require(kind in facts["classes"], f"{function} does not return a {kind}.", detail=f"Got {facts['classes'][0]}.")
    require(attribute in facts, f"{function} returns a model that is not fitted.", hint="Call its `fit`.")
    count, width = as_array(facts[attribute], (None, None), "the array of centres").shape
    if count != shape[0]:
        grade.slip(f"{function} ignores num_clusters.", detail=f"Asked for {shape[0]}, got {count}.", keeps=0.25)
    require(width == shape[1], f"{function} fits other features than it is given.", hint=AS_THEY_ARE)
    return facts


def fit_kmeans(student, grade, features, count):
    """The student's KMeans, once each centre is seen to be the mean of its points."""
    model = student.clustering.fit_kmeans(features, count)
    facts = _facts(student, grade, model, "fit_kmeans", "KMeans", "cluster_centers_", (count, features.shape[1]))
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


def fit_gmm(student, grade, features, count):
    """The student's mixture, once it is seen to have the mean of the features, as after any step of EM."""
    model = student.clustering.fit_gmm(features, count)
    facts = _facts(student, grade, model, "fit_gmm", "GaussianMixture", "means_", (count, features.shape[1]))
    require(
        np.allclose(facts["weights_"] @ facts["means_"], features.mean(axis=0), atol=1e-3 * features.std()),
        "The mixture from fit_gmm does not have the mean of the features.",
        hint=AS_THEY_ARE,
    )
    return facts


def check_purity(student, reference, clusters, labels, named):
    ours = reference.clustering
    expected, sizes = ours.purity(clusters, labels, named), np.bincount(clusters, minlength=len(named))
    hits = np.bincount(clusters, named[clusters] == labels, len(named))
    mistakes = {
        "This is a count; divide it by the number of points.": expected * len(labels),
        "This is the fraction that is labelled wrongly.": 1 - expected,
        "This finds the majorities again; use the cluster_labels that you are given.": ours.purity(
            clusters, labels, ours.label_clusters(clusters, labels, len(named))
        ),
        "This weighs all clusters alike, whatever their size.": np.mean(hits[sizes > 0] / sizes[sizes > 0]),
        "Points in a cluster with NO_LABEL count too, as wrong.": hits.sum() / sizes[named >= 0].sum(),
    }
    assert_close(student.clustering.purity(clusters, labels, named), expected, "purity", mistakes=mistakes)


def check_rand_index(student, reference, clusters, labels):
    expected, points = reference.clustering.rand_index(clusters, labels), len(labels)
    # With no label shared, the only agreements are the pairs in different clusters; and so on.
    apart = sum(reference.clustering.rand_index(split, np.arange(points)) for split in (clusters, labels))
    mistakes = {
        "A point is being paired with itself.": (expected * (points - 1) + 1) / points,
        "This is the fraction of pairs on which they disagree.": 1 - expected,
        "Pairs that share neither cluster nor label count too.": (expected + 1 - apart) / 2,
        "Pairs that share both cluster and label count too. Is a term missing?": (expected - 1 + apart) / 2,
        "Each pair is counted twice.": 2 * expected,
        "This divides by twice the number of pairs.": expected / 2,
    }
    actual, hint = student.clustering.rand_index(clusters, labels), "Count every pair exactly once; do not sample."
    assert_close(actual, expected, "rand_index", rtol=1e-6, atol=1e-7, mistakes=mistakes, hint=hint)


def right_answers(reference, splits, count):
    """For each helper, the arguments that evaluate should give it and the result."""
    ours, pairs = reference.clustering, (splits[:2], splits[2:])
    named = ours.label_clusters(*splits[:2], count)
    return {
        "label_clusters": [((*splits[:2], count), named)],
        "purity": [((*pair, named), ours.purity(*pair, named)) for pair in pairs],
        "rand_index": [(pair[::order], ours.rand_index(*pair)) for pair in pairs for order in (1, -1)],
    }


def evaluate(code, kind, splits, count, answers):
    return as_array(code.run(probes.scores_on_a_line, kind, count, splits, answers), (4,), "the Scores from evaluate")


def check_evaluate(student, reference, grade, splits, count):
    expected = evaluate(reference, "KMeans", splits, count, {})
    swapped = evaluate(reference, "KMeans", (*splits[2:], *splits[:2]), count, {})
    answers = right_answers(reference, splits, count)
    named, rand_index = answers["label_clusters"][0][1], reference.clustering.rand_index
    by_label = "This compares the labels given to the clusters; compare the cluster numbers."
    mistakes = {
        "train_rand": {by_label: rand_index(named[splits[0]], splits[1])},
        "test_purity": {"The clusters were labelled again from the test labels; keep the training ones.": swapped[0]},
        "test_rand": {by_label: rand_index(named[splits[2]], splits[3])},
    }
    scores = evaluate(student, "KMeans", splits, count, answers)
    for name, score, wanted in zip(SCORES, scores, expected, strict=True):
        others = {f"This is the value of {other}.": value for other, value in zip(SCORES, expected, strict=True)}
        with grade.allowing_slips(0.6):
            assert_close(score, wanted, f"{name} from evaluate", mistakes=mistakes.get(name, {}) | others)
