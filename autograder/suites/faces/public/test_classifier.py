import numpy as np
from mixtures import COMPONENTS, SECONDS, check_errors, overlapping_faces, run_q4, trained_mixtures

from mlgrade import about, needs, time_limit, weight

# These faces differ in one pixel, and the mixtures are replaced with known ones. So any rule that
# q4 may follow comes down to a cut: faces that are brighter in that pixel are called happy.
MIDDLES = np.array([0.44, 0.53, 0.47, 0.56, 0.5])
GAP = 0.06
EVEN = {"train": (60, 60), "valid": (45, 45), "test": (32, 32)}
UNEVEN = {"train": (40, 81), "valid": (63, 26), "test": (35, 38)}


def check_pinned(student, grade, faces):
    def wrong(split, odds):
        anger, happy = (images[:, :1] / 255 for images in faces[split])
        cuts = MIDDLES + 0.01 / GAP * odds
        return np.array([(anger > cuts).sum(axis=0), (happy < cuts).sum(axis=0)])

    pinned = {K: (middle - GAP / 2, middle + GAP / 2) for K, middle in zip(COMPONENTS, MIDDLES, strict=True)}
    check_errors(grade, run_q4(student, faces, pinned), faces, wrong)


@weight(3)
@about("mogEM.q4")
@time_limit(SECONDS)
def test_one_mixture_per_class(student, grade):
    """For each K, q4 trains one mixture on each class's training faces."""
    faces = overlapping_faces(EVEN, pixels=3, seed=0)
    seen = run_q4(student, faces)
    trained_mixtures(seen, faces)
    if not all(mixture["least_variance"] > 0 for mixture in seen["mixtures"]):
        hint = "Pass minVary on to mogEM; it comes after randConst."
        grade.slip("A mixture is trained with no floor under its variances.", hint)


@weight(2.5)
@about("mogEM.q4")
@time_limit(SECONDS)
def test_error_rates(student, grade):
    """With classes of one size, each curve is the fraction of its split that gets the wrong class."""
    check_pinned(student, grade, overlapping_faces(EVEN, pixels=1, seed=1))


@weight(2.5)
@about("mogEM.q4")
@needs(test_error_rates)
@time_limit(SECONDS)
def test_unequal_classes(student, grade):
    """With classes of different sizes, q4 follows Bayes' theorem with the training set's priors."""
    check_pinned(student, grade, overlapping_faces(UNEVEN, pixels=1, seed=2))
