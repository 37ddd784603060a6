import numpy as np
from components import check_components, make_case, make_case_along_axes, project

from mlgrade import about, needs, require, weight

PCA = "get_features_from_pca.get_features_from_pca"
CASE = make_case("HoG", 60, seed=0)


@weight(3)
@about(PCA)
def test_pca_shape(student):
    """PCA returns feat_num coordinates for each word."""
    for feat_num in (3, 2):
        points = project(student, CASE, feat_num)
        require(np.ptp(points, axis=0).all(), "A component has the same value for all words.")


@weight(4)
@about(PCA)
@needs(test_pca_shape)
def test_pca_centres(student):
    """The projected words have a mean of zero."""
    points = project(student, CASE, 3)
    require(
        np.abs(points.mean(axis=0)).max() < 1e-3 * points.std(),
        "The projection is not centred.",
        hint="Subtract the mean word before you project, and not only for the covariance.",
        detail=f"Its mean is {points.mean(axis=0).round(3).tolist()}.",
    )


@weight(6)
@about(PCA)
@needs(test_pca_shape)
def test_pca_directions(student):
    """PCA keeps the three directions of greatest variance."""
    check_components(project(student, CASE, 3), CASE)


@weight(3)
@about(PCA)
@needs(test_pca_directions)
def test_pca_order(student):
    """The components are sorted, in whatever order the eigenvalues are found."""
    case = make_case_along_axes("HoG")
    check_components(project(student, case, 3), case)
