"""main.py's stages on the whole data set. Each runs only when a test asks for it, and is timed.

Images go through a stage in equal parts, so the first part also shows how long the whole would take.
"""

import io
import math
from collections import defaultdict
from contextlib import contextmanager
from itertools import product
from typing import NamedTuple

import numpy as np
from hidden.shortcuts import Memories, use_matrix_kernels
from marked import first_rows

from mlgrade import Failure, accuracy, as_array, probes

LIMIT_SECONDS, LIMIT_IMAGES = 20 * 60, 3000
# What probes.fixed_workload takes on a machine that gets exactly LIMIT_SECONDS.
WORKLOAD_SECONDS = 0.5
VOCAB_SIZE, MAX_LEVEL, PCA_DIMENSIONS = 200, 2, 3
MOST_PARTS, KEPT_DESCRIPTORS = 10, 50_000
# A part is stopped at this multiple of its share of the limit.
FAR_TOO_SLOW = 2
FUNCTIONS = {"bag": "get_bags_of_words", "pyramid": "get_spatial_pyramid_feats"}


class Combination(NamedTuple):
    representation: str
    feature: str
    kernel: str

    def __str__(self):
        return f"{self.feature}, {self.representation}, {self.kernel} kernel"


# The cheapest first.
COMBINATIONS = [Combination(*choice) for choice in product(FUNCTIONS, ("HoG", "SIFT"), ("linear", "RBF"))]


def time_limit_here(workers, data):
    """The limit for this number of images, raised on a slow machine and never lowered on a fast one."""

    def time_workload(worker, _):
        worker.run(probes.load, "cv2")
        before = worker.seconds
        worker.run(probes.fixed_workload)
        return worker.seconds - before

    # Side by side, like the stages, since two busy cores can slow each other.
    times = [seconds for seconds in workers.map(time_workload, range(2)) if not isinstance(seconds, Failure)]
    slowness = max([1, *(seconds / WORKLOAD_SECONDS for seconds in times)])
    return LIMIT_SECONDS * slowness * (len(data.train.files) + len(data.test.files)) / LIMIT_IMAGES


@contextmanager
def unless_crashed():
    try:
        yield
    except Failure as failure:
        if failure.outcome.is_provisional or failure.outcome == "too slow":
            raise


