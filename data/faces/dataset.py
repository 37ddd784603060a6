"""Faces of 48 x 48 grey pixels, each labelled with one of seven expressions.

The handout uses a subset of the Toronto Faces Dataset (http://aclab.ca/users/josh/TFD.html).
It is not public, so a TA supplies the course's `toronto_face.npz`, or any file with the same arrays.
The stand-in is a set of generated cartoon faces.
"""

import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

DOWNLOADS: dict[str, tuple[str, str]] = {}
HANDOUT_CHECKSUM: str | None = None

FILE_NAME = "toronto_face.npz"
SIDE = 48
SPLITS = ("train", "valid", "test")
EXPRESSIONS = ("anger", "disgust", "fear", "happy", "sad", "surprise", "neutral")
# The handout's largest mixture starts each of its components from another face of one class.
LARGEST_MIXTURE = 35

# Per expression: how far the mouth curves up, how far it opens, the slant of the brows, the eyes' height.
CARTOONS = np.array(
    [
        (-0.5, 0.8, 1.0, 1.2),
        (-1.5, 1.6, 0.5, 0.8),
        (-0.8, 2.2, -0.8, 2.4),
        (2.5, 1.6, 0.0, 1.5),
        (-2.5, 0.8, -1.0, 1.3),
        (0.0, 3.8, -0.2, 2.6),
        (0.0, 0.8, 0.0, 1.7),
    ]
)
CARTOON_SHARES = (0.12, 0.10, 0.10, 0.22, 0.12, 0.12, 0.22)
CARTOON_COUNTS = {"train": 700, "valid": 210, "test": 180}


class Split(NamedTuple):
    """Images, uint8 [N, 2304], and their labels, [N] in 0..6."""

    images: np.ndarray
    labels: np.ndarray


class Faces(NamedTuple):
    train: Split
    valid: Split
    test: Split


def prepare(source: Path, target: Path) -> None:
    """Validate the TA's .npz file (or the only one in a folder) and write it in one fixed form."""
    path = _find_archive(source)
    arrays = _read_archive(path)
    try:
        faces = Faces(*(_validated_split(arrays, split) for split in SPLITS))
        _require_enough_for_mixtures(faces.train)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    _write(faces, target)


def stand_in(target: Path) -> None:
    """Write cartoon faces, with unequal classes as in the course's data."""
    rng = np.random.default_rng(0)
    splits = []
    for count in CARTOON_COUNTS.values():
        labels = rng.choice(len(EXPRESSIONS), count, p=CARTOON_SHARES)
        splits.append(Split(np.array([_draw_cartoon(label, rng) for label in labels]), labels))
    _write(Faces(*splits), target)


def load(folder: Path) -> Faces:
    with np.load(folder / FILE_NAME) as arrays:
        return Faces(*(Split(arrays[f"inputs_{split}"], arrays[f"target_{split}"]) for split in SPLITS))


def _find_archive(source: Path) -> Path:
    if not source.is_dir():
        return source
    archives = sorted(source.glob("*.npz"))
    if len(archives) != 1:
        found = ", ".join(archive.name for archive in archives) or "none"
        raise ValueError(f"{source} must hold one .npz file, such as {FILE_NAME}; found {found}")
    return archives[0]


def _read_archive(path: Path) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a complete .npz file")
    wanted = [f"{kind}_{split}" for kind in ("inputs", "target") for split in SPLITS]
    try:
        with np.load(path) as archive:
            arrays = {name: archive[name] for name in wanted if name in archive}
    except (ValueError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as plain NumPy arrays: {error}") from error
    if missing := [name for name in wanted if name not in arrays]:
        raise ValueError(f"{path} lacks the arrays {', '.join(missing)}")
    return arrays


def _validated_split(arrays: dict[str, np.ndarray], split: str) -> Split:
    images_name, labels_name = f"inputs_{split}", f"target_{split}"
    images, labels = arrays[images_name], arrays[labels_name]
    for name in (images_name, labels_name):
        if arrays[name].dtype.kind not in "iuf" or arrays[name].size == 0:
            raise ValueError(f"{name} holds no numbers")
    if images.shape[1:] not in ((SIDE * SIDE,), (SIDE, SIDE)):
        raise ValueError(f"{images_name} has shape {images.shape}; expected (N, 2304) or (N, 48, 48)")
    if not (images.min() >= 0 and 1 < images.max() <= 255):
        raise ValueError(f"{images_name} runs from {images.min()} to {images.max()}; expected 0 to 255")
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise ValueError(f"{labels_name} has shape {labels.shape}; expected ({len(images)},), one per image")
    if (unknown := np.setdiff1d(labels, range(len(EXPRESSIONS)))).size:
        raise ValueError(f"{labels_name} holds the label {unknown[0]}; expected 0 (anger) to 6 (neutral)")
    return Split(np.rint(images).astype(np.uint8).reshape(len(images), -1), labels.ravel())


def _require_enough_for_mixtures(train: Split) -> None:
    for expression in ("anger", "happy"):
        count = np.sum(train.labels == EXPRESSIONS.index(expression))
        if count < LARGEST_MIXTURE:
            raise ValueError(
                f"target_train has {count} faces of class {expression}; the mixtures need {LARGEST_MIXTURE}"
            )


def _write(faces: Faces, target: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, split in zip(SPLITS, faces, strict=True):
        arrays[f"inputs_{name}"] = np.ascontiguousarray(split.images)
        arrays[f"target_{name}"] = split.labels.astype("<i8")
    # Uncompressed, because compressed bytes depend on the version of zlib.
    np.savez(target / FILE_NAME, allow_pickle=False, **arrays)


def _draw_cartoon(label: int, rng: np.random.Generator) -> np.ndarray:
    smile, gape, slant, eye_height = CARTOONS[label] + rng.normal(0, (0.7, 0.4, 0.35, 0.3))
    centre = (SIDE - 1) / 2 + rng.normal(0, 0.8, size=(2, 1, 1))
    down, across = np.mgrid[:SIDE, :SIDE] - centre
    from_eye = np.abs(across) - 8

    def blob(x: np.ndarray, y: np.ndarray, width: float, height: float) -> np.ndarray:
        ink: np.ndarray = np.exp(-(((x / width) ** 2 + (y / max(height, 0.5)) ** 2) ** 2))
        return ink

    features = (
        blob(from_eye, down + 5, 3.5, eye_height)
        + blob(from_eye, down + 11 + 0.4 * slant * from_eye, 5, 1)
        + blob(across, down - 12 + smile * (2 * (across / 8) ** 2 - 0.7), 9, gape)
    )
    skin = rng.uniform(110, 190) + rng.normal(0, 0.8) * across
    image = 30 + skin * blob(across, down, 22, 27) * (1 - 0.8 * np.minimum(features, 1))
    pixels: np.ndarray = np.clip(image + rng.normal(0, 12, image.shape), 0, 255).astype(np.uint8)
    return pixels.ravel()
