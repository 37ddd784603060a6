import numpy as np
from marked import Marked, about_absent_words, check_any_count, mark
from pyramids import SQUARE, USE_FLOATS, Pyramid, check_weights, is_z_scored

from mlgrade import about, needs, require, weight

PYRAMID = "get_spatial_pyramid_feats.get_spatial_pyramid_feats"


@weight(1)
@about(PYRAMID)
def test_pyramid_shape(student, grade):
    """With max_level=2, each image gets one row of 21 histograms."""
    pyramid = Pyramid(student, SQUARE)
    with grade.allowing_slips():
        pyramid.check_size()
    hint = USE_FLOATS if pyramid.is_integer else ""
    require(np.ptp(pyramid.cells, axis=0).any(), "Different images get the same pyramid.", hint=hint)


@weight(1)
@about(PYRAMID)
@needs(test_pyramid_shape)
def test_pyramid_any_count(student):
    """The numbers of rows and bins follow the images and the vocabulary."""
    check_any_count(student, "get_spatial_pyramid_feats", 2)


@weight(3)
@about(PYRAMID)
@needs(test_pyramid_shape)
def test_pyramid_cells(student, grade):
    """Each histogram counts the words of its own cell."""
    pyramid = Pyramid(student, SQUARE)
    with grade.allowing_slips(keeps=0.1):
        pyramid.check_cells()
    with grade.allowing_slips():
        pyramid.check_level_order()


@weight(2)
@about(PYRAMID)
@needs(test_pyramid_cells)
def test_pyramid_weights(student):
    """With max_level=2, the levels weigh 1/4, 1/4 and 1/2."""
    check_weights(Pyramid(student, SQUARE), [0.25, 0.25, 0.5])


@weight(2)
@about(PYRAMID)
@needs(test_pyramid_shape)
def test_pyramid_scale(student):
    """A row is normalised, or else grows in proportion to its counts."""
    sparse, busy = (mark([(192, 192)], "HoG", marks=(count, count)) for count in (2, 8))
    both = Marked(sparse.pictures + busy.pictures, np.concatenate([sparse.counts, busy.counts]))
    cells = Pyramid(student, both).returned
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
    usual = Pyramid(student, SQUARE)
    for marked in (mark([(203, 331)], "SIFT", seed=1), mark([(314, 201), (220, 293)], "SIFT", seed=2)):
        Pyramid(student, marked, feature="SIFT").check_as_good_as(usual, hint)


@weight(1)
@about(PYRAMID)
@needs(test_pyramid_cells)
def test_pyramid_absent_words(student):
    """A histogram has a bin for each word, also where its cell lacks the first or the last one."""
    marked = mark([(192, 192), (256, 256)], "HoG", words=[[0, 1, 2, 4], [2, 4, 5, 6]])
    usual = Pyramid(student, SQUARE)
    with about_absent_words():
        Pyramid(student, marked).check_as_good_as(usual)
