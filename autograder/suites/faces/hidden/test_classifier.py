from itertools import product

import numpy as np
from mixtures import (
    CLASSES,
    COMPONENTS,
    CURVES,
    PIXELS,
    SECONDS,
    Pair,
    error_curves,
    overlapping_faces,
    run_q4,
    trained_mixtures,
)

from mlgrade import about, as_array, assert_close, needs, time_limit, weight


def log_density(parameters, components, images):
    shapes = {"p": (components, 1), "mu": (PIXELS, components), "vary": (PIXELS, components)}
    shares, centres, spreads = (
        as_array(part, shapes[name], name) for part, name in zip(parameters, shapes, strict=True)
    )
    pixels = images / 255
    squares = pixels**2 @ (1 / spreads) - 2 * pixels @ (centres / spreads) + (centres**2 / spreads).sum(axis=0)
    with np.errstate(divide="ignore"):
        return np.logaddexp.reduce(np.log(shares.T) - (squares + np.log(spreads).sum(axis=0)) / 2, axis=1)


def possible_errors(mixtures, components, faces, split):
    """q4 may train several mixtures of one kind, and then use any of them or average their errors."""
    images = np.vstack(faces[split])
    is_happy = np.arange(len(images)) >= len(faces[split].anger)
    anger, happy = (
        [log_density(mixture, components, images) + np.log(len(trained_on)) for mixture in mixtures[name, components]]
        for name, trained_on in zip(CLASSES, faces["train"], strict=True)
    )
    errors = np.reshape([np.mean((h > a) != is_happy) for a, h in product(anger, happy)], (len(anger), -1))
    return np.append(errors, errors.diagonal().mean())


def check_curves(seen, faces):
    mixtures = trained_mixtures(seen, faces)
    for split, curve in error_curves(seen).items():
        options = [possible_errors(mixtures, components, faces, split) for components in COMPONENTS]
        nearest = [errors[np.abs(errors - drawn).argmin()] for errors, drawn in zip(options, curve, strict=True)]
        hint = "It is not what Bayes' theorem gives with the mixtures that q4 trained."
        assert_close(curve, nearest, f"the {CURVES[split]} curve", atol=1e-3, hint=hint)


@weight(2)
@about("mogEM.q4")
@needs("test_unequal_classes")
@time_limit(SECONDS)
def test_errors_of_trained_mixtures(student):
    """On overlapping classes of other sizes, the curves are those of the mixtures that q4 trains."""
    faces = overlapping_faces({"train": (110, 47), "valid": (31, 70), "test": (58, 21)}, pixels=3, seed=17)
    check_curves(run_q4(student, faces), faces)


@weight(2)
@about("mogEM.q4")
@needs("test_error_rates")
@time_limit(SECONDS)
def test_errors_on_faces(student, data):
    """On faces, mogEM and q4 together give the right curves."""
    faces = {}
    for name, split, most in zip(CURVES, data, (90, 40, 30), strict=True):
        pair = [split.images[split.labels == label] for label in CLASSES.values()]
        count = min(most, *map(len, pair))  # equal classes, so that a missing prior is not counted again
        faces[name] = Pair(*(images[:count] for images in pair))
    check_curves(run_q4(student, faces, forgive_em=False), faces)
