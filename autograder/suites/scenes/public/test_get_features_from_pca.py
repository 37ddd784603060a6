import numpy as np
from components import check_components, check_projects, make_case, make_case_along_axes, project

from mlgrade import about, needs, require, weight

PCA = "get_features_from_pca.get_features_from_pca"
CASE = make_case("HoG", 60, seed=0)


@weight(4)
@about(PCA)
def test_pca_shape(student, grade):
    """PCA returns feat_num coordinates for each word."""
    for feat_num in (3, 2):
        points = project(student, grade, CASE, feat_num)
        require(np.ptp(points, axis=0).all(), "A component has the same value for all words.")


@weight(5)
@about(PCA)
@needs(test_pca_shape)
def test_pca_directions(student, grade):
    """PCA keeps the three directions of greatest variance."""
    with grade.allowing_slips(0.2):
        check_components(project(student, grade, CASE, 3), CASE)


@weight(3)
@about(PCA)
@needs(test_pca_shape)
def test_pca_projects(student, grade):
    """The words are projected onto directions of length 1, without rescaling."""
    with grade.allowing_slips(0.2):
        check_projects(project(student, grade, CASE, 3, projects=True), CASE)


@weight(3)
@about(PCA)
@needs(test_pca_projects)
def test_pca_centres(student, grade):
    """The projected words have a mean of zero."""
    points = project(student, grade, CASE, 3)
    require(
        np.abs(points.mean(axis=0)).max() < 1e-3 * points.std(),
        "The projection is not centred.",
        hint="Subtract the mean word before you project, and not only for the covariance.",
        detail=f"Its mean is {points.mean(axis=0).round(3).tolist()}.",
    )


@weight(2)
@about(PCA)
@needs(test_pca_directions)
def test_pca_order(student, grade):
    """The components are sorted, in whatever order the eigenvalues are found."""
    case = make_case_along_axes("HoG")
    check_components(project(student, grade, case, 3), case)
