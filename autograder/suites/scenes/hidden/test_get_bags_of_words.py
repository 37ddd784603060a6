import numpy as np
from grids import unit
from hidden import targets
from marked import WORDS, mark, represent

from mlgrade import about, as_array, needs, require, time_limit, weight

BAGS = "get_bags_of_words.get_bags_of_words"


@weight(2)
@about(BAGS)
@needs("test_bag_counts")
def test_bag_distance(student):
    """With 200 SIFT words, nearest means by Euclidean distance."""
    rng = np.random.default_rng(5)
    words = (rng.random((200, 128)) * rng.uniform(60, 120, (200, 1))).round()
    points = rng.uniform(0, 100, (300, 128)).round()
    gaps = points[:, None] - words
    distances = np.linalg.norm(gaps, axis=2)
    nearest, (first, second) = distances.argmin(axis=1), np.sort(distances, axis=1).T[:2]
    rivals = [np.abs(gaps).sum(axis=2).argmin(axis=1), (points @ unit(words).T).argmax(axis=1)]
    telling = np.flatnonzero((nearest != rivals).all(axis=0) & (second - first > 1))[: WORDS["SIFT"]]
    # The first and the last word must occur, since code that goes wrong without them has a test of its own.
    ends = nearest[telling[[0, -1]]]
    order = np.insert(np.delete(range(200), ends), [0, 198], ends)
    words, nearest = words[order], np.argsort(order)[nearest]

    marked = mark([(211, 307), (290, 205)], "SIFT", seed=5)
    known = {"vocabularies": {"SIFT": np.float32(words)}, "meanings": {"SIFT": np.float32(points[telling])}}
    rows = as_array(represent(student, "get_bags_of_words", marked, "SIFT", **known), (2, 200), "the bags")
    counts = marked.counts.sum(axis=(1, 2)) @ np.eye(200)[nearest[telling]]
    require(
        all(
            np.ptp(row) and np.corrcoef(row, wanted)[0, 1] > 1 - 1e-6 for row, wanted in zip(rows, counts, strict=True)
        ),
        "Descriptors are counted for words that are not their nearest.",
        hint="Use the Euclidean distance, as pdist does, on the descriptors and words as they are.",
    )


@weight(8)
@about(BAGS)
@needs("test_bag_shape")
@time_limit(targets.SECONDS)
def test_bag_accuracy(pipeline, grade):
    """The best accuracy with bags of words reaches its target."""
    hint = "Try other values of C for each kernel, and another SIFT keypoint size."
    with targets.deferring(grade):
        targets.hold_to_target(grade, pipeline, "bag", 0.60, hint)
