"""Recognises scenes with a bag of visual words and SVMs.

Run it from this folder. Choose a combination with the options, or change the values of the settings at the
top of the file. Do not edit anything else in it.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from build_vocabulary import build_vocabulary
from create_results_webpage import create_results_webpage
from get_bags_of_words import get_bags_of_words
from get_image_paths import get_image_paths
from get_spatial_pyramid_feats import get_spatial_pyramid_feats
from pca_visualize import pca_visualize
from svm_classify import svm_classify
from tqdm import tqdm

feature = "HoG"  # or "SIFT"
kernel_type = "linear"  # or "RBF"
representation = "bag of words"  # or "spatial_pyramid_feats"
pca_out_dim = 3
max_level = 2
classifier = "SVM"
data_path = "../data"
num_train_per_cat = 100
vocab_size = 200

# fmt: off
categories = [
    "Kitchen", "Store", "Bedroom", "LivingRoom", "Office", "Industrial", "Suburb", "InsideCity",
    "TallBuilding", "Street", "Highway", "OpenCountry", "Coast", "Mountain", "Forest",
]
abbr_categories = [
    "Kit", "Sto", "Bed", "Liv", "Off", "Ind", "Sub", "Cty", "Bld", "St", "HW", "OC", "Cst", "Mnt", "For",
]
# fmt: on

REPRESENTATIONS = {"bag of words": "bag", "spatial_pyramid_feats": "pyramid"}
IMAGES_PER_CALL = 50


def parse_options() -> argparse.Namespace:
    if representation not in REPRESENTATIONS:
        raise ValueError(f"representation must be one of {list(REPRESENTATIONS)}, not {representation!r}")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feature", choices=["HoG", "SIFT"], default=feature)
    parser.add_argument("--kernel", choices=["linear", "RBF"], default=kernel_type)
    parser.add_argument("--representation", choices=["bag", "pyramid"], default=REPRESENTATIONS[representation])
    parser.add_argument("--rebuild", action="store_true", help="build the vocabulary even if one is saved")
    return parser.parse_args()


@contextmanager
def stage(title: str) -> Iterator[None]:
    print(f"{title} ...", flush=True)
    start = time.perf_counter()
    yield
    print(f"  took {time.perf_counter() - start:.1f} s", flush=True)


def prepare_vocabulary(train_paths: np.ndarray, options: argparse.Namespace) -> None:
    saved = Path(f"vocab_{options.feature}.npy")
    if saved.exists() and not options.rebuild and len(np.load(saved)) == vocab_size:
        print(f"Reusing {saved}. After a change to feature_extraction.py, run with --rebuild.")
        return
    with stage(f"Building {saved}"):
        progress = tqdm(train_paths, unit="image", leave=False, disable=None)
        np.save(saved, build_vocabulary(progress, vocab_size, options.feature))


def represent(paths: np.ndarray, options: argparse.Namespace) -> np.ndarray:
    """Return one row per image, working in batches so that there is progress to show."""
    rows = []
    with tqdm(total=len(paths), unit="image", leave=False, disable=None) as progress:
        for start in range(0, len(paths), IMAGES_PER_CALL):
            batch = paths[start : start + IMAGES_PER_CALL]
            if options.representation == "bag":
                rows.append(get_bags_of_words(batch, options.feature))
            else:
                rows.append(get_spatial_pyramid_feats(batch, max_level, options.feature))
            progress.update(len(batch))
    return np.concatenate(rows)


def main() -> None:
    options = parse_options()
    train_paths, test_paths, train_labels, test_labels = get_image_paths(data_path, categories, num_train_per_cat)
    prepare_vocabulary(train_paths, options)
    try:
        pca_visualize(pca_out_dim, options.feature, vocab_size)
    except NotImplementedError:
        print("Skipping the PCA plot: get_features_from_pca is not written yet.")
    with stage(f"Computing the {options.feature} {options.representation} of each image"):
        train_feats, test_feats = represent(train_paths, options), represent(test_paths, options)
    with stage(f"Classifying with the {options.kernel} {classifier}"):
        predicted = svm_classify(train_feats, train_labels, test_feats, options.kernel)
    create_results_webpage(train_paths, test_paths, train_labels, test_labels, categories, abbr_categories, predicted)


if __name__ == "__main__":
    main()
