"""Image features for the clustering assignment.

The course used OverFeat features (Sermanet et al., 2014) of Pascal VOC images (Everingham et al., 2010) and
did not publish them. A TA supplies `features.npz`, made from any ten classes of images with any network:
`X_train` (N, D), `y_train` (N,), `X_test` (M, D) and `y_test` (M,), with classes numbered 0 to 9.
The stand-in is generated.
"""

import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DOWNLOADS: dict[str, tuple[str, str]] = {}
HANDOUT_CHECKSUM: str | None = None

FILE_NAME = "features.npz"
ARRAY_NAMES = ("X_train", "y_train", "X_test", "y_test")
CLASSES = 10
MOST_CLUSTERS = 500
PCA_DIMENSIONS = 40


class Features(NamedTuple):
    train_features: NDArray[np.float64]
    train_labels: NDArray[np.int64]
    test_features: NDArray[np.float64]
    test_labels: NDArray[np.int64]


def prepare(source: Path, target: Path) -> None:
    """Validate the TA's `features.npz`, given as the file or its folder, and copy its four arrays."""
    path = source / FILE_NAME if source.is_dir() else source
    arrays = _read(path)
    for split in ("train", "test"):
        _check_split(split, arrays[f"X_{split}"], arrays[f"y_{split}"])
        arrays[f"y_{split}"] = arrays[f"y_{split}"].astype(np.int64)
    (images, width), test_width = arrays["X_train"].shape, arrays["X_test"].shape[1]
    if width != test_width:
        raise ValueError(f"X_train has {width} columns but X_test has {test_width}.")
    if width <= PCA_DIMENSIONS:
        raise ValueError(f"X_train has {width} columns; reducing it to {PCA_DIMENSIONS} needs more.")
    if images < MOST_CLUSTERS:
        raise ValueError(f"X_train has {images} rows, too few for {MOST_CLUSTERS} clusters.")
    np.savez(target / FILE_NAME, allow_pickle=False, **arrays)


def stand_in(target: Path) -> None:
    """Write overlapping classes seen through a random ReLU layer, so sparse and non-negative."""
    random = np.random.default_rng(0)
    scales = 0.95 ** np.arange(64)
    centres = 0.7 * random.normal(size=(CLASSES, len(scales)))
    layer = random.normal(size=(len(scales), 128))
    arrays: dict[str, NDArray[Any]] = {}
    for split, per_class in (("train", 75), ("test", 50)):
        labels = random.permutation(np.repeat(np.arange(CLASSES, dtype=np.int64), per_class))
        hidden = (centres[labels] + random.normal(size=(len(labels), len(scales)))) * scales
        arrays[f"X_{split}"] = np.maximum(hidden @ layer / 4 - 0.3, 0).astype(np.float16)
        arrays[f"y_{split}"] = labels
    np.savez(target / FILE_NAME, allow_pickle=False, **arrays)


def load(folder: Path) -> Features:
    train_features, train_labels, test_features, test_labels = _read(folder / FILE_NAME).values()
    return Features(train_features.astype(float), train_labels, test_features.astype(float), test_labels)


def _read(path: Path) -> dict[str, NDArray[Any]]:
    if not path.is_file():
        raise ValueError(f"{path} does not exist.")
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a complete .npz file; write it with numpy.savez.")
    try:
        with np.load(path) as file:
            if missing := [name for name in ARRAY_NAMES if name not in file]:
                raise ValueError(f"it lacks {', '.join(missing)} (it holds {', '.join(file) or 'nothing'})")
            return {name: np.ascontiguousarray(file[name]) for name in ARRAY_NAMES}
    except (ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"Cannot use {path}: {error}.") from error


def _check_split(split: str, features: NDArray[Any], labels: NDArray[Any]) -> None:
    if features.ndim != 2 or features.dtype.kind not in "fiu":
        raise ValueError(f"X_{split} must hold numbers, one image per row, not {features.dtype} {features.shape}.")
    if not (finite := np.isfinite(features).all(axis=1)).all():
        raise ValueError(f"X_{split}[{finite.argmin()}] holds NaN or infinity.")
    if labels.shape != (len(features),):
        raise ValueError(f"y_{split} has shape {labels.shape}, but X_{split} has {len(features)} rows.")
    if (classes := np.unique(labels).tolist()) != list(range(CLASSES)):
        raise ValueError(f"y_{split} must hold each class from 0 to {CLASSES - 1}; it holds {classes[:12]}.")
