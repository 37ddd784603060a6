import numpy as np
from mixtures import COMPONENTS, CURVES, SECONDS, error_curves, overlapping_faces, run_q4, trained_mixtures

from mlgrade import about, assert_close, needs, time_limit, weight

# These faces differ in one pixel, and the mixtures are replaced with known ones. So any rule that
# q4 may follow comes down to a cut: faces that are brighter in that pixel are called happy.
MIDDLES = np.array([0.44, 0.53, 0.47, 0.56, 0.5])
GAP = 0.06
EVEN = {"train": (60, 60), "valid": (45, 45), "test": (32, 32)}
UNEVEN = {"train": (40, 81), "valid": (63, 26), "test": (35, 38)}


def plotted_errors(code, faces):
    pinned = {K: (middle - GAP / 2, middle + GAP / 2) for K, middle in zip(COMPONENTS, MIDDLES, strict=True)}
    return error_curves(run_q4(code, faces, pinned=pinned))


def errors_at(cuts, pair):
    """The shares of the split that are angry but above each cut, and happy but below it."""
    anger, happy = (images[:, :1] / 255 for images in pair)
    return np.array([(anger > cuts).sum(axis=0), (happy < cuts).sum(axis=0)]) / (len(anger) + len(happy))


def favouring(pair):
    """How far the cut moves when the classes of this split tip the balance."""
    return 0.01 / GAP * np.log(len(pair.anger) / len(pair.happy))


@weight(2)
@about("mogEM.q4")
@time_limit(SECONDS)
def test_one_mixture_per_class(student, grade):
    """For each K, q4 trains one mixture on each class's training faces."""
    faces = overlapping_faces(EVEN, pixels=3, seed=0)
    seen = run_q4(student, faces)
    trained_mixtures(seen, faces)
    if not all(mixture["least_variance"] > 0 for mixture in seen["mixtures"]):
        hint = "Pass minVary on to mogEM; it comes after randConst."
        grade.partial(0.5, "A mixture is trained with no floor under its variances.", hint)


@weight(2)
@about("mogEM.q4")
@needs(test_one_mixture_per_class)
@time_limit(SECONDS)
def test_error_rates(student, reference):
    """With classes of one size, each curve is the fraction of its split that gets the wrong class."""
    faces = overlapping_faces(EVEN, pixels=1, seed=1)
    expected, curves = plotted_errors(reference, faces), plotted_errors(student, faces)
    sizes = {split: sum(counts) for split, counts in EVEN.items()}
    for split, label in CURVES.items():
        right, by_class = expected[split], errors_at(MIDDLES, faces[split])
        mistakes = {
            "This is the accuracy, or else the less probable class is chosen.": 1 - right,
            "This is the number of errors, not their fraction.": right * sizes[split] / 100,  # read as percent
            "Only the errors on angry faces are counted.": by_class[0],
            "Only the errors on happy faces are counted.": by_class[1],
            "This is the error rate of the angry faces alone.": 2 * by_class[0],
            "This is the error rate of the happy faces alone.": 2 * by_class[1],
            "The two classes' rates are added up; divide all errors by all faces.": 2 * right,
            "Only the last entry is filled in.": right * (np.array(COMPONENTS) == COMPONENTS[-1]),
        }
        for other in CURVES.keys() - {split}:
            mistakes[f"The errors are divided by the size of the {other} split."] = right * sizes[split] / sizes[other]
            mistakes[f"This is the curve of the {other} split."] = expected[other]
        assert_close(curves[split], right, f"the {label} curve", atol=1e-3, mistakes=mistakes)


@weight(2)
@about("mogEM.q4")
@needs(test_error_rates)
@time_limit(SECONDS)
def test_unequal_classes(student, reference):
    """With classes of different sizes, q4 follows Bayes' theorem with the training set's priors."""
    faces = overlapping_faces(UNEVEN, pixels=1, seed=2)
    expected, curves = plotted_errors(reference, faces), plotted_errors(student, faces)
    for split, label in CURVES.items():
        pair, shift = faces[split], favouring(faces["train"])
        shifts = {
            "The class priors are left out.": 0,
            "The class priors are swapped, or have the wrong sign.": -shift,
            "The priors come from the validation labels, which a classifier cannot know.": favouring(faces["valid"]),
            "The priors come from the test labels, which a classifier cannot know.": favouring(faces["test"]),
        }
        mistakes = {hint: errors_at(MIDDLES + moved, pair).sum(axis=0) for hint, moved in shifts.items()}
        shares = np.array([[len(images)] for images in pair]) / sum(UNEVEN[split])
        by_class = errors_at(MIDDLES + shift, pair) / shares
        mistakes["This averages the two classes' rates; divide all errors by all faces."] = by_class.mean(axis=0)
        assert_close(curves[split], expected[split], f"the {label} curve", atol=1e-3, mistakes=mistakes)
