import models
import numpy as np
import pytest

from mlgrade import about, as_array, needs, require, time_limit, weight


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
@needs("test_label_clusters", "test_empty_clusters")
def test_labels_in_general(student):
    """label_clusters handles ties, gaps and extremes."""
    for clusters, labels, count in clusterings():
        table = np.zeros((count, 10), int)
        np.add.at(table, (clusters, labels), 1)
        named, filled = as_array(student.clustering.label_clusters(clusters, labels, count), (count,)), table.any(1)
        is_majority = (named[:, None] == np.arange(10)) & (table == table.max(axis=1, keepdims=True))
        require((named[~filled] == -1).all(), "label_clusters gives an empty cluster a label.")
        require(is_majority.any(axis=1)[filled].all(), "label_clusters misses a most frequent label.")


@weight(0.5)
@about("clustering.purity")
@needs("test_purity")
def test_purity_in_general(student, reference, grade):
    """purity handles gaps and extremes."""
    with grade.allowing_slips():
        for clusters, labels, count in clusterings():
            named = np.resize([labels[0], 2, -1, 9], count)
            models.check_purity(student, reference, clusters, labels, named)


@weight(0.5)
@about("clustering.rand_index")
@needs("test_rand_index")
def test_rand_index_in_general(student, reference, grade):
    """rand_index handles gaps and extremes."""
    with grade.allowing_slips():
        for clusters, labels, _ in clusterings():
            models.check_rand_index(student, reference, clusters, labels)


@weight(0.5)
@about("clustering.evaluate")
@needs("test_evaluate")
def test_evaluate_in_general(student, reference, grade):
    """evaluate is right for other clusters and splits."""
    random = np.random.default_rng(8)
    train, test = np.repeat(np.arange(9), 7), random.integers(12, size=40)
    majority = np.where(np.arange(63) % 7 < 4, train % 4, random.integers(4, size=63))  # so that nothing is tied
    models.check_evaluate(student, reference, grade, (train, majority, test, random.integers(4, size=40)), 12)


@weight(0.25)
@about("clustering.fit_kmeans")
@needs("test_fit_kmeans")
@time_limit(90)
@pytest.mark.parametrize("count", [10, 20, 100, 500])
def test_kmeans_experiment(student, grade, data, count):
    """fit_kmeans fits the images with K = 10, 20, 100 and 500."""
    models.fit_kmeans(student, grade, data.train_features, count)
