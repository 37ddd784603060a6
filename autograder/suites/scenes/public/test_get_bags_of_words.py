import numpy as np
from grids import unit
from marked import WORDS, about_absent_words, check_any_count, mark, represent

from mlgrade import about, as_array, needs, require, weight

BAGS = "get_bags_of_words.get_bags_of_words"
MARKED = mark([(200, 200), (163, 251), (240, 170), (180, 190)], "HoG", words=[7, 7, [0, 1, 2, 6], [0, 3, 5, 6]])
COUNTS = MARKED.counts.sum(axis=(1, 2))


def bags(student, marked=MARKED):
    rows = as_array(represent(student, "get_bags_of_words", marked, "HoG"), what="the bags")
    shape = (len(marked.pictures), WORDS["HoG"])
    if rows.ndim == 2 and rows.shape[::-1] != shape:
        hint = "Return one row for each of the paths, however many there are, and one bin for each saved word."
        detail = f"Got {rows.shape}, expected {shape}."
        require(rows.shape == shape, "The bags have the wrong shape.", hint=hint, detail=detail)
    return as_array(rows, shape, "the bags").astype(float)


def standardised(rows):
    return unit(rows - rows.mean(axis=1, keepdims=True))


@weight(1)
@about(BAGS)
def test_bag_shape(student):
    """There is one row for each image and one bin for each word."""
    require(np.ptp(bags(student), axis=0).any(), "Different images get the same histogram.")


@weight(2)
@about(BAGS)
@needs(test_bag_shape)
def test_bag_any_count(student):
    """The numbers of rows and bins follow the images and the vocabulary."""
    check_any_count(student, "get_bags_of_words")


@weight(2.5)
@about(BAGS)
@needs(test_bag_shape)
def test_bag_counts(student):
    """Each bin counts the descriptors that are nearest to its word."""
    rows = bags(student)
    merged = np.column_stack([COUNTS[:, :-2], COUNTS[:, -2:].sum(axis=1), np.zeros(len(COUNTS))])
    hint = "Count the nearest word of each row that feature_extraction gives."
    mistakes = {
        "The last two words share a bin: the bin edges are off by one.": merged,
        "Each word is counted in the bin before its own: the bin edges are off by one.": np.pad(
            COUNTS[:, 1:], ((0, 0), (0, 1))
        ),
        "Each word counts only once in an image. Indexing with += does not add up repeats.": np.sign(COUNTS),
        "Only the first image gets its histogram. Is the return inside the loop?": COUNTS * [[1], [0], [0], [0]],
        "The rows must be in the order of the paths.": COUNTS[::-1],
    }
    for advice, counts in {**mistakes, "": COUNTS}.items():
        hint = advice if np.allclose(standardised(rows), standardised(counts), atol=1e-4) else hint
    # Scale and offset are left to the test of the normalisation.
    worst = np.abs(standardised(rows) - standardised(COUNTS)).max(axis=1).argmax()
    detail = f"Got {rows[worst].round(3).tolist()} for the counts {COUNTS[worst].astype(int).tolist()}."
    require(not hint, "A histogram is not in proportion to the counts.", hint=hint, detail=detail)


@weight(1.5)
@about(BAGS)
@needs(test_bag_counts)
def test_bag_absent_words(student):
    """A histogram has a bin for each word, also where its image lacks the first or the last one."""
    marked = mark([(240, 170), (180, 190)], "HoG", words=[[0, 1, 2, 4], [2, 3, 5, 6]])
    with about_absent_words():
        rows, counts = standardised(bags(student, marked)), standardised(marked.counts.sum(axis=(1, 2)))
        require(np.allclose(rows, counts, atol=1e-4), "A histogram is not in proportion to the counts.")


@weight(3)
@about(BAGS)
@needs(test_bag_shape)
def test_bag_normalisation(student):
    """Each histogram is scaled to an L2 norm of 1."""
    rows = bags(student)
    rows = rows[rows.any(axis=1)]  # an empty row is a matter of the counts
    lengths, problem = np.linalg.norm(rows, axis=1), "The histograms are not scaled to a length of 1."
    signs = {
        "These are raw counts: the histograms are not normalised.": np.array_equal(rows, rows.round()),
        "The rows add up to 1, which is the L1 norm.": np.allclose(rows.sum(axis=1), 1),
        "The rows are z-scored, or have their mean taken off.": np.allclose(rows.mean(axis=1), 0, atol=1e-5),
        "The whole matrix was normalised, and not each row.": np.isclose(np.linalg.norm(rows), 1),
    }
    hint = " ".join([*(text for text, fits in signs.items() if fits), "Divide each row by its own Euclidean length."])
    is_right = np.allclose(lengths, 1, atol=1e-4) and rows.min() >= 0
    require(is_right, problem, hint=hint, detail=f"Their lengths are {lengths.round(3).tolist()}.")
    # Counts that are wrong in other ways have their own test; a constant that was added to all of them has none.
    if len(rows) == len(COUNTS) and np.allclose(standardised(rows), standardised(COUNTS), atol=1e-4):
        require(np.allclose(rows, unit(COUNTS), atol=1e-4), "A constant was added to the counts.")
