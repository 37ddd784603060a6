"""main.py's stages on the whole data set: each runs at most once, is timed, and runs only when a test asks.

Images go through a stage in equal parts, so the first part also shows how long the whole would take.
"""

import io
import math
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from mlgrade import Failure, accuracy, as_array, probes
from mlgrade.result import Outcome

LIMIT_SECONDS, LIMIT_IMAGES = 20 * 60, 3000
# What probes.fixed_workload takes on a machine that gets exactly LIMIT_SECONDS.
WORKLOAD_SECONDS = 0.5
VOCAB_SIZE, MAX_LEVEL, PCA_DIMENSIONS = 200, 2, 3
MOST_PARTS = 10
# A part is stopped at this multiple of its share of the limit.
FAR_TOO_SLOW = 2
FUNCTIONS = {"bag": "get_bags_of_words", "pyramid": "get_spatial_pyramid_feats"}


class Combination(NamedTuple):
    representation: str
    feature: str
    kernel: str

    def __str__(self):
        return f"{self.feature}, {self.representation}, {self.kernel} kernel"


# The cheapest first, so that a search can stop early.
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


@dataclass
class Stage:
    """`work(student, part)` is timed, and each part may take `cap` seconds."""

    module: str
    parts: int
    cap: float
    work: Any
    results: dict[int, Any] = field(default_factory=dict)
    seconds: dict[int, float] = field(default_factory=dict)
    failure: Failure | None = None

    @property
    def is_stopped(self):
        return self.failure is not None and self.failure.outcome is Outcome.TOO_SLOW

    @property
    def spent(self):
        return sum(self.seconds.values())

    @property
    def projected(self):
        """The whole stage's time, if the parts to come are like those that finished."""
        finished = [self.seconds[part] for part in self.results]
        return max(self.spent, self.parts * np.mean(finished) if finished else 0)


