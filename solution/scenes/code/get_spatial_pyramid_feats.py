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

    # BEGIN SOLUTION: return the joined, weighted histograms of all cells of all levels for each image
    def cells_of(img: np.ndarray, per_side: int) -> list[np.ndarray]:
        # array_split spreads the leftover pixels over the cells, so no sliver remains.
        strips = np.array_split(img, per_side, axis=0)
        return [cell for strip in strips for cell in np.array_split(strip, per_side, axis=1)]

    def count_words(cell: np.ndarray) -> np.ndarray:
        nearest_words = pdist(feature_extraction(cell, feature), vocab).argmin(axis=1)
        return np.bincount(nearest_words, minlength=vocab_size)

    pyramids = []
    for path in image_paths:
        img = np.asarray(cv2.imread(path))
        histograms = []
        for level in range(max_level + 1):
            weight = 2.0**-max_level if level == 0 else 2.0 ** (level - 1 - max_level)
            histograms += [weight * count_words(cell) for cell in cells_of(img, 2**level)]
        pyramid = np.concatenate(histograms)
        # One norm for the whole row keeps the ratio between levels and removes the effect of image size.
        pyramids.append(pyramid / np.linalg.norm(pyramid))
    return np.array(pyramids)
    # END SOLUTION
