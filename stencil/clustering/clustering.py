"""Image clustering with KMeans, Gaussian mixtures and PCA.

`python clustering.py` runs the experiments, prints the table for your report and saves the scatter plot.

Throughout, `features` is a float array (N, D) with one image per row, `labels` is an integer array (N,) of
classes, and `clusters` is an integer array (N,) of cluster numbers. Classes and clusters count from 0, and
some numbers may not occur. No function may change the arrays that it is given.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Model = Any  # a fitted scikit-learn model: model.predict(features) gives one integer per row

NO_LABEL = -1
SEED = 0


class Data(NamedTuple):
    train_features: Floats
    train_labels: Integers
    test_features: Floats
    test_labels: Integers


class Scores(NamedTuple):
    train_purity: float
    train_rand: float
    test_purity: float
    test_rand: float


class Reduction(NamedTuple):
    """The result of PCA from D dimensions down to d."""

    train_features: Floats  # (N, d): centred, then projected; largest variance first; not rescaled
    test_features: Floats  # (M, d): moved by the training mean and projected on the training components
    variance_kept: float  # the fraction, from 0 to 1, of the training variance that the d dimensions hold
    compression: float  # the percentage of each image's D numbers that is saved: 75.0 for D = 8 and d = 2


# Evaluation. Write these yourself: the scores and tables of sklearn.metrics.cluster are not allowed.


def label_clusters(clusters: Integers, labels: Integers, num_clusters: int) -> Integers:
    """Return an array (num_clusters,) that holds the most frequent label of each cluster.

    On a tie, any of the tied labels will do. A cluster with no points gets NO_LABEL.
    """
    # TODO: give each cluster its most frequent label
    raise NotImplementedError("TODO: give each cluster its most frequent label")


def purity(clusters: Integers, labels: Integers, cluster_labels: Integers) -> float:
    """Return the fraction of points, from 0 to 1, whose label is their cluster's entry in `cluster_labels`.

    A point in a cluster with NO_LABEL counts as wrong.
    """
    # TODO: compute the fraction of correctly labelled points
    raise NotImplementedError("TODO: compute the fraction of correctly labelled points")


def rand_index(clusters: Integers, labels: Integers) -> float:
    """Return the fraction of pairs of two different points on which `clusters` and `labels` agree.

    They agree on a pair that shares both its cluster and its label, or neither. There are at least two
    points. 10,000 points must take under 3 seconds and 1 GB, which rules out a Python loop over the pairs.
    """

    # TODO: compute the Rand index
    raise NotImplementedError("TODO: compute the Rand index")


def evaluate(model: Model, num_clusters: int, data: Data) -> Scores:
    """Score a KMeans or a mixture that is already fitted, on the training split and on the test split.

    `model.predict` finds the clusters of both splits. Clusters are labelled once, from the training split,
    and test purity uses those same labels. The Rand index compares true labels with cluster numbers, not
    with the labels given to the clusters.
    """
    # TODO: compute purity and Rand index on both splits
    raise NotImplementedError("TODO: compute purity and Rand index on both splits")


# Experiments 1 and 2. Pass random_state=SEED, so that your table is the same on every run.


def fit_kmeans(features: Floats, num_clusters: int) -> Model:
    """Return a `KMeans` with `num_clusters` clusters, fitted to the features as they are."""
    # TODO: fit scikit-learn's KMeans
    raise NotImplementedError("TODO: fit scikit-learn's KMeans")


def fit_gmm(features: Floats, num_clusters: int) -> Model:
    """Return a `GaussianMixture` of `num_clusters` diagonal Gaussians, fitted to the features as they are.

    scikit-learn calls diagonal covariances "diag".
    """
    # TODO: fit scikit-learn's GaussianMixture
    raise NotImplementedError("TODO: fit scikit-learn's GaussianMixture")


# Experiment 3. You may use scikit-learn's PCA.


def reduce_with_pca(train_features: Floats, test_features: Floats, dimensions: int = 40) -> Reduction:
    """Reduce both splits to `dimensions` dimensions, with a PCA fitted to the training split alone."""
    # TODO: fit PCA to the training features and transform both splits
    raise NotImplementedError("TODO: fit PCA to the training features and transform both splits")


def plot_components(features: Floats, labels: Integers) -> Figure:
    """Return a figure with one 3-D scatter plot of all the points, in a different colour for each label.

    x, y and z are a point's first, second and third principal components.
    """
    # TODO: draw the first three principal components
    raise NotImplementedError("TODO: draw the first three principal components")


# Extra credit.


def reduce_with_own_pca(train_features: Floats, test_features: Floats, variance: float = 0.95) -> Reduction:
    """Like `reduce_with_pca`, with the fewest dimensions that keep at least `variance` of the variance.

    A ready-made PCA is not allowed here; an SVD or eigenvalue routine is. With fewer images than
    dimensions, an SVD of the data is far quicker than the eigenvectors of its covariance matrix.
    """
    # TODO: (extra credit) write PCA yourself
    raise NotImplementedError("TODO: (extra credit) write PCA yourself")


def fit_svm(features: Floats, labels: Integers) -> Model:
    """Return a multi-class linear SVM from `sklearn.svm`, fitted to the features and labels."""
    # TODO: (extra credit) fit a linear SVM
    raise NotImplementedError("TODO: (extra credit) fit a linear SVM")


# The rest is given: it runs your functions and prints the table.


def load_data(path: Path) -> Data:
    """Read the features as float64: in lower precision a mixture's variances can come out negative."""
    with np.load(path) as file:
        return Data(file["X_train"].astype(float), file["y_train"], file["X_test"].astype(float), file["y_test"])


