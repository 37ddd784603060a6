"""K-means clustering. Columns are samples."""

import matplotlib.pyplot as plt
import numpy as np

# `from kmeans import *` passes on all that util.py holds.
from util import *  # noqa: F403
from util import LoadData


def distmat(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Euclidean distances [N, M] between the columns of p [D, N] and of q [D, M]."""
    squared = np.sum(p**2, axis=0)[:, None] - 2 * p.T @ q + np.sum(q**2, axis=0)
    # Rounding can leave a tiny negative number where two columns are equal.
    distances: np.ndarray = np.sqrt(np.maximum(squared, 0.0))
    return distances


def KMeans(x: np.ndarray, K: int, iters: int) -> np.ndarray:
    """Cluster the columns of x [D, N], starting from K random ones; return the means [D, K]."""
    means = x[:, np.random.choice(x.shape[1], K, replace=False)].astype(float)
    for _ in range(iters):
        nearest = distmat(x, means).argmin(axis=1)
        # A mean that attracts no sample stays where it is.
        for k in np.unique(nearest):
            means[:, k] = x[:, nearest == k].mean(axis=1)
    return means


def ShowMeans(means: np.ndarray, number: int = 0) -> None:
    """Draw each column of means [2304, K] as an image, in figure `number`."""
    count = means.shape[1]
    figure = plt.figure(number, figsize=(1.6 * count, 2.2), clear=True, layout="constrained")
    for k in range(count):
        axes = figure.add_subplot(1, count, k + 1)
        axes.imshow(means[:, k].reshape(48, 48), cmap="gray", vmin=means.min(), vmax=means.max())
        axes.set_title(str(k + 1))
        axes.axis("off")


def main() -> None:
    """Cluster the training faces and show the means."""
    ShowMeans(KMeans(LoadData("../toronto_face.npz")[0], K=7, iters=50))
    plt.show()


if __name__ == "__main__":
    main()
