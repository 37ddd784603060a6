"""Small data sets for the mixtures, and reading what mogEM and q4 did with them."""

import io
from typing import NamedTuple

import numpy as np

from mlgrade import as_array, assert_close, describe, fail, probes, require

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


def check_kmeans_start(workers, components):
    x, means = clusters(components)
    call = kmeans_call(workers, x, components)
    assert_close(call["x"], x, "the data that KMeans gets", hint="Run it on the samples that mogEM is given.")
    require(
        call["K"] == components,
        "KMeans is asked for another number of means than mogEM is.",
        hint="Pass K on as it is.",
        detail=f"Got {describe(call['K'])} when K is {components}.",
    )
    with workers.start() as student:
        start = student.run(probes.starting_means, x, means, call["switch"])
    assert_close(start, means, "the start of mu", hint="KMeans is called, but EM does not start from its result.")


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


def run_q4(code, faces, forgive_em=True, pinned=None):
    arrays = {}
    for split, pair in faces.items():
        # One face of each other expression, since a loader may count on seven.
        labels = np.concatenate([np.repeat([*CLASSES.values()], [*map(len, pair)]), [1, 2, 4, 5, 6]])
        arrays |= {f"inputs_{split}": np.vstack([*pair, pair.anger[:5]]), f"target_{split}": labels}
    np.savez(file := io.BytesIO(), **arrays)
    code.write_files({"../toronto_face.npz": file.getvalue()})
    return code.run(probes.run_q4, forgive_em, pinned or {})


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
