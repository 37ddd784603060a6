import numpy as np
from marked import Marked, check_any_count, mark
from pyramids import check_cells, check_weights, is_z_scored, pyramid, pyramid_as_returned, require_every_level

from mlgrade import Failure, about, needs, require, weight

PYRAMID = "get_spatial_pyramid_feats.get_spatial_pyramid_feats"
SQUARE = mark([(192, 192), (256, 256), (224, 224)], "HoG")


@weight(1)
@about(PYRAMID)
def test_pyramid_shape(student, grade):
    """With max_level=2, each image gets one row of 21 histograms."""
    with grade.allowing_slips():
        require_every_level(student, SQUARE, 2, "HoG")
    require(np.ptp(pyramid(student, SQUARE, 2, "HoG"), axis=0).any(), "Different images get the same pyramid.")


@weight(1)
@about(PYRAMID)
@needs(test_pyramid_shape)
def test_pyramid_any_count(student):
    """The number of rows follows the number of images."""
    check_any_count(student, "get_spatial_pyramid_feats", 2)


@weight(2)
@about(PYRAMID)
@needs(test_pyramid_shape)
def test_pyramid_cells(student):
    """Each histogram counts the words of its own cell."""
    check_cells(pyramid(student, SQUARE, 2, "HoG"), SQUARE, 2)


@weight(2.5)
@about(PYRAMID)
@needs(test_pyramid_cells)
def test_pyramid_weights(student):
    """With max_level=2, the levels weigh 1/4, 1/4 and 1/2."""
    require_every_level(student, SQUARE, 2, "HoG")
    check_weights(pyramid(student, SQUARE, 2, "HoG"), SQUARE, [0.25, 0.25, 0.5])


@weight(2)
@about(PYRAMID)
@needs(test_pyramid_shape)
def test_pyramid_scale(student):
    """A row is normalised, or else grows in proportion to its counts."""
    sparse, busy = (mark([(192, 192)], "HoG", marks=(count, count)) for count in (2, 8))
    both = Marked(sparse.pictures + busy.pictures, np.concatenate([sparse.counts, busy.counts]))
    cells = pyramid_as_returned(student, both, 2, "HoG")
    few, many = np.abs(cells).sum(axis=(1, 2))
    hint = "To normalise a row, divide it by its norm."
    require(not is_z_scored(cells), "The histograms are z-scored, or have their mean taken off.", hint=hint)
    require(many < 4.2 * few, "With 4 times as many descriptors, a row grows more than 4 times.", hint=hint)


@weight(1.5)
@about(PYRAMID)
@needs(test_pyramid_cells)
def test_pyramid_uneven_sizes(student):
    """The cells are right when an image is not square and its sides do not divide evenly."""
    hint = "Square images are right. Cut the height and the width each by its own size; img.shape has the height first."
    for marked in (mark([(203, 331)], "SIFT", seed=1), mark([(314, 201), (220, 293)], "SIFT", seed=2)):
        check_cells(pyramid(student, marked, 2, "SIFT"), marked, 2, hint)


@weight(1)
@about(PYRAMID)
@needs(test_pyramid_cells)
def test_pyramid_absent_words(student):
    """A histogram has a bin for each word, also where its cell lacks the first or the last one."""
    marked = mark([(192, 192), (256, 256)], "HoG", words=[[0, 1, 2, 4], [2, 4, 5, 6]])
    try:
        check_cells(pyramid(student, marked, 2, "HoG"), marked, 2)
    except Failure as failure:
        failure.hint = "The number of bins and their edges must come from the vocabulary, not from the words in a cell."
        raise
