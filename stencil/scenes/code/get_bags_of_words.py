"""Images as histograms of visual words."""

import cv2
import numpy as np
from distance import pdist
from feature_extraction import feature_extraction


def get_bags_of_words(image_paths: np.ndarray, feature: str) -> np.ndarray:
    """Count, for each image, how many of its descriptors lie nearest to each visual word.

    Get the descriptors from feature_extraction. Nearest means by Euclidean distance, which pdist computes.

    Args:
        image_paths: (N,) strings, for any N.
        feature: "HoG" or "SIFT".

    Returns:
        (N, vocab_size): row i is the histogram of image i, scaled to an L2 norm of 1.
    """
    vocab = np.load(f"vocab_{feature}.npy")
    vocab_size = vocab.shape[0]

    # TODO: return one L2-normalised histogram of nearest words for each image
    raise NotImplementedError("TODO: return one L2-normalised histogram of nearest words for each image")
