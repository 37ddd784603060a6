from grids import check_coverage, extract, texture

from mlgrade import needs, weight


def check_uneven_sizes(student, feature):
    check_coverage(student, feature, 331, 123)
    for size in ((50, 67), (83, 51)):  # the finest cells of the smallest real images
        extract(student, texture(*size), feature)


@weight(1)
@needs("test_hog_coverage")
def test_hog_uneven_sizes(student):
    """HoG works on tall and on small images whose sides the step does not divide."""
    check_uneven_sizes(student, "HoG")


@weight(1)
@needs("test_sift_coverage")
def test_sift_uneven_sizes(student):
    """SIFT works on tall and on small images whose sides the step does not divide."""
    check_uneven_sizes(student, "SIFT")
