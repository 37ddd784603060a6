"""Problems for the classifiers of 8 x 8 images, and comparing labels where tied votes may go either way."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mlgrade import Slip, as_array, fail, probes, require, which_mistake

TIED = -1
BATCH = 50
SKIPS = "The nearest image is skipped: the positions are off by one. A new image is not its own neighbour."
# Rounding, as in float32, may swap two neighbours that are almost equally far away.
_SLACK = 0.01


class Problem(NamedTuple):
    train: tuple[np.ndarray, np.ndarray]
    images: np.ndarray
    truth: np.ndarray


def digit_problem(data: Any, seed: int, wrong_labels: float = 0, train: int = 300, test: int = 130) -> Problem:
    """Shaken so that no two distances are equal. Wrong labels make every vote matter."""
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(data.small.labels))[: train + test]
    images = data.small.images[chosen].reshape(-1, 64) + random.uniform(0, 0.5, (len(chosen), 64))
    labels = data.small.labels[chosen].astype(np.int64)
    taught = np.where(random.random(train) < wrong_labels, random.integers(10, size=train), labels[:train])
    return Problem((images[:train], taught), images[train:], labels[train:])


def cloud_problem(seed: int, train: int = 200, test: int = 130) -> Problem:
    """Random labels on a tilted cloud far from the origin: one component more or less changes many neighbours."""
    random = np.random.default_rng(seed)
    tilt = np.linalg.qr(random.normal(size=(64, 64)))[0]
    points = (random.normal(size=(train + test, 64)) * np.linspace(3, 1, 64)) @ tilt + random.uniform(4, 12, 64)
    labels = random.choice([4, 9], train + test)
    return Problem((points[:train], labels[:train]), points[train:], labels[train:])


def joined(batches: list[Any], total: int, size: int = BATCH) -> np.ndarray:
    sizes = [min(size, total - start) for start in range(0, total, size)]
    return np.concatenate([as_array(one, (n,), "the prediction") for one, n in zip(batches, sizes, strict=True)])


def predict(worker: Any, name: str, problem: Problem, batch: int = BATCH, **settings: Any) -> np.ndarray:
    batches = worker.run(probes.classify, name, settings, problem.train, problem.images, batch)
    return joined(batches, len(problem.images), batch)


def untied(reference: Any, name: str, problem: Problem, **settings: Any) -> np.ndarray:
    """The reference gives a tie to the smallest label, so with the labels reversed its ties come out differently."""
    images, labels = problem.train
    low = predict(reference, name, problem, **settings)
    high = 9 - predict(reference, name, problem._replace(train=(images, 9 - labels)), **settings)
    return np.where(low == high, low, TIED)


def winners(voters: np.ndarray) -> np.ndarray:
    votes = (voters[:, :, None] == np.arange(10)).sum(axis=1)
    return np.where((votes == votes.max(axis=1, keepdims=True)).sum(axis=1) == 1, votes.argmax(axis=1), TIED)


def differing(predicted: np.ndarray, expected: np.ndarray) -> int:
    """How many labels differ, or 0 if rounding could explain them."""
    count = int(np.sum((predicted != expected) & (expected != TIED) & (predicted != TIED)))
    return count if count > _SLACK * len(expected) else 0


def check_labels(
    predicted: np.ndarray, expected: np.ndarray, mistakes: Mapping[str, np.ndarray] | None = None, hint: str = ""
) -> None:
    """`mistakes` maps a hint to the labels that its mistake gives."""
    require(np.isin(predicted, range(10)).all(), "Some predictions are not labels at all.")
    known = which_mistake(predicted, expected, mistakes or {}, lambda one, other: not differing(other, one))
    if count := differing(predicted, expected):
        problem = "Some predicted labels are wrong."
        detail = f"{count} of {len(expected)} differ, not counting tied votes."
        if len(set(predicted)) == 1:
            hint = "One class is always predicted, whatever the input."
        elif known:
            raise Slip(problem, known, detail)
        fail(problem, hint=hint, detail=detail)


def check_votes(student: Any, reference: Any, name: str, problem: Problem, k: int, **settings: Any) -> None:
    expected = untied(reference, name, problem, k=k, **settings)
    mistakes = {
        f"With k={k}, these are the labels that k={other} gives.": untied(reference, name, problem, k=other, **settings)
        for other in (1, 3)
    }
    hint = "Each of the k nearest has one vote, and the most common label wins."
    check_labels(predict(student, name, problem, k=k, **settings), expected, mistakes, hint)


def check_components(student: Any, reference: Any, problem: Problem, **settings: int) -> None:
    """Without settings, for the defaults."""
    (train, labels), mean = problem.train, problem.train[0].mean(axis=0)
    count, spread = settings.get("components", 25), train.std(axis=0) + 1e-9

    def labels_for(components=count, **changes):
        return untied(reference, "PCAKNNClassifier", problem._replace(**changes), components=components, k=3)

    mistakes = {
        "One component too many is used.": labels_for(count + 1),
        "One component too few is used.": labels_for(count - 1),
        "All 64 dimensions are used.": labels_for(64),
        # With its mirror image, the cloud has mean zero and the axes of an uncentred SVD.
        "The SVD is of data that was not centred.": labels_for(train=(np.r_[train, -train], np.r_[labels, labels])),
        "The training images are centred, but new images are not.": labels_for(images=problem.images + mean),
        "New images are centred, but the training images are not.": labels_for(images=problem.images - mean),
        "The pixels are rescaled.": labels_for(train=(train / spread, labels), images=problem.images / spread),
    }
    hint = "Check the centring, which factor of the SVD holds the directions, and that nothing is rescaled."
    predicted = predict(student, "PCAKNNClassifier", problem, len(problem.images), **settings)
    check_labels(predicted, labels_for(), mistakes, hint)
