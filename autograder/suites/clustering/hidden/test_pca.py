import reductions
from hidden import oracle

from mlgrade import about, needs, time_limit, weight

PCA = "reduce_with_pca"


@weight(1)
@about(f"clustering.{PCA}")
@needs("test_pca_train", "test_pca_test", "test_variance_kept", "test_compression")
@time_limit(60)
def test_pca_on_the_images(student, data, exact_pca):
    """reduce_with_pca takes the images to 40 dimensions."""
    reduction = reductions.reduce(student, PCA, data.train_features, data.test_features)
    oracle.check_reduction(reduction, exact_pca, 40, data.train_features.shape[1], PCA)
