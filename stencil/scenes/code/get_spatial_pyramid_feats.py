"""Images as spatial pyramids of histograms of visual words."""

import cv2
import numpy as np
from distance import pdist
from feature_extraction import feature_extraction


def get_spatial_pyramid_feats(image_paths: np.ndarray, max_level: int, feature: str) -> np.ndarray:
    """Join the weighted word histograms of ever smaller cells of each image.

    Level l, from 0 to max_level, cuts the image into 2^l by 2^l cells, also when its sides do not divide
    evenly. Call feature_extraction on each cell and count the nearest words. Level 0 has the weight
    2^(-max_level), and each level l >= 1 has the weight 2^(l - 1 - max_level).

    Levels come in rising order. Within a level, any order of cells will do if it is the same for all images.
    You may normalise each cell before weighting it, or the whole row afterwards, or neither.

    Args:
        image_paths: (N,) strings, for any N.
        max_level: the finest level, 0 or more.
        feature: "HoG" or "SIFT".

    Returns:
        (N, vocab_size * (4^(max_level + 1) - 1) / 3): row i is the pyramid of image i.
    """
    vocab = np.load(f"vocab_{feature}.npy")
    vocab_size = vocab.shape[0]

    # TODO: return the joined, weighted histograms of all cells of all levels for each image
    raise NotImplementedError("TODO: return the joined, weighted histograms of all cells of all levels for each image")
