"""The accuracy targets. They are not among the public tests only because they take a minute."""

import contextlib
from typing import NamedTuple

import numpy as np
import pytest
from neighbours import joined
from networks import images

from mlgrade import (
    Failure,
    about,
    accuracy,
    head_start,
    needs,
    probes,
    question,
    time_limit,
    training_hint,
    visibility,
    weight,
)

SECONDS, EPOCHS, ATTEMPTS, MARGIN = 300, 10, 3, 0.03


class Scored(NamedTuple):
    accuracy: float
    hint: str


class Training(NamedTuple):
    """`width` picks among the values of n that the CNN accepts: 0 the narrowest, -1 the widest."""

    network: str
    width: int = 0

    def __call__(self, student, data):
        is_cnn = self.network == "CNNClassifier"
        settings = {"n": student.run(probes.cnn_widths, images(50))[self.width]} if is_cnn else {}
        return student.run(probes.train, self.network, settings, tuple(data.train), EPOCHS)


class Examiner:
    """Scores a trained network, and others from further seeds if it falls short."""

    def __init__(self, workers, data, seed, grade):
        self.workers, self.data, self.seed, self.grade = workers, data, seed, grade

    def score(self, student, model, run):
        order = np.random.default_rng(self.seed).permutation(len(self.data.test.labels))
        predicted = joined(student.run(probes.predict, model, self.data.test.images[order]), len(order))
        self.grade.check_training(student.run(probes.evaluation_of, model))
        hint = training_hint(run, predicted) or "Try another learning rate or optimizer in train_net."
        return Scored(accuracy(predicted, self.data.test.labels[order]), hint)

    def again(self, network, attempt):
        with self.workers.start(seed=self.seed + 1000 * attempt) as student:
            return self.score(student, *Training(network, width=-1)(student, self.data))

    def hold(self, network, first, full, partial):
        def measure(attempt):
            return (self.again(network, attempt) if attempt else first).accuracy

        self.grade.at_least(measure, full, partial, name="accuracy", attempts=ATTEMPTS, margin=MARGIN, hint=first.hint)


@pytest.fixture
def examiner(workers, data, seed, grade):
    return Examiner(workers, data, seed, grade)


@weight(2)
@question("train_net")
@about("digits.DNN.train_net")
@visibility("visible")
@time_limit(SECONDS)
@needs("test_train_net_learns")
@head_start(Training("LinearClassifier"))
def test_linear_target(student, prepared, examiner):
    """After 10 epochs the linear classifier reaches about 90%."""
    examiner.hold("LinearClassifier", examiner.score(student, *prepared), full=0.88, partial=0.80)


@weight(2)
@question("MLP")
@about("digits.MLPClassifier")
@visibility("visible")
@time_limit(SECONDS)
@needs("test_train_net_learns", "test_mlp_runs")
@head_start(Training("MLPClassifier"))
def test_mlp_target(student, prepared, examiner):
    """After 10 epochs the MLP reaches about 95%."""
    examiner.hold("MLPClassifier", examiner.score(student, *prepared), full=0.93, partial=0.88)


@weight(3)
@question("CNN")
@about("digits.CNNClassifier")
@visibility("visible")
@time_limit(SECONDS)
@needs("test_train_net_learns", "test_cnn_runs")
@head_start(Training("CNNClassifier"))
def test_cnn_target(student, prepared, examiner, grade):
    """After 10 epochs the CNN reaches about 98%."""
    first, full, partial = examiner.score(student, *prepared), 0.965, 0.93
    # A CNN can be stuck at chance with n=5 or one seed and learn with n=10 or another, so a far miss is tried again.
    if first.accuracy < min(partial, grade.target(full, name="accuracy", margin=MARGIN)):
        with contextlib.suppress(Failure):
            first = max(first, examiner.again("CNNClassifier", ATTEMPTS))
    examiner.hold("CNNClassifier", first, full, partial)
