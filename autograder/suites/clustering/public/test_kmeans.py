import models
import numpy as np

from mlgrade import about, as_array, assert_close, needs, require, time_limit, weight

CLUSTERS = np.array([2, 0, 1, 1, 0, 2, 3, 0, 1, 2, 1, 0, 3, 1])
LABELS = np.array([0, 4, 0, 2, 1, 4, 2, 1, 2, 4, 2, 1, 2, 4])


@weight(1)
def test_label_clusters(student, reference):
    """label_clusters gives each cluster its most frequent label."""
    what = "the result of label_clusters"
    expected = reference.clustering.label_clusters(CLUSTERS, LABELS, 4)
    named = student.clustering.label_clusters(CLUSTERS, LABELS, 4)
    require(np.shape(named) != LABELS.shape, "label_clusters must return one label per cluster, not per point.")
    members = [LABELS[cluster == CLUSTERS] for cluster in range(4)]
    mistakes = {
        "This is each cluster's largest label, not its most frequent.": [max(group) for group in members],
        "This is the label of each cluster's first point.": [group[0] for group in members],
        "This is how often the label occurs, not the label.": [
            np.sum(group == label) for group, label in zip(members, expected, strict=True)
        ],
        "This is a position among the cluster's own labels, not the label.": [
            sorted(set(group)).index(label) for group, label in zip(members, expected, strict=True)
        ],
    }
    assert_close(named, expected, what, mistakes=mistakes)


@weight(0.5)
@needs(test_label_clusters)
def test_empty_clusters(student):
    """label_clusters gives NO_LABEL to a cluster with no points."""
    named = as_array(student.clustering.label_clusters(2 * CLUSTERS, LABELS, 8), (None,))
    hint = "The last clusters may be empty, so use num_clusters."
    require(len(named) == 8, f"label_clusters returns {len(named)} labels for 8 clusters.", hint=hint)
    assert_close(named[1::2], [-1] * 4, "the label of an empty cluster", hint="It must be NO_LABEL.")


@weight(1)
def test_purity(student, reference):
    """purity is the fraction of points that have their cluster's label."""
    majority = reference.clustering.label_clusters(CLUSTERS, LABELS, 4)
    best = reference.clustering.purity(CLUSTERS, LABELS, majority)
    for named in (majority, np.array([1, 0, 4, -1])):
        expected = reference.clustering.purity(CLUSTERS, LABELS, named)
        sizes = np.bincount(CLUSTERS)
        hits = np.array([np.sum(LABELS[cluster == CLUSTERS] == named[cluster]) for cluster in range(4)])
        mistakes = {
            "This is a count; divide it by the number of points.": expected * len(LABELS),
            "This is the fraction that is labelled wrongly.": 1 - expected,
            "This finds the majorities again; use the cluster_labels that you are given.": best,
            "This weighs all clusters alike, whatever their size.": np.mean(hits / sizes),
            "Points in a cluster with NO_LABEL count too, as wrong.": hits.sum() / sizes[named >= 0].sum(),
        }
        assert_close(student.clustering.purity(CLUSTERS, LABELS, named), expected, "purity", mistakes=mistakes)


@weight(1.5)
def test_rand_index(student, reference):
    """rand_index is the fraction of pairs on which clusters and labels agree."""
    expected, points = reference.clustering.rand_index(CLUSTERS, LABELS), len(LABELS)
    # With no label shared, the only agreements are the pairs in different clusters; and so on.
    apart = sum(reference.clustering.rand_index(split, np.arange(points)) for split in (CLUSTERS, LABELS))
    mistakes = {
        "A point is being paired with itself.": (expected * (points - 1) + 1) / points,
        "This is the fraction of pairs on which they disagree.": 1 - expected,
        "Pairs that share neither cluster nor label count too.": (expected + 1 - apart) / 2,
        "Pairs that share both cluster and label count too.": (expected - 1 + apart) / 2,
        "Each pair is counted twice.": 2 * expected,
        "This divides by twice the number of pairs.": expected / 2,
    }
    assert_close(student.clustering.rand_index(CLUSTERS, LABELS), expected, "rand_index", mistakes=mistakes)


@weight(0.5)
@needs(test_rand_index)
@time_limit(3)
def test_rand_index_is_fast(student, reference):
    """rand_index handles 10,000 points."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=10_000)
    clusters = 2 * labels + random.integers(5, size=10_000)
    actual, expected = (code.clustering.rand_index(clusters, labels) for code in (student, reference))
    assert_close(actual, expected, "rand_index", rtol=1e-6, hint="Count every pair exactly; do not sample.")


@weight(1.5)
@about("clustering.evaluate")
@needs(test_empty_clusters, test_purity, test_rand_index)
def test_evaluate(student, reference):
    """evaluate scores both splits, with cluster labels from the training split."""
    models.check_evaluate(student, reference, "KMeans")


@weight(1)
@about("clustering.fit_kmeans")
def test_fit_kmeans(student):
    """fit_kmeans returns a KMeans fitted to the features."""
    for count in (4, 15):
        models.fit_kmeans(student, models.blobs()[0], count)
