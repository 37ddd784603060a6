"""The accuracy targets. They are not among the public tests only because they take a minute."""

import contextlib
from typing import NamedTuple

import numpy as np
import pytest
from neighbours import joined
from networks import images

from mlgrade import Failure, about, accuracy, needs, probes, question, time_limit, training_hint, visibility, weight

SECONDS, EPOCHS, ATTEMPTS, MARGIN = 300, 10, 3, 0.03
TESTS = {
    "LinearClassifier": "test_linear_target",
    "MLPClassifier": "test_mlp_target",
    "CNNClassifier": "test_cnn_target",
}


class Trained(NamedTuple):
    accuracy: float
    hint: str


class Trainer:
    """Trains each network once, and those that this run will ask for side by side."""

    def __init__(self, workers, data, seed, planned):
        self.workers, self.data, self.seed, self.planned = workers, data, seed, planned
        self.results = {}

    def _train(self, student, name, width):
        """`width` picks among the values of n that the CNN accepts: 0 the narrowest, -1 the widest."""
        settings = {"n": student.run(probes.cnn_widths, images(50))[width]} if name == "CNNClassifier" else {}
        order = np.random.default_rng(self.seed).permutation(len(self.data.test.labels))
        train, test = tuple(self.data.train), self.data.test
        seen = student.run(probes.train_and_predict, name, settings, train, test.images[order], EPOCHS)
        predicted = joined(seen["batches"], len(order))
        hint = training_hint(seen["run"], predicted) or "Try another learning rate or optimizer in train_net."
        return Trained(accuracy(predicted, test.labels[order]), hint)

    def first(self, name):
        if name not in self.results:
            # Never an earlier network: its layers would be held to the rules of the question that is running.
            later = list(TESTS)[list(TESTS).index(name) + 1 :]
            names = [*(other for other in reversed(later) if TESTS[other] in self.planned), name]  # slowest first
            results = self.workers.map(lambda student, one: self._train(student, one, width=0), names)
            self.results.update(zip(names, results, strict=True))
        if isinstance(self.results[name], Failure):
            raise self.results[name]
        return self.results[name]

    def again(self, name, attempt):
        with self.workers.start(seed=self.seed + 1000 * attempt) as student:
            return self._train(student, name, width=-1)


@pytest.fixture(scope="session")
def trainer(workers, data, seed, request):
    return Trainer(workers, data, seed, {item.originalname for item in request.session.items})


def hold_to_target(grade, trainer, name, full, partial):
    first = trainer.first(name)
    # A CNN can be stuck at chance with n=5 or one seed and learn with n=10 or another, so a far miss is tried again.
    if name == "CNNClassifier" and first.accuracy < min(partial, grade.target(full, name="accuracy", margin=MARGIN)):
        with contextlib.suppress(Failure):
            first = max(first, trainer.again(name, ATTEMPTS))

    def measure(attempt):
        return trainer.again(name, attempt).accuracy if attempt else first.accuracy

    grade.at_least(measure, full, partial, name="accuracy", attempts=ATTEMPTS, margin=MARGIN, hint=first.hint)


@weight(3)
@question("train_net")
@about("digits.DNN.train_net")
@visibility("visible")
@time_limit(SECONDS)
@needs("test_train_net_learns")
def test_linear_target(trainer, grade):
    """After 10 epochs the linear classifier reaches about 90%."""
    hold_to_target(grade, trainer, "LinearClassifier", full=0.88, partial=0.80)


@weight(2)
@question("MLP")
@about("digits.MLPClassifier")
@visibility("visible")
@time_limit(SECONDS)
@needs("test_train_net_learns", "test_mlp_runs")
def test_mlp_target(trainer, grade):
    """After 10 epochs the MLP reaches about 95%."""
    hold_to_target(grade, trainer, "MLPClassifier", full=0.93, partial=0.88)


@weight(3)
@question("CNN")
@about("digits.CNNClassifier")
@visibility("visible")
@time_limit(SECONDS)
@needs("test_train_net_learns", "test_cnn_runs")
def test_cnn_target(trainer, grade):
    """After 10 epochs the CNN reaches about 98%."""
    hold_to_target(grade, trainer, "CNNClassifier", full=0.965, partial=0.93)
