"""Local descriptors on a regular grid."""

import cv2
import numpy as np


def feature_extraction(img: np.ndarray, feature: str) -> np.ndarray:
    """Describe the neighbourhood of every point of a regular grid that covers the image.

    The grid step is 16 pixels for HoG and 20 for SIFT. The order of the points is yours to choose, and for
    SIFT so are the grid's origin and the keypoint size.

    Args:
        img: uint8 (height, width, 3). It need not be square, and may be a small part of a picture.
        feature: "HoG" or "SIFT".

    Returns:
        float32 (points, 36) for HoG, or float32 (points, 128) for SIFT.
    """
    if feature == "HoG":
        # The arguments of cv2.HOGDescriptor, in its order.
        win_size = (32, 32)
        block_size = (32, 32)
        block_stride = (16, 16)
        cell_size = (16, 16)
        nbins = 9
        deriv_aperture = 1
        win_sigma = 4
        histogram_norm_type = 0
        l2_hys_threshold = 0.2
        gamma_correction = False
        nlevels = 64

        # TODO: return one row of 36 HoG values for each window, with windows 16 pixels apart
        raise NotImplementedError("TODO: return one row of 36 HoG values for each window, with windows 16 pixels apart")

    if feature == "SIFT":
        # TODO: return one row of 128 SIFT values for each point of a grid with a step of 20 pixels
        raise NotImplementedError("TODO: return one row of 128 SIFT values for each point of a grid with a step of 20 pixels")

    raise ValueError(f"feature must be 'HoG' or 'SIFT', not {feature!r}")
