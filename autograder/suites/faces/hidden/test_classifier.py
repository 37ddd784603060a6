from functools import cache

import numpy as np
from mixtures import (
    CLASSES,
    COMPONENTS,
    CURVES,
    PIXELS,
    SECONDS,
    Pair,
    check_errors,
    error_curves,
    log_odds,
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


def misjudged(seen, faces):
    """As check_errors takes it. q4 may train several mixtures of one kind, and use any or average their errors."""
    mixtures, curves = trained_mixtures(seen, faces), error_curves(seen)

    @cache
    def margins(split, components):
        anger, happy = (
            [log_density(mixture, components, np.vstack(faces[split])) for mixture in mixtures[name, components]]
            for name in CLASSES
        )
        return np.array(happy) - np.array(anger)[:, None]

    def options(split, components, odds):
        is_called_happy, count = margins(split, components) > odds, len(faces[split].anger)
        wrong = np.stack([is_called_happy[..., :count].sum(-1), (~is_called_happy[..., count:]).sum(-1)], axis=-1)
        return np.vstack([wrong.reshape(-1, 2), wrong.diagonal().mean(axis=-1)])

    def wrong(split, odds):
        chosen = []
        for components, drawn in zip(COMPONENTS, curves[split], strict=True):
            rates = options(split, components, log_odds(faces["train"])).sum(axis=1) / sum(map(len, faces[split]))
            chosen.append(options(split, components, odds)[np.abs(rates - drawn).argmin()])
        return np.transpose(chosen)

    return wrong


@weight(1.5)
@about("mogEM.q4")
@needs("test_one_mixture_per_class", "test_unequal_classes")
@time_limit(SECONDS)
def test_errors_of_trained_mixtures(student, grade):
    """On overlapping classes of other sizes, the curves are those of the mixtures that q4 trains."""
    faces = overlapping_faces({"train": (110, 47), "valid": (31, 70), "test": (58, 21)}, pixels=3, seed=17)
    seen = run_q4(student, faces)
    check_errors(grade, seen, faces, misjudged(seen, faces))


@weight(0.5)
@about("mogEM.q4")
@needs("test_one_mixture_per_class", "test_error_rates")
@time_limit(SECONDS)
def test_errors_on_faces(student, data):
    """On faces, q4 gives the right curves."""
    faces = {}
    for name, split, most in zip(CURVES, data, (90, 40, 30), strict=True):
        pair = [split.images[split.labels == label] for label in CLASSES.values()]
        count = min(most, *map(len, pair))  # equal classes, so that a missing prior is not counted again
        faces[name] = Pair(*(images[:count] for images in pair))
    seen = run_q4(student, faces)
    wrong = misjudged(seen, faces)
    for split, curve in error_curves(seen).items():
        assert_close(curve, wrong(split, 0).mean(axis=0) / len(faces[split].anger), f"the {split} curve", atol=1e-3)