class Pipeline:
    def __init__(self, workers, data, seed, limit):
        self.limit, self.seed, self.test_images = limit, seed, len(data.test.files)
        self._workers, self._data = workers, data
        self._stages: dict[tuple, Stage] = {}
        # Neither a file's name nor its place in a call tells its category. Training rows go back into main.py's
        # order afterwards, so that results match the student's own run; test rows stay shuffled.
        rng, train = np.random.default_rng([seed, 15]), len(data.train.files)
        test_order = rng.permutation(len(data.test.files))
        self._files = [*data.train.files, *(data.test.files[index] for index in test_order)]
        self._truth = data.test.labels[test_order]
        self._split_parts = count = min(MOST_PARTS, train // len(set(data.train.labels)))
        splits = np.arange(train), np.arange(train, len(self._files))
        self._parts = [rng.permutation(split[first::count]) for split in splits for first in range(count)]

    def reseeded(self, attempt):
        """The same with other k-means centres."""
        return Pipeline(self._workers, self._data, self.seed + 1000 * attempt, self.limit)

    def accuracy(self, combination):
        self._classify(combination, on_sample=True)
        return accuracy(self._classify(combination), self._truth)

    def sample(self, combination):
        """Do the least work from which the combination's time can be estimated."""
        self._reduce(combination.feature)
        self._classify(combination, on_sample=True)

    def seconds_at_least(self, combination):
        """Infinite if a stage was stopped. A projection is believed only with a fifth taken off."""
        stages = self._stages_of(combination)
        if any(stage.is_stopped for stage in [*stages, *self._known(("sample", *combination))]):
            return math.inf
        return sum(max(stage.spent, 0.8 * stage.projected) for stage in stages)

    def is_too_slow(self, combination):
        return self.seconds_at_least(combination) > self.limit

    def is_clearly_in_time(self, combination):
        """After `sample`. An SVM's time grows about with the square of the number of images."""
        seconds = sum(stage.projected for stage in self._stages_of(combination))
        if not any(stage.results for stage in self._known(("svm", *combination))):
            seconds += self._stages["sample", *combination].spent * self._split_parts**2
        return seconds < self.limit / 2

    def _known(self, *keys):
        return [self._stages[key] for key in keys if key in self._stages]

    def _stages_of(self, combination):
        steps = ("descriptors", "k-means", "pca", combination.representation)
        return self._known(*((step, combination.feature) for step in steps), ("svm", *combination))

    def _run(self, key, new_stage, wanted=None):
        """The results of the stage's first `wanted` parts, or of all. Our deadline stops it only for now."""
        stage = self._stages.setdefault(key, new_stage)

        def run_part(student, part):
            if stage.failure:
                return
            before = None
            try:
                student.run(probes.load, stage.module)  # main.py imports it once, and not for each part
                before = student.seconds
                stage.results[part] = stage.work(student, part)
            except Failure as failure:
                if failure.outcome is Outcome.UNFINISHED:
                    raise
                stage.failure = failure
            finally:
                if before is not None:
                    stage.seconds[part] = max(stage.seconds.get(part, 0), student.seconds - before)

        parts = range(wanted or stage.parts)
        outcomes = self._workers.map(run_part, [part for part in parts if part not in stage.results], stage.cap)
        if all(part in stage.results for part in parts):
            return [stage.results[part] for part in parts]
        raise stage.failure or next(filter(None, outcomes))

    def _run_whole(self, key, module, work, share=1):
        return self._run(key, Stage(module, 1, self.limit * share, lambda student, _: work(student)))[0]

    def _run_on_images(self, key, module, parts, work, wanted=None):
        def on_part(student, part):
            files = {f"images/{place}.jpg": self._files[index] for place, index in enumerate(self._parts[part])}
            student.write_files(files)
            return work(student, np.array(list(files)))

        return self._run(key, Stage(module, parts, FAR_TOO_SLOW * self.limit / parts, on_part), wanted)

    def _in_order(self, results):
        rows = [row for part in results for row in part]
        return [rows[index] for index in np.argsort(np.concatenate(self._parts[: len(results)]))]

    def _vocabulary_file(self, feature):
        def extract(student, paths):
            return student.run(probes.descriptors_of_files, paths, feature)

        def cluster(student):
            return student.build_vocabulary.cluster(self._in_order(parts), VOCAB_SIZE, self.seed)

        parts = self._run_on_images(("descriptors", feature), "build_vocabulary", self._split_parts, extract)
        words = self._run_whole(("k-means", feature), "build_vocabulary", cluster)
        for descriptors in parts:
            descriptors.clear()  # the largest thing that the judge holds
        np.save(file := io.BytesIO(), as_array(words, (VOCAB_SIZE, None), "the vocabulary"))
        return {f"vocab_{feature}.npy": file.getvalue()}

    def _reduce(self, feature):
        """Only its time matters here: PCA has its own question, and no result depends on it."""
        vocabulary = self._vocabulary_file(feature)

        def work(student):
            student.write_files(vocabulary)
            student.get_features_from_pca.get_features_from_pca(PCA_DIMENSIONS, feature)

        self._unless_crashed(lambda: self._run_whole(("pca", feature), "get_features_from_pca", work))

    def _unless_crashed(self, run):
        try:
            run()
        except Failure as failure:
            if failure.outcome in (Outcome.TOO_SLOW, Outcome.UNFINISHED):
                raise

    def _rows(self, combination, wanted):
        representation, feature, _ = combination
        name, vocabulary = FUNCTIONS[representation], self._vocabulary_file(feature)
        levels = (MAX_LEVEL,) if representation == "pyramid" else ()

        def work(student, paths):
            student.write_files(vocabulary)
            rows = getattr(student[name], name)(paths, *levels, feature)
            return as_array(rows, (len(paths), None), f"the result of {name} on real images")

        results = self._run_on_images((representation, feature), name, len(self._parts), work, wanted)
        return as_array(self._in_order(results), what=f"the result of {name} on real images")

    def _classify(self, combination, on_sample=False):
        rows, labels = self._rows(combination, 1 if on_sample else None), self._data.train.labels

        def run(key, train, labels, test, share=1):
            def work(student):
                return student.svm_classify.svm_classify(train, labels, test, combination.kernel)

            return self._run_whole((key, *combination), "svm_classify", work, share)

        if not on_sample:
            return run("svm", rows[: len(labels)], labels, rows[len(labels) :])
        # Right code may refuse so few images, as when it cross-validates.
        sampled = labels[np.sort(self._parts[0])]
        return self._unless_crashed(lambda: run("sample", rows, sampled, rows[::-1], 1 / self._split_parts))