class Pipeline:
    """A stage's name ends in its attempt, each of which has other k-means centres. Only attempt 0 keeps its rows."""

    is_calibrating = False

    def __init__(self, workers, data, seed):
        self.limit, self.test_images = time_limit_here(workers, data), len(data.test.files)
        self._workers, self._labels, self._seed = workers, data.train.labels, seed
        # Neither a file's name nor its place in a call tells its category. Training rows go back into main.py's
        # order afterwards, so that results match the student's own run; test rows stay shuffled.
        rng, train = np.random.default_rng([seed, 15]), len(data.train.files)
        test_order = rng.permutation(len(data.test.files))
        self._files = [*data.train.files, *(data.test.files[index] for index in test_order)]
        self._truth = data.test.labels[test_order]
        self._split_parts = count = min(MOST_PARTS, train // len(set(data.train.labels)))
        splits = np.arange(train), np.arange(train, len(self._files))
        self._parts = [rng.permutation(split[first::count]) for split in splits for first in range(count)]
        self._results, self._failures, self._descriptors, self._memories = defaultdict(dict), {}, {}, Memories()
        self._seconds = defaultdict(dict)  # by stage and part: what the whole stage would take at that pace

    def accuracy(self, combination, attempt=0):
        stage = (*combination, attempt)
        if not self._results[stage] and stage not in self._failures:
            if not attempt:
                self.sample(combination)  # which stops an SVM that is far too slow early on
            rows = self._rows(combination, attempt, len(self._parts))
            if attempt:
                del self._results[*combination[:2], attempt]  # no further SVM needs them
            train, test = np.split(rows, [len(self._labels)])
            self._classify(stage, train, self._labels, test)
        if stage in self._failures:
            raise self._failures[stage]
        return accuracy(first_rows(self._results[stage][0], len(self._truth)), self._truth)

    def sample(self, combination):
        """Do the least work from which the combination's time can be estimated."""
        vocabulary, stage = self._vocabulary(combination.feature, 0), (*combination, "sample")

        def reduce(student, _):
            student.write_files(vocabulary)
            student.get_features_from_pca.get_features_from_pca(PCA_DIMENSIONS, combination.feature)

        with unless_crashed():  # only its time matters: no result depends on PCA
            self._run(("pca", combination.feature, 0), "get_features_from_pca", reduce)
        if stage not in self._seconds:
            rows = self._rows(combination, 0, 1)
            with unless_crashed():  # right code may refuse so few images, as when it cross-validates
                self._classify(stage, rows, self._labels[np.sort(self._parts[0])], rows[::-1], self._split_parts)

    def seconds(self, combination):
        """What main.py takes at least, and what it is likely to take. Infinite if a stage was stopped."""
        representation, feature, _ = combination
        steps = [(step, feature, 0) for step in ("descriptors", "k-means", "pca", representation)]
        *fixed, rows, svm, sampled = (
            np.mean([*self._seconds.get(stage, {}).values()] or 0)
            for stage in (*steps, (*combination, 0), (*combination, "sample"))
        )
        # One part is believed only with a fifth taken off. An SVM's time grows with the square of the images.
        trust = 1 if len(self._seconds.get(steps[-1], ())) == len(self._parts) else 0.8
        least = math.inf if math.isinf(sampled) else sum(fixed) + trust * rows + svm
        return least, sum(fixed) + rows + (svm or sampled * self._split_parts)

    def _run(self, stage, module, work, parts=1, wanted=1, feature=None):
        """`work(student, part)` for the first `wanted` of the stage's parts. Our deadline stops it only for now.

        Stages with the same `feature` describe each picture once between them, and are each charged its time.
        """
        results = self._results[stage]

        def run_part(student, part):
            if stage in self._failures:
                return
            try:
                student.run(probes.load, module)  # main.py imports it once, and not for each part
                finish = self._memories.lend(student, (feature, part)) if feature else None
                before = student.seconds
                result, seconds, saved = work(student, part), student.seconds - before, 0
                if feature:
                    memory, saved = finish()
                    self._memories.write((feature, part), memory)
                results[part], self._seconds[stage][part] = result, (seconds + saved) * parts
            except Failure as failure:
                if failure.outcome.is_provisional:
                    raise
                self._failures[stage] = failure.with_traceback(None)  # whose frames would hold on to the rows
                self._seconds[stage][part] = math.inf if failure.outcome == "too slow" else 0

        missing = [part for part in range(wanted) if part not in results]
        outcomes = self._workers.map(run_part, missing, self.limit * min(1, FAR_TOO_SLOW / parts))
        if any(part not in results for part in missing):
            raise self._failures.get(stage) or next(filter(None, outcomes))
        return [results[part] for part in range(wanted)]

    def _give_images(self, student, part):
        files = {f"images/{place}.jpg": self._files[index] for place, index in enumerate(self._parts[part])}
        student.write_files(files)
        return np.array(list(files))

    def _in_order(self, parts):
        rows = [row for part in parts for row in part]
        return [rows[index] for index in np.argsort(np.concatenate(self._parts[: len(parts)]))]

    def _vocabulary(self, feature, attempt):
        """The first is the student's own. Further ones cluster a sample of the descriptors, which is all we keep."""

        def extract(student, part):
            return student.run(probes.descriptors_of_files, self._give_images(student, part), feature)

        def cluster(student, _):
            words = student.build_vocabulary.cluster(descriptors, VOCAB_SIZE, self._seed + 1000 * attempt)
            np.save(file := io.BytesIO(), as_array(words, (VOCAB_SIZE, None), "the vocabulary"))
            return {f"vocab_{feature}.npy": file.getvalue()}

        if (descriptors := self._descriptors.get(feature)) is None:
            stage, parts = ("descriptors", feature, 0), self._split_parts
            descriptors = self._in_order(self._run(stage, "build_vocabulary", extract, parts, parts, feature))
        vocabulary = self._run(("k-means", feature, attempt), "build_vocabulary", cluster)[0]
        if self._results.pop(("descriptors", feature, 0), None):
            rng, share = np.random.default_rng(0), KEPT_DESCRIPTORS / sum(map(len, descriptors))
            self._descriptors[feature] = [rows[rng.random(len(rows)) < share] for rows in descriptors]
        return vocabulary

    def _rows(self, combination, attempt, wanted):
        representation, feature, _ = combination
        name, vocabulary = FUNCTIONS[representation], self._vocabulary(feature, attempt)
        levels, what = (MAX_LEVEL,) if representation == "pyramid" else (), f"the result of {name} on real images"

        def work(student, part):
            student.write_files(vocabulary)
            paths = self._give_images(student, part)
            rows = first_rows(getattr(student[name], name)(paths, *levels, feature), len(paths))
            np.savez_compressed(file := io.BytesIO(), rows=as_array(rows, (len(paths), None), what))
            return file.getvalue()  # a pyramid is mostly zeros

        parts = self._run((representation, feature, attempt), name, work, len(self._parts), wanted, feature)
        return as_array(self._in_order([np.load(io.BytesIO(part))["rows"] for part in parts]), what=what)

    def _classify(self, stage, train, labels, test, parts=1):
        def work(student, _):
            if self.is_calibrating or stage[3] not in (0, "sample"):  # then only its result counts, and not its time
                student.run(use_matrix_kernels)
            return student.svm_classify.svm_classify(train, labels, test, stage[2])

        self._run(stage, "svm_classify", work, parts)
