"""Ways to get the same results from slow code sooner. The two functions run in a worker."""

import importlib
import pickle
import tempfile
import time
from contextlib import ExitStack, suppress

import numpy as np
from xxhash import xxh3_128_digest

from mlgrade import replacing

MOST_BYTES = 16 * 2**20  # for each part of the images and each feature


class Memories:
    """What workers remember, kept on the disk between them. The judge does not look inside."""

    def __init__(self):
        self._files = {}

    def read(self, key):
        if file := self._files.get(key):
            file.seek(0)
        return np.frombuffer(file.read() if file else b"", np.uint8)

    def lend(self, student, key):
        """The memory is no input of the test: it holds the student's own results, and times that vary by run."""
        memory = self.read(key)
        return student.run(lambda: remember_features(memory))

    def write(self, key, memory):
        if memory is None:
            return
        with suppress(OSError):  # on a full disk, the work is simply done again
            file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            if file.write(memory) == memory.nbytes:
                self._files[key] = file


def remember_features(memory):
    """From now on, feature_extraction answers from memory for a picture that it has described before.

    Returns a function that ends this, and gives the memory if it grew, and the seconds that the answers took at first.
    """
    module = importlib.import_module("feature_extraction")
    extract, known = module.feature_extraction, pickle.loads(memory) if memory.size else {}
    size, saved, repeats, entries = sum(entry[0].nbytes for entry in known.values()), 0, None, len(known)

    def key_of(img, feature):
        return img.shape, img.dtype.str, xxh3_128_digest(img.tobytes()), feature

    def remembering(*args, **kwargs):
        nonlocal size, saved, repeats
        if kwargs or [type(one) for one in args] != [np.ndarray, str] or repeats is False:
            return extract(*args, **kwargs)
        if (key := key_of(*args)) in known:
            kept, kind, seconds = known[key]
            if repeats:
                saved += seconds
                return kept.astype(kind)
            rows = extract(*args)  # once, in case the answer depends on more than the picture
            repeats = np.array_equal(rows, kept)
            return rows
        clock, cpu = time.perf_counter(), time.process_time()
        rows = extract(*args)
        clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
        # A call that waits, or draws on its picture, does more than its result and its CPU time tell.
        is_plain = type(rows) is np.ndarray and rows.dtype.kind in "fiu" and clock < 2 * cpu and key == key_of(*args)
        if is_plain and size < MOST_BYTES:
            with np.errstate(invalid="ignore"):
                small = rows.astype(np.uint8)  # SIFT's values are whole numbers
            known[key] = small if np.array_equal(small, rows) else np.copy(rows), rows.dtype, cpu
            size += known[key][0].nbytes
        return rows

    def finish():
        stack.close()
        return np.frombuffer(pickle.dumps(known), np.uint8) if len(known) > entries else None, saved

    (stack := ExitStack()).enter_context(replacing(module, "feature_extraction", remembering))
    return finish


def use_matrix_kernels():
    """SVC computes an RBF kernel one pair of rows at a time. A matrix product gives it up to rounding."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    fit = SVC.fit

    def quick_fit(model, X, *args, **kwargs):
        def kernel(rows, train):
            widths = {"scale": 1 / (X.shape[1] * (np.var(train) or 1)), "auto": 1 / X.shape[1]}
            return rbf_kernel(rows, train, widths.get(model.gamma, model.gamma))

        if model.kernel == "rbf" and type(X) is np.ndarray:
            model.kernel = kernel
        return fit(model, X, *args, **kwargs)

    SVC.fit = quick_fit
