import numpy as np
import reductions
from hidden import oracle

from mlgrade import about, needs, require, time_limit, weight

OWN = "reduce_with_own_pca"


@weight(0.5)
@about(f"clustering.{OWN}")
@needs("test_own_pca_train", "test_own_pca_test", "test_own_pca_dimensions", "test_own_pca_figures")
@time_limit(120)  # the eigenvectors of a 4096 x 4096 covariance matrix are slow, but right
def test_own_pca_on_the_images(student, data, exact_pca):
    """reduce_with_own_pca keeps 95% of the images' variance."""
    reduction = reductions.reduce(student, OWN, data.train_features, data.test_features)
    shares, kept = np.cumsum(exact_pca.variances) / exact_pca.variances.sum(), reduction.train.shape[1]
    # Single precision may land on either side of a share that is all but 95%.
    fewest, most = (np.sum(shares < limit) + 1 for limit in (0.95 - 1e-5, 0.95 + 1e-5))
    require(fewest <= kept <= most, f"{OWN} does not keep the fewest dimensions that hold 95% of the variance.")
    oracle.check_reduction(reduction, exact_pca, kept, data.train_features.shape[1], OWN)
