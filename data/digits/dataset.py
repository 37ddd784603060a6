"""Handwritten digits at two sizes, as IDX files.

The 28 x 28 images are MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges. The 8 x 8 images are
scikit-learn's copy of UCI's Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak.
The stand-in replaces MNIST with enlarged and distorted copies of the 8 x 8 images.
"""

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
DOWNLOADS: dict[str, tuple[str, str]] = {
    name: (MIRROR + name, f"md5:{digest}")
    for name, digest in {
        "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
    }.items()
}
HANDOUT_CHECKSUM = "b33e0527cf4bf16de06a2d2b408101606418bbf49ea892863b784165c9021f29"

SIDE = 28
CLASSES = 10
STAND_IN_SIZES = {"train": 6000, "t10k": 2000}


class Split(NamedTuple):
    images: Bytes  # (N, side, side)
    labels: Bytes  # (N,)


class Digits(NamedTuple):
    train: Split  # 28 x 28, pixels 0..255
    test: Split
    small: Split  # 8 x 8, pixels 0..16, in scikit-learn's order


def prepare(source: Path, target: Path) -> None:
    """Check MNIST's four files in the folder `source`, gzipped or not, and write them unpacked."""
    if not source.is_dir():
        raise ValueError(f"{source} is not a folder. Give the folder that holds MNIST's four files.")
    for prefix in ("train", "t10k"):
        _write_split(target, prefix, _read_mnist_split(source, prefix))
    _write_split(target, "8x8", _small_digits())


def stand_in(target: Path) -> None:
    """Write MNIST look-alikes. No 8 x 8 original is behind both a training and a test image."""
    small = _small_digits()
    rng = np.random.default_rng(0)
    held_out, kept = np.split(rng.permutation(len(small.labels)), [len(small.labels) // 4])
    for prefix, originals in (("train", kept), ("t10k", held_out)):
        chosen = rng.choice(originals, STAND_IN_SIZES[prefix])
        images = np.stack([_enlarge(image, rng) for image in small.images[chosen]])
        _write_split(target, prefix, Split(images, small.labels[chosen]))
    _write_split(target, "8x8", small)


def load(folder: Path) -> Digits:
    """Read what `prepare` or `stand_in` wrote."""
    return Digits(*(_read_split(folder, prefix) for prefix in ("train", "t10k", "8x8")))


def readable(folder: Path) -> dict[str, bytes | Path]:
    """What a graded notebook finds in mnist/. The test set is held out, so the last training images take its place."""
    files: dict[str, bytes | Path] = {name: folder / name for name in _file_names("train")}
    train, count = _read_split(folder, "train"), len(_read_split(folder, "t10k").labels)
    return files | {name: _idx_bytes(array[-count:]) for name, array in zip(_file_names("t10k"), train, strict=True)}


def _small_digits() -> Split:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Split(digits.images.astype(np.uint8), digits.target.astype(np.uint8))


def _enlarge(image: Bytes, rng: np.random.Generator) -> Bytes:
    """Draw an 8 x 8 digit about 20 pixels tall, as MNIST does, slightly turned and shifted."""
    from scipy.ndimage import affine_transform

    angle = rng.uniform(-0.15, 0.15)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = rotation * 8 / rng.uniform(19, 21)
    centre = (SIDE - 1) / 2 + rng.uniform(-1, 1, size=2)
    large = affine_transform(
        image * (255 / 16), matrix, 3.5 - matrix @ centre, (SIDE, SIDE), order=1, mode="grid-constant"
    )
    pixels: Bytes = large.round().astype(np.uint8)
    return pixels


def _file_names(prefix: str) -> tuple[str, str]:
    return f"{prefix}-images-idx3-ubyte", f"{prefix}-labels-idx1-ubyte"


def _read_mnist_split(folder: Path, prefix: str) -> Split:
    images, labels = split = _read_split(folder, prefix)
    images_name, labels_name = _file_names(prefix)
    if images.shape[1:] != (SIDE, SIDE):
        raise ValueError(f"{images_name} holds images of shape {images.shape[1:]}, not ({SIDE}, {SIDE}).")
    if len(images) != len(labels):
        raise ValueError(f"{images_name} has {len(images)} images, but {labels_name} {len(labels)} labels.")
    if (found := np.unique(labels).tolist()) != list(range(CLASSES)):
        raise ValueError(f"{labels_name} must hold each of the labels 0 to 9 and no other, but has {found}.")
    return split


def _read_split(folder: Path, prefix: str) -> Split:
    images_name, labels_name = _file_names(prefix)
    return Split(_read_idx(_find(folder, images_name), 3), _read_idx(_find(folder, labels_name), 1))


def _find(folder: Path, name: str) -> Path:
    # The originals were gzipped under a name with a dot before "idx", which some unpackers restore.
    for candidate in (name, f"{name}.gz", name.replace("-idx", ".idx")):
        if (folder / candidate).is_file():
            return folder / candidate
    raise ValueError(f"{folder} has neither {name} nor {name}.gz.")


def _header(dimensions: int) -> struct.Struct:
    """IDX starts with a magic number, which names the type and rank, and then each axis's length."""
    return struct.Struct(f">{1 + dimensions}I")


def _magic(dimensions: int) -> int:
    return 0x800 + dimensions


def _read_idx(path: Path, dimensions: int) -> Bytes:
    content = path.read_bytes()
    if path.suffix == ".gz":
        try:
            content = gzip.decompress(content)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is not a complete gzip file: {error}") from error
    header = _header(dimensions)
    if len(content) < header.size or header.unpack_from(content)[0] != _magic(dimensions):
        raise ValueError(f"{path} is not an IDX file of bytes with {dimensions} dimension(s).")
    shape = header.unpack_from(content)[1:]
    values = np.frombuffer(content, np.uint8, offset=header.size)
    if values.size != math.prod(shape):
        raise ValueError(f"{path} holds {values.size} values, but its header promises {math.prod(shape)}.")
    return values.reshape(shape)


def _idx_bytes(array: Bytes) -> bytes:
    return _header(array.ndim).pack(_magic(array.ndim), *array.shape) + array.tobytes()


def _write_split(folder: Path, prefix: str, split: Split) -> None:
    for name, array in zip(_file_names(prefix), split, strict=True):
        (folder / name).write_bytes(_idx_bytes(array))
