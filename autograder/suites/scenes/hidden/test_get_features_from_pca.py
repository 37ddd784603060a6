import pytest
from components import check_components, make_case, project

from mlgrade import about, needs, weight


@weight(1.5)
@about("get_features_from_pca.get_features_from_pca")
@needs("test_pca_directions")
@pytest.mark.parametrize(("feature", "feat_num"), [("SIFT", 3), ("HoG", 2)])
def test_pca_of_full_vocabulary(student, grade, feature, feat_num):
    """PCA is right for a vocabulary of 200 words."""
    case = make_case(feature, 200, seed=7)
    with grade.allowing_slips(0.2):
        check_components(project(student, grade, case, feat_num), case)
