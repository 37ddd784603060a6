"""Runs beside the student's code, and reports what it sees. The tests decide what that is worth."""

import contextlib
import functools
import importlib
import sys
import tempfile
from types import ModuleType
from typing import Any

import cv2
import numpy as np
from sklearn import svm

# The student's file keeps the feature_extraction that it imported first, so that must follow later calls.
_latest: dict[str, Any] = {}


def _function(name: str) -> Any:
    return getattr(importlib.import_module(name), name)


def load(module: str) -> None:
    importlib.import_module(module)


def project(vocabularies: dict[str, np.ndarray], feat_num: int, feature: str) -> Any:
    _save(vocabularies)
    points = _function("get_features_from_pca")(feat_num, feature)
    # np.linalg.eig may answer in complex numbers whose imaginary part is only rounding.
    return np.real_if_close(points, tol=1e-4) if isinstance(points, np.ndarray) else points


def _save(vocabularies: dict[str, np.ndarray]) -> None:
    for feature, words in vocabularies.items():
        np.save(f"vocab_{feature}.npy", words)


def _replace_extraction(function: Any) -> None:
    """The rest of the student's module stays, because their other files may import helpers from it."""
    try:
        module = importlib.import_module("feature_extraction")
    except Exception:  # its own question reports this
        module = sys.modules["feature_extraction"] = ModuleType("feature_extraction")
    vars(module)["feature_extraction"] = function


def on_marked_images(
    name: str,
    pictures: list[np.ndarray],
    vocabularies: dict[str, np.ndarray],
    meanings: dict[str, np.ndarray],
    shade_step: int,
    repeats: int,
    *arguments: Any,
) -> Any:
    """Call a histogram function while feature_extraction repeats one row of `meanings` for each grey mark."""

    known: dict[tuple, list[int]] = {}  # for code that is given the same few pictures 1,500 times

    def feature_extraction(img: np.ndarray, feature: str) -> np.ndarray:
        grey = np.atleast_3d(img)[:, :, 0]
        if (key := (grey.shape, grey.tobytes())) not in known:
            count, marks = cv2.connectedComponents((grey > shade_step / 2).astype(np.uint8)) if grey.size else (0, grey)
            known[key] = [round(np.median(grey[marks == mark]) / shade_step) - 1 for mark in range(1, count)]
        return _latest["meanings"][feature][known[key] * _latest["repeats"]]

    _latest.update(meanings=meanings, repeats=repeats)
    _save(vocabularies)
    _replace_extraction(feature_extraction)
    folder = tempfile.mkdtemp(dir=".")
    paths = [f"{folder}/{len(pictures) - index}.bmp" for index in range(len(pictures))]  # not in sorted order
    for path, picture in zip(paths, pictures, strict=True):
        cv2.imwrite(path, np.dstack([picture] * 3))
    try:
        return _function(name)(np.array(paths), *arguments)
    except IndexError:
        with contextlib.suppress(Exception):  # a loop over the course's 1,500 images, which has a test of its own
            return np.asarray(_function(name)(np.resize(paths, 1500), *arguments))
        raise


def classify(train: np.ndarray, labels: np.ndarray, test: np.ndarray, kernel_type: str) -> dict[str, Any]:
    """Call svm_classify once in this worker, and note each SVM that it trains."""
    fits, spreads = [], []

    def observe(kind: Any) -> None:
        fit, decide = kind.fit, kind.decision_function

        @functools.wraps(fit)
        def noted_fit(model: Any, X: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
            kernel = getattr(model, "kernel", "linear")
            named = kernel if isinstance(kernel, str) else "precomputed"
            fits.append({"kernel": named, "classes": len(np.unique(y)), "rows": len(y)})
            return fit(model, X, y, *args, **kwargs)

        @functools.wraps(decide)
        def noted_decision(model: Any, X: Any) -> Any:
            values = decide(model, X)
            spreads.append(float(np.ptp(values)) if len(values) > 1 else np.inf)
            return values

        kind.fit, kind.decision_function = noted_fit, noted_decision

    for kind in (svm.SVC, svm.NuSVC, svm.LinearSVC):
        observe(kind)
    predicted = _function("svm_classify")(train, labels, test, kernel_type)
    return {"predicted": predicted, "labels": labels, "fits": fits, "spreads": spreads}


def descriptors_of_files(paths: np.ndarray, feature: str) -> list[np.ndarray]:
    describe = importlib.import_module("build_vocabulary").describe
    return [describe(path, feature) for path in paths.tolist()]


def fixed_workload() -> None:
    """OpenCV, NumPy and plain Python in about equal parts, to tell how fast this machine is."""
    values = np.random.default_rng(0).random((400, 400), np.float32)
    for _ in range(100):
        cv2.GaussianBlur(values, (31, 31), 5)
        np.sort(values @ values)
        sum(number * number for number in range(30_000))
