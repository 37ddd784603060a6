import math

import numpy as np
from hidden import targets
from marked import mark
from pyramids import SQUARE, Pyramid, check_weights

from mlgrade import Failure, about, needs, require, time_limit, weight

PYRAMID = "get_spatial_pyramid_feats.get_spatial_pyramid_feats"


@weight(1.5)
@about(PYRAMID)
@needs("test_pyramid_weights")
def test_pyramid_other_levels(student):
    """The cells and weights follow max_level."""
    marked = mark([(320, 320), (384, 384)], "HoG", tiles=8, seed=3)
    is_usually_right = Pyramid(student, SQUARE).found.all()
    for weights in ([0.5, 0.5], [0.125, 0.125, 0.25, 0.5], [1]):
        check_weights(pyramid := Pyramid(student, marked, len(weights) - 1), weights)
        if is_usually_right:
            pyramid.check_cells()


@weight(1)
@about(PYRAMID)
@needs("test_pyramid_cells")
def test_pyramid_invents_no_words(student):
    """A cell without descriptors is not counted as a word."""
    marked = mark([(256, 256)], "HoG", seed=4, empty_tile=(1, 2))
    if not Pyramid(student, SQUARE).found.all():
        return  # the test of the cells has charged that
    try:
        (pyramid := Pyramid(student, marked)).check_size()
    except Failure:
        return  # a dense grid leaves no cell of a real image empty, so right code need not cope with one
    hint = "Leave its histogram at zero; do not count it as word 0."
    require(np.sum(np.ptp(pyramid.cells[0], axis=1) == 0) >= 1, "An empty cell has a word in it.", hint=hint)


@weight(6)
@about(PYRAMID)
@needs("test_pyramid_shape")
@time_limit(targets.SECONDS)
def test_pyramid_accuracy(pipeline, grade):
    """The best accuracy with pyramids reaches its target, and is above the best with bags."""
    hint = "Try another normalisation of the pyramid, and other values of C for each kernel."
    with targets.deferring(grade):
        bags = targets.bag_accuracies(pipeline)
        with_pyramid, with_bag = (
            targets.hold_to_target(grade, pipeline, "pyramid", 0.65, hint, bags),
            max(bags.values()),
        )
        detail = f"They reach {with_pyramid:.1%} and {with_bag:.1%}."
        if with_pyramid <= with_bag:
            grade.slip("The best pyramid is no better than the best bag.", hint, detail)


@weight(0)
@time_limit(targets.SECONDS)
def test_running_time(pipeline, grade):
    """No combination takes longer than the limit, building the vocabulary included."""
    with targets.deferring(grade):
        if slow := targets.slow_combination(pipeline):
            seconds, _ = pipeline.seconds(slow)
            taken = "longer" if math.isinf(seconds) else f"at least {seconds / 60:.1f} minutes"
            limit = f"The limit on this machine and data is {pipeline.limit / 60:.1f} minutes of CPU time"
            grade.break_rule("running_time", f"{limit}, and main.py would take {taken} with {slow}.")
