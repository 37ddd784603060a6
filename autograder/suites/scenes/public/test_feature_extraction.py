import numpy as np
from grids import (
    as_image,
    check_coverage,
    check_is_grid,
    check_shape,
    check_step,
    extract,
    has_right_density,
    share_found,
    texture,
    unit,
)

from mlgrade import needs, require, weight


@weight(2)
def test_hog_shape(student):
    """HoG gives one row of 36 values for each point."""
    check_shape(student, "HoG")


@weight(1.5)
@needs(test_hog_shape)
def test_hog_coverage(student):
    """The HoG grid covers an image that is wider than high."""
    check_coverage(student, "HoG", 120, 360)


def right_hog_rows(student, reference):
    image = texture(160, 160)
    expected = np.vstack([extract(reference, image[y:, x:], "HoG") for y in (0, 8) for x in (0, 8)])
    # A window that is cut out first has slightly other gradients along its edge, and padding adds windows.
    return share_found(extract(student, image, "HoG"), expected, tolerance=0.03)


@weight(3)
@needs(test_hog_shape)
def test_hog_values(student, reference):
    """The HoG values are those of cv2.HOGDescriptor with the given parameters."""
    found = right_hog_rows(student, reference)
    hint = "Pass all eleven given values in their order, leave the image as it is, and keep each window's 36 together."
    require(found > 0.6, "The HoG values are wrong.", hint=hint, detail=f"{found:.0%} of the rows are right.")


@weight(2)
@needs(test_hog_shape)
def test_hog_step(student, reference):
    """HoG windows lie on a grid with a step of 16 pixels."""
    if right_hog_rows(student, reference) > 0.6 or not has_right_density(student, "HoG"):
        check_step(student, "HoG")


@weight(2)
def test_sift_shape(student):
    """SIFT gives one row of 128 values for each point."""
    check_shape(student, "SIFT")


@weight(1)
@needs(test_sift_shape)
def test_sift_grid(student):
    """SIFT describes the points of a grid, whatever the image shows."""
    check_is_grid(student, "SIFT")


@weight(1.5)
@needs(test_sift_grid)
def test_sift_coverage(student):
    """The SIFT grid covers an image that is wider than high."""
    check_coverage(student, "SIFT", 120, 360)


@weight(1.5)
@needs(test_sift_coverage)
def test_sift_step(student):
    """SIFT keypoints lie on a grid with a step of 20 pixels."""
    check_step(student, "SIFT")


@weight(2.5)
@needs(test_sift_grid)
def test_sift_values(student):
    """Each SIFT row is 4 x 4 histograms of 8 gradient directions."""
    y, x = np.indices((100, 100))
    peaks = []
    for ramp in (x, y, 99 - x, 99 - y):
        directions = unit(extract(student, as_image(25 + 2 * ramp), "SIFT").reshape(-1, 8).sum(axis=0, dtype=float))
        peaks.append(int(directions.argmax()) if directions.max() > 0.6 else None)
    require(
        None not in peaks and set(np.diff(peaks) % 8) in ({2}, {6}),
        "The SIFT values do not follow the direction of the image's gradient.",
        hint="Return the descriptors that SIFT computes at your keypoints, one in each row, all at the same angle.",
    )


@weight(1)
@needs(test_hog_shape, test_sift_shape)
def test_descriptors_are_float32(student):
    """Descriptors are float32, as cv2.kmeans needs."""
    for feature in ("HoG", "SIFT"):
        kind = extract(student, texture(80, 80), feature).dtype
        require(kind == np.float32, f"The {feature} descriptors are {kind}.", hint="Convert them to float32.")