@contextmanager
def section(title: str) -> Iterator[None]:
    """Print a heading, and carry on with the next section if this one needs a function not yet written."""
    print(f"\n{title}")
    try:
        yield
    except NotImplementedError as todo:
        print(f"  Skipped. {todo}")


def print_scores(name: str, fit: Callable[[Floats, int], Model], data: Data, sizes: list[int]) -> None:
    for size in sizes:
        scores = evaluate(fit(data.train_features, size), size, data)
        print(f"  {name:<8}{size:>4}" + "".join(f"{score:>14.3f}" for score in scores), flush=True)


def print_reduced_scores(reduction: Reduction, data: Data) -> None:
    reduced = data._replace(train_features=reduction.train_features, test_features=reduction.test_features)
    print(
        f"  {reduced.train_features.shape[1]} dimensions keep {reduction.variance_kept:.1%} of the variance;"
        f" compression {reduction.compression:.1f}%"
    )
    print_scores("KMeans", fit_kmeans, reduced, [10, 20])
    print_scores("GMM", fit_gmm, reduced, [10, 20])


def print_svm_accuracy(reduction: Reduction, data: Data) -> None:
    svm = fit_svm(reduction.train_features, data.train_labels)
    train = np.mean(svm.predict(reduction.train_features) == data.train_labels)
    test = np.mean(svm.predict(reduction.test_features) == data.test_labels)
    print(f"  {'SVM':<12}{train:>14.3f}{'':>14}{test:>14.3f}")


def main() -> None:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description="Run the experiments and print the table for the report.")
    parser.add_argument("--data", type=Path, default=here / "data" / "features.npz", help="the features")
    parser.add_argument("--plot", type=Path, default=here / "components.png", help="where to save the plot")
    options = parser.parse_args()
    if not options.data.is_file():
        parser.error(f"{options.data} does not exist; give the path of features.npz with --data")
    data = load_data(options.data)

    columns = ["train purity", "train Rand", "test purity", "test Rand"]
    print(f"  {'model':<8}{'K':>4}" + "".join(f"{column:>14}" for column in columns))
    with section("Experiment 1: KMeans"):
        print_scores("KMeans", fit_kmeans, data, [10, 20, 100, 500])
    with section("Experiment 2: Gaussian mixtures"):
        print_scores("GMM", fit_gmm, data, [10, 20, 100, 500])
    with section("Experiment 3: PCA"):
        print_reduced_scores(reduce_with_pca(data.train_features, data.test_features), data)
    with section("Experiment 3: scatter plot"):
        plot_components(data.train_features, data.train_labels).savefig(options.plot, dpi=150)
        print(f"  Saved as {options.plot}")
    with section("Experiment 3.5 (extra credit): your own PCA"):
        print_reduced_scores(reduce_with_own_pca(data.train_features, data.test_features), data)
    with section("Experiment 4 (extra credit): a linear SVM on 40 dimensions, with accuracy in place of purity"):
        print_svm_accuracy(reduce_with_pca(data.train_features, data.test_features), data)


if __name__ == "__main__":
    main()
