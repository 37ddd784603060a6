import numpy as np
import pytest
from hidden import oracle

from mlgrade import about, as_array, assert_close, needs, require, time_limit, weight


def clusterings():
    """Random ones with ties and gaps, then the extremes: one cluster, one point in each, and two points."""
    random = np.random.default_rng(7)
    for points, count in ((40, 25), (300, 7), (200, 500)):
        yield random.integers(count, size=points), random.choice([0, 2, 3, 9], points), count
    labels = random.integers(10, size=30)
    yield np.zeros(30, int), labels, 1
    yield random.permutation(30), labels, 30
    yield np.array([1, 1]), np.array([5, 5]), 3


@weight(0.5)
@needs("test_empty_clusters", "test_purity")
def test_labels_and_purity_in_general(student):
    """label_clusters and purity handle ties, gaps and extremes."""
    for clusters, labels, count in clusterings():
        table = oracle.tally(clusters, labels, count)
        allowed, filled = oracle.majorities(table), table.any(axis=1)
        named = as_array(student.clustering.label_clusters(clusters, labels, count), (count,))
        chosen = named[:, None] == np.arange(10)
        require((named[~filled] == -1).all(), "label_clusters gives an empty cluster a label.")
        require((chosen & allowed).any(axis=1)[filled].all(), "label_clusters misses a most frequent label.")
        purity = student.clustering.purity(clusters, labels, named.astype(int))
        assert_close(purity, table[chosen].sum() / len(labels), "purity")


@weight(0.5)
@needs("test_rand_index")
def test_rand_index_in_general(student):
    """rand_index handles gaps and extremes."""
    for clusters, labels, _ in clusterings():
        assert_close(student.clustering.rand_index(clusters, labels), oracle.rand_index(clusters, labels), "rand_index")


@weight(0.5)
@about("clustering.fit_kmeans")
@needs("test_fit_kmeans")
@time_limit(90)
@pytest.mark.parametrize("count", [10, 20, 100, 500])
def test_kmeans_experiment(student, grade, data, count):
    """Experiment 1 gives the right scores for K = 10, 20, 100 and 500."""
    oracle.check_experiment(student, grade, "KMeans", count, data)
