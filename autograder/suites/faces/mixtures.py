"""Small data sets for the mixtures, and reading what mogEM and q4 did with them."""

import io
from typing import NamedTuple

import numpy as np

from mlgrade import as_array, assert_close, fail, probes, require

PIXELS = 48 * 48
COMPONENTS = (7, 14, 21, 28, 35)
CLASSES = {"anger": 0, "happy": 3}
CURVES = {"train": "Training", "valid": "Validation", "test": "Testing"}
SECONDS = 60


def clusters(components):
    """Columns in tight groups that are far apart, and the groups' means."""
    random = np.random.default_rng(components)
    groups = random.random((PIXELS, components, 1)) + random.normal(0, 0.02, (PIXELS, components, 3))
    return groups.reshape(PIXELS, -1), groups.mean(axis=2)


def kmeans_call(workers, x, components):
    with workers.start() as student:
        call = student.run(probes.find_kmeans_start, x, components)
    require(call, "mogEM never calls KMeans.", hint="Leave the k-means start on in the file that you hand in.")
    return call


class Pair(NamedTuple):
    """One split's images of each class, uint8 [N, 2304]."""

    anger: np.ndarray
    happy: np.ndarray


def overlapping_faces(sizes, pixels, seed):
    """`sizes[split]` counts each class. All but the first few pixels are black, so many faces are close calls."""
    random = np.random.default_rng(seed)

    def draw(count, brightness):
        values = random.normal(brightness, 30, (count, pixels)).clip(0, 255)
        return np.pad(values, [(0, 0), (0, PIXELS - pixels)]).astype("uint8")

    return {split: Pair(draw(anger, 115), draw(happy, 140)) for split, (anger, happy) in sizes.items()}


def run_q4(code, faces, pinned=None):
    arrays = {}
    for split, pair in faces.items():
        # One face of each other expression, since a loader may count on seven.
        labels = np.concatenate([np.repeat([*CLASSES.values()], [*map(len, pair)]), [1, 2, 4, 5, 6]])
        arrays |= {f"inputs_{split}": np.vstack([*pair, pair.anger[:5]]), f"target_{split}": labels}
    np.savez(file := io.BytesIO(), **arrays)
    code.write_files({"../toronto_face.npz": file.getvalue()})
    return code.run(probes.run_q4, pinned or {})


def _class_of(mixture, training):
    for name, images in zip(CLASSES, training, strict=True):
        if mixture["shape"] == images.T.shape and np.allclose(mixture["mean_face"], images.mean(axis=0) / 255):
            return name
    fail(
        "A mixture is trained on other data than the training faces of one class.",
        hint="It looks transposed: columns are samples." if mixture["shape"][-1:] == (PIXELS,) else "",
        detail=f"mogEM got an array of shape {mixture['shape']}.",
    )


def trained_mixtures(seen, faces):
    """The parameters of each mixture that q4 trained, listed under its class and K."""
    require(seen["mixtures"], "q4 trains no mixture with mogEM.")
    found = {(name, components): [] for name in CLASSES for components in COMPONENTS}
    for mixture in seen["mixtures"]:
        name = _class_of(mixture, faces["train"])
        require(mixture["steps"] >= 1, "A mixture is trained for no steps.")
        found.get((name, mixture["K"]), []).append(mixture["parameters"])
    for (name, components), mixtures in found.items():
        require(mixtures, f"q4 trains no mixture of {components} components on the {name} faces.")
    return found


def error_curves(seen):
    """The plotted error rates of each split, as fractions even if they are drawn in percent."""
    curves = {}
    for split, label in CURVES.items():
        require(label in seen["lines"], f"q4 draws no curve labelled {label}.", hint="Keep the given plt.plot calls.")
        points = as_array(seen["lines"][label], (len(COMPONENTS), 2), f"the {label} curve")
        assert_close(points[:, 0], COMPONENTS, f"the x of the {label} curve")
        curves[split] = points[:, 1]
    is_percent = max(map(max, curves.values())) > 1
    return {split: curve / 100 if is_percent else curve for split, curve in curves.items()}


def log_odds(pair):
    return np.log(len(pair.anger) / len(pair.happy))


def _mistakes(faces, wrong, split):
    """The curves that the usual mistakes would draw for this split."""
    sizes, odds = {name: sum(map(len, pair)) for name, pair in faces.items()}, log_odds(faces["train"])
    by_class = wrong(split, odds)
    errors, rates = by_class.sum(axis=0), by_class / np.c_[[*map(len, faces[split])]]
    mistakes = {
        "This is the accuracy, or else the less probable class is chosen.": 1 - errors / sizes[split],
        "This is the number of errors, not their fraction.": errors / 100,  # read as percent
        "Only the errors on angry faces are counted.": by_class[0] / sizes[split],
        "Only the errors on happy faces are counted.": by_class[1] / sizes[split],
        "This is the error rate of the angry faces alone.": rates[0],
        "This is the error rate of the happy faces alone.": rates[1],
        "The two classes' rates are added up; divide all errors by all faces.": rates.sum(axis=0),
        "Only the last entry is filled in.": errors / sizes[split] * (np.array(COMPONENTS) == COMPONENTS[-1]),
    }
    for other in (name for name in CURVES if name != split):
        mistakes[f"The errors are divided by the size of the {other} split."] = errors / sizes[other]
        mistakes[f"This is the curve of the {other} split."] = wrong(other, odds).sum(axis=0) / sizes[other]
    if odds:
        priors = {
            "The class priors are left out.": 0,
            "The class priors are swapped, or have the wrong sign.": -odds,
            "The priors come from the validation labels, which a classifier cannot know.": log_odds(faces["valid"]),
            "The priors come from the test labels, which a classifier cannot know.": log_odds(faces["test"]),
        }
        mistakes |= {hint: wrong(split, prior).sum(axis=0) / sizes[split] for hint, prior in priors.items()}
        mistakes["This averages the two classes' rates; divide all errors by all faces."] = rates.mean(axis=0)
    return mistakes


def check_errors(grade, seen, faces, wrong):
    """`wrong(split, odds)` counts the misjudged faces by class and K, for these prior log-odds of anger."""
    with grade.allowing_slips(0.4):
        for split, curve in error_curves(seen).items():
            expected = wrong(split, log_odds(faces["train"])).sum(axis=0) / sum(map(len, faces[split]))
            hint, what = "It is not what Bayes' theorem gives with these mixtures.", f"the {CURVES[split]} curve"
            assert_close(curve, expected, what, atol=1e-3, hint=hint, mistakes=_mistakes(faces, wrong, split))
