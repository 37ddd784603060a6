import pytest
import reductions
from hidden import oracle

from mlgrade import about, needs, time_limit, weight

PCA = "reduce_with_pca"


@weight(2)
@about(f"clustering.{PCA}")
@needs("test_pca_test", "test_variance_kept", "test_compression")
@time_limit(60)
def test_pca_on_the_images(student, data, exact_pca):
    """reduce_with_pca takes the images to 40 dimensions."""
    reduction = reductions.reduce(student, PCA, data.train_features, data.test_features)
    oracle.check_reduction(reduction, exact_pca, 40, data.train_features.shape[1], PCA)


@weight(1)
@about("clustering.fit_kmeans")
@needs("test_pca_train", "test_fit_kmeans")
@pytest.mark.parametrize("count", [10, 20])
def test_kmeans_after_pca(student, grade, reduced, count):
    """KMeans on 40 dimensions gives the right scores for K = 10 and 20."""
    oracle.check_experiment(student, grade, "KMeans", count, reduced)


@weight(1)
@about("clustering.fit_gmm")
@needs("test_pca_train", "test_diagonal")
@pytest.mark.parametrize("count", [10, 20])
def test_gmm_after_pca(student, grade, reduced, count):
    """The mixture on 40 dimensions gives the right scores for K = 10 and 20."""
    oracle.check_experiment(student, grade, "GMM", count, reduced)
