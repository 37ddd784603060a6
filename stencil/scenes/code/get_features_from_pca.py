"""Principal component analysis of the vocabulary."""

import numpy as np


def get_features_from_pca(feat_num: int, feature: str) -> np.ndarray:
    """Project the visual words onto their principal components.

    Write PCA yourself: np.cov and np.linalg are allowed, a ready-made PCA is not. Centre the words, but do
    not rescale them. The sign of each component is free.

    Args:
        feat_num: how many components to keep.
        feature: "HoG" or "SIFT", which selects the saved vocabulary.

    Returns:
        (vocab_size, feat_num): one row per word, with the component of greatest variance first.
    """
    vocab = np.load(f"vocab_{feature}.npy")  # (vocab_size, descriptor length)

    # TODO: project the centred words onto the feat_num directions of greatest variance
    raise NotImplementedError("TODO: project the centred words onto the feat_num directions of greatest variance")
