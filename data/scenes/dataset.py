"""The 15-scene database: 100 training and 100 test images of each category, as greyscale JPEG files.

From Lazebnik, Schmid and Ponce (2006), extending sets by Oliva and Torralba and by Fei-Fei and Perona.
The split into train/ and test/ is the course's own and has no public address, so a TA supplies the folder.
"""

import shutil
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

DOWNLOADS: dict[str, tuple[str, str]] = {}
HANDOUT_CHECKSUM = "23b36435f0bf5fc9729f565e37f6baa750b9c4818d0c798488e8baf19f101624"

SPLITS = ("train", "test")
# fmt: off
CATEGORIES = (
    "Kitchen", "Store", "Bedroom", "LivingRoom", "Office", "Industrial", "Suburb", "InsideCity",
    "TallBuilding", "Street", "Highway", "OpenCountry", "Coast", "Mountain", "Forest",
)
# fmt: on
IMAGES_PER_CATEGORY = 100
STAND_IN_IMAGES_PER_CATEGORY = 5
# A level-2 cell is a quarter of the side, and must hold one 32-pixel HoG window.
MIN_SIDE = 128


class Split(NamedTuple):
    files: list[Path]
    labels: np.ndarray


class Scenes(NamedTuple):
    train: Split
    test: Split


def prepare(source: Path, target: Path) -> None:
    """Copy the first 100 images, by name, of each folder source/{train,test}/<Category>."""
    for split in SPLITS:
        for category in CATEGORIES:
            folder = source / split / category
            if not folder.is_dir():
                raise ValueError(
                    f"{folder} is missing. Give the folder that holds train/ and test/, "
                    f"each with one folder per category: {', '.join(CATEGORIES)}."
                )
            images = _images_in(folder)[:IMAGES_PER_CATEGORY]
            if len(images) < IMAGES_PER_CATEGORY:
                raise ValueError(f"{folder} holds {len(images)} .jpg images, but {IMAGES_PER_CATEGORY} are needed.")
            (target / split / category).mkdir(parents=True)
            for image in images:
                _check_image(image)
                shutil.copyfile(image, target / split / category / f"{image.stem}.jpg")


def stand_in(target: Path) -> None:
    """Draw scenes of 4 x 4 tiles, striped in two directions.

    Twelve categories have their own pair of directions. The last three share a pair and differ only in layout, so it
    takes a spatial pyramid to tell them apart. All are easy on purpose: with so few images, harder ones would let
    correct work miss its target by chance.
    """
    import cv2

    rng = np.random.default_rng(0)
    # Directions are in steps of 30 degrees. The last stripes are too fine for SIFT, whose descriptors are so wide
    # that even a bag of them shows the layout.
    stripings = [(pair, 0.55) for pair in combinations(range(6), 2) if pair != (0, 3)][:12] + [((0, 3), 2.1)] * 3
    chequers = np.kron([[0, 1], [1, 0]], np.ones((2, 2), int))
    for split in SPLITS:
        for index, (category, (pair, frequency)) in enumerate(zip(CATEGORIES, stripings, strict=True)):
            (target / split / category).mkdir(parents=True)
            layout = np.roll(chequers, index % 3, axis=1)
            for number in range(1, STAND_IN_IMAGES_PER_CATEGORY + 1):
                tiles = np.array(pair)[layout ^ (rng.random((4, 4)) < 0.12)]
                height, width = rng.integers(168, 184, size=2)
                y, x = np.indices((height, width))
                angle = tiles[4 * y // height, 4 * x // width] * np.pi / 6
                stripes = np.sin(frequency * (x * np.cos(angle) + y * np.sin(angle)))
                pixels = 128 + 60 * stripes + rng.normal(0, 10, stripes.shape)
                _, jpeg = cv2.imencode(".jpg", pixels.clip(0, 255).astype(np.uint8))
                (target / split / category / f"image_{number:04}.jpg").write_bytes(jpeg.tobytes())


def load(folder: Path) -> Scenes:
    """List the prepared images, category by category."""

    def listed(split: str) -> Split:
        files = [image for category in CATEGORIES for image in _images_in(folder / split / category)]
        return Split(files, np.array([image.parent.name for image in files]))

    return Scenes(listed("train"), listed("test"))


def _images_in(folder: Path) -> list[Path]:
    # macOS leaves a hidden "._name.jpg" beside each file that it copies to another file system.
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".jpg", ".jpeg"))


def _check_image(path: Path) -> None:
    import cv2

    encoded = np.fromfile(path, np.uint8)
    pixels = cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE) if encoded.size else None
    if pixels is None:
        raise ValueError(f"{path} is not a readable image.")
    if min(pixels.shape) < MIN_SIDE:
        height, width = pixels.shape
        raise ValueError(f"{path} is {width} x {height} pixels, but each side must be at least {MIN_SIDE}.")
