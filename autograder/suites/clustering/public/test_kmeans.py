import models
import numpy as np

from mlgrade import about, as_array, assert_close, needs, require, time_limit, weight

CLUSTERS = np.array([2, 0, 1, 1, 0, 2, 3, 0, 1, 2, 1, 0, 3, 1])
LABELS = np.array([0, 4, 0, 2, 1, 4, 2, 1, 2, 4, 2, 1, 2, 4])


@weight(1)
def test_label_clusters(student, reference, grade):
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
    with grade.allowing_slips():
        assert_close(named, expected, what, mistakes=mistakes)


@weight(0.5)
def test_empty_clusters(student):
    """label_clusters gives NO_LABEL to a cluster with no points."""
    named = as_array(student.clustering.label_clusters(2 * CLUSTERS, LABELS, 8), (None,))
    hint = "The last clusters may be empty, so use num_clusters."
    require(len(named) == 8, f"label_clusters returns {len(named)} labels for 8 clusters.", hint=hint)
    assert_close(named[1::2], [-1] * 4, "the label of an empty cluster", hint="It must be NO_LABEL.")


@weight(1)
@about("clustering.purity")
def test_purity(student, reference, grade):
    """purity is the fraction of points that have their cluster's label."""
    with grade.allowing_slips():
        for named in ([1, 0, 4, -1], [1, 2, 4, 2]):
            models.check_purity(student, reference, CLUSTERS, LABELS, np.array(named))


@weight(1.5)
@about("clustering.rand_index")
def test_rand_index(student, reference, grade):
    """rand_index is the fraction of pairs on which clusters and labels agree."""
    with grade.allowing_slips():
        models.check_rand_index(student, reference, CLUSTERS, LABELS)


@weight(0.5)
@about("clustering.rand_index")
@needs(test_rand_index)
@time_limit(3)
def test_rand_index_is_fast(student, reference, grade):
    """rand_index handles 10,000 points."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=10_000)
    with grade.allowing_slips():
        models.check_rand_index(student, reference, 2 * labels + random.integers(5, size=10_000), labels)


@weight(1.5)
@about("clustering.evaluate")
def test_evaluate(student, reference, grade):
    """evaluate scores both splits, with cluster labels from the training split."""
    models.check_evaluate(student, reference, grade, models.SPLITS, 6)


@weight(1)
@about("clustering.fit_kmeans")
def test_fit_kmeans(student, grade):
    """fit_kmeans returns a KMeans fitted to the features."""
    for count in (4, 15):
        models.fit_kmeans(student, grade, models.blobs()[0], count)
