"""Reading what the student drew and printed."""

import re
from typing import Any

import numpy as np

from mlgrade import Failure, Slip, as_array, as_number, as_tuple, fail, probes, require

Figures = list[dict[str, Any]]
_LUMINANCE = np.array([0.299, 0.587, 0.114])


def pictures(figures: Figures) -> list[np.ndarray]:
    """Every image drawn, as one channel."""
    drawn = [np.asarray(image["pixels"]) for one in figures for axes in one["axes"] for image in axes["images"]]
    require(drawn, "No image was drawn.", hint="Draw with matplotlib's imshow.")
    return [
        pixels[..., :3] @ _LUMINANCE / (255 if pixels.dtype == np.uint8 else 1) if pixels.ndim == 3 else pixels
        for pixels in drawn
    ]


def tiles(figures: Figures, side: int) -> list[np.ndarray]:
    """The square images drawn, also where several were joined into one."""
    drawn = pictures(figures)
    found = [
        tile.astype(float)
        for picture in drawn
        if not np.any(np.remainder(picture.shape, side))
        for row in np.vsplit(picture, len(picture) // side)
        for tile in np.hsplit(row, row.shape[1] // side)
    ]
    require(found, f"No image has {side} x {side} pixels.", detail=f"The first has shape {drawn[0].shape}.")
    return found


def exhibit(grade: Any, figures: Figures) -> None:
    for figure in figures[:1]:
        grade.show_image("Your figure", figure["png"])


def _ink(images: np.ndarray) -> np.ndarray:
    return np.packbits(images.reshape(len(images), -1) > 0, axis=1)


def _label_of(tile: np.ndarray, split: Any, ink: np.ndarray) -> int | None:
    """The tile may be rescaled or inverted."""
    for shown in (tile - tile.min(), tile.max() - tile):
        for index in np.flatnonzero((ink == _ink(shown[np.newaxis])).all(axis=1)):
            if np.corrcoef(shown.ravel(), split.images[index].ravel())[0, 1] > 0.999:
                return int(split.labels[index])
    return None


def check_one_of_each(figures: Figures, split: Any) -> None:
    ink, shown = _ink(split.images), tiles(figures, split.images.shape[1])
    require(len(shown) == 10, f"{len(shown)} images were drawn, not 10.")
    labels = [_label_of(tile, split, ink) for tile in shown]
    if None in labels:
        if all(_label_of(tile.T, split, ink) is not None for tile in shown):
            raise Slip("An image is not one of the data set's.", "The images look transposed.")
        fail("An image is not one of the data set's.")
    if len(set(labels)) < 10:
        raise Slip("Some digits are missing from the figure.", detail=f"It shows {labels}.")


def check_grid(figures: Figures, side: int) -> None:
    with_images = [figure for figure in figures if any(axes["images"] for axes in figure["axes"])]
    require(len(with_images) == 1, f"The images are in {len(with_images)} figures, not in one.")
    blocks = np.floor_divide(pictures(with_images)[0].shape, side)
    rows, columns = np.multiply(with_images[0]["grid"], blocks)
    if (rows, columns) != (2, 5):
        raise Slip(f"The grid is {rows} x {columns}, not 2 rows by 5 columns.")


def _ranks(images: Any) -> np.ndarray:
    """Standardised, so that the product of two rows is their rank correlation."""
    ranks = np.reshape(images, (len(images), -1)).argsort(axis=1).argsort(axis=1)
    ranks = ranks - ranks.mean(axis=1, keepdims=True)
    return ranks / np.linalg.norm(ranks, axis=1, keepdims=True)


def _likeness(weights: Any, images: Any) -> np.ndarray:
    return np.max([_ranks(one) @ _ranks(images).T for one in weights], axis=0)


def _drawing_slip(seen: dict[str, Any]) -> str:
    shown = np.array(tiles(seen["figures"], 28))
    if _likeness(seen["weights"], shown.swapaxes(1, 2)).max() > 0.99:
        return "The images look transposed."
    if _likeness(seen["weights"], -shown).max() > 0.99:
        return "The sign is flipped."
    others = (name for name, weights in seen["others"].items() if _likeness([weights], shown).max() > 0.99)
    return next((f"These are the weights of {name}. Is a variable left from an earlier cell?" for name in others), "")


def weight_images(seen: dict[str, Any], unit: str) -> list[np.ndarray]:
    """The images of the first ten units. Any scaling that keeps the order of the weights is accepted."""
    shown, problem = tiles(seen["figures"], 28), f"The figure does not show the weights of {unit} 0 to 9."
    likeness = _likeness(seen["weights"], shown)
    found = likeness.max(axis=1) > 0.99
    if found[:10].all():
        return [shown[index] for index in likeness[:10].argmax(axis=1)]
    if found.any():
        raise Slip(problem, f"The figure shows {unit} {', '.join(map(str, np.flatnonzero(found)))}, counting from 0.")
    if hint := _drawing_slip(seen):
        raise Slip(problem, hint)
    fail(problem, hint="Check which axis of the weights runs over the pixels, and that scaling keeps their order.")


def mentions_accuracy(output: dict[str, Any], percent: float) -> bool:
    """Printed or in a title, as a percentage or a fraction. Printed matrices do not count."""
    titles = [part["title"] for figure in output["figures"] for part in [figure, *figure["axes"]]]
    text = re.sub(r"\[\[.*?\]\]", "", "\n".join([output["printed"], *titles]), flags=re.DOTALL)
    return any(
        abs(float(number[0]) * scale - percent) <= min(0.5, 0.5 * scale / 10 ** len(number[1] or "")) + 1e-4
        for number in re.finditer(r"\d+(?:\.(\d+))?", text)
        for scale in (1, 100)
    )


def matrix_and_accuracy(returned: Any) -> tuple[np.ndarray, float]:
    matrix, percent = as_tuple(returned, ["matrix", "accuracy"], "the result of Confusion")
    return as_array(matrix, (10, 10), "the confusion matrix"), as_number(percent, "the accuracy")


def few_examples(data: Any) -> tuple[Any, Any]:
    """Training and test examples for an answer cell, in whole batches."""
    images, labels = data.train
    return (images[:100], labels[:100]), (images[100:300], labels[100:300])


def check_confusion_cell(student: Any, data: Any, cell: str, variable: str) -> tuple[dict[str, Any], float]:
    """The cell's output and the accuracy. A known Confusion takes the student's place, so its faults cost once."""
    images, labels = data.train.images[:1000].reshape(1000, -1), data.train.labels[:1000]
    means = np.array([images[labels == digit].mean(axis=0) for digit in range(10)]) - images.mean(axis=0)
    templates = means / 255 + np.random.default_rng(0).normal(0, 0.15, (3, *means.shape))
    seen = student.run(probes.confusion_cell, cell, variable, templates, *few_examples(data))
    drawn = [picture for picture in pictures(seen["figures"]) if picture.shape == (10, 10)]

    def is_drawn(result: Any) -> bool:
        matrix = matrix_and_accuracy(result)[0]
        return any(np.allclose(one / scale, matrix, atol=0.006) for one in drawn for scale in (1, 100))

    for result in filter(is_drawn, seen["on test"]):
        return seen, matrix_and_accuracy(result)[1]
    hint = "It is that of the training images." if is_drawn(seen["on train"]) else ""
    hint = "It is that of another classifier." if any(map(is_drawn, seen["of others"])) else hint
    raise (Slip if hint else Failure)(f"The figure is not the confusion matrix of {variable} on the test images.", hint)
