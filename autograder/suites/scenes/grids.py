"""Finding the grid behind feature_extraction from its results alone, whatever its origin and order."""

import numpy as np

from mlgrade import as_array, fail, require

LENGTH = {"HoG": 36, "SIFT": 128}
STEP = {"HoG": 16, "SIFT": 20}
_SWAPPED = "Are x and y swapped? img.shape starts with the height, but OpenCV's points are (x, y)."


def texture(height, width, seed=0, grain=4):
    """Random grey squares."""
    squares = np.random.default_rng(seed).integers(30, 226, (height // grain + 1, width // grain + 1), np.uint8)
    return as_image(squares.repeat(grain, axis=0).repeat(grain, axis=1)[:height, :width])


def as_image(grey):
    return np.dstack([grey.astype(np.uint8)] * 3)


def extract(code, image, feature):
    rows = as_array(code.feature_extraction.feature_extraction(image, feature), what=f"the {feature} result")
    require(
        rows.ndim == 2 and rows.shape[1] == LENGTH[feature] and len(rows),
        f"The {feature} result has the wrong shape.",
        detail=f"Got {rows.shape}, expected (points, {LENGTH[feature]}).",
        hint=f"Reshape it to one row of {LENGTH[feature]} values for each point of the grid." if rows.size else "",
    )
    return rows


def unit(rows):
    rows = np.asarray(rows, float)
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def share_found(rows, among, tolerance=0.01):
    """The share of the rows that have a twin, up to scale."""
    rows = rows[rows.any(axis=1)]
    return np.mean((unit(rows) @ unit(among).T).max(axis=1) > 1 - tolerance**2 / 2) if len(rows) else 0


def check_shape(student, feature):
    rows = extract(student, texture(120, 120), feature)
    require(len(np.unique(rows, axis=0)) > 1, f"All {feature} descriptors of a random image are the same.")


def check_is_grid(student, feature):
    counts = {len(extract(student, texture(120, 120, grain=grain), feature)) for grain in (3, 8, 15)}
    hint = "Place the points on a regular grid yourself, instead of detecting keypoints."
    require(len(counts) == 1, f"The number of {feature} descriptors depends on what the image shows.", hint=hint)


def has_right_density(student, feature):
    """By the number of rows alone, for descriptors that are too scrambled to be recognised when they recur."""
    counts = [len(extract(student, texture(*size), feature)) for size in ((80, 80), (80, 240), (240, 80), (240, 240))]
    return counts[3] - counts[2] - counts[1] + counts[0] == (160 // STEP[feature]) ** 2


def check_step(student, feature):
    """Moving the picture by one step gives the same descriptors again, and moving it by less does not."""
    for axes, direction in (((0, 1, 2), "across"), ((1, 0, 2), "down")):
        _check_step_along(student, feature, axes, direction)


def _check_step_along(student, feature, axes, direction):
    strip = texture(80, 440)

    def moved(pixels):
        return extract(student, strip[:, pixels : pixels + 400].transpose(axes), feature)

    def repeats_after(pixels):
        return share_found(moved(pixels), start) > 0.15

    start, step = moved(0), STEP[feature]
    # Every smaller step that also repeats after 16 or 20 pixels divides one of these two.
    if repeats_after(step) and not (repeats_after(step // 2) or repeats_after(4)):
        return
    found = next(filter(repeats_after, (1, 2, 4, 5, 8, 10, 15, 16, 20, 30, 32, 40)), None)
    hint = f"Its step is {found} pixels." if found else "Neighbouring points must be exactly that far apart."
    fail(f"The {feature} grid does not have a step of {step} pixels {direction} the image.", hint=hint)


def check_coverage(student, feature, height, width):
    """A change in any corner must show in some descriptor."""
    image, patch = texture(height, width), texture(60, 60, seed=1)
    before = extract(student, image, feature)
    for vertical, rows in (("top", np.s_[:60]), ("bottom", np.s_[-60:])):
        for horizontal, columns in (("left", np.s_[:60]), ("right", np.s_[-60:])):
            changed = image.copy()
            changed[rows, columns] = patch
            if share_found(extract(student, changed, feature), before) == 1:
                fail(
                    f"The {feature} grid misses the {vertical} {horizontal} corner of an image that is not square.",
                    hint=_SWAPPED if (vertical, horizontal) != ("top", "left") else "Start the grid at that corner.",
                    detail=f"The image is {height} high and {width} wide.",
                )
