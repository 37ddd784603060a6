"""Training with the student's own main.py, on a split whose test labels stay with the judge."""

import io
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mlgrade import accuracy, as_array, fail, mean_squared_error, probes, require, training_hint

SECONDS = 120
ATTEMPTS = 5
_PROBLEMS = {
    "shuffled labels": (
        "test_cnn still trains on shuffled labels.",
        "Set shuffle_train_label and num_epoch back after the report's experiment.",
    ),
    "own split": ("The loader no longer splits with train_test_split.", "Restore the given loaders in utils.py."),
    "model unused": ("main.py never ran this model.", "Train and test the model that the question is about."),
}


@dataclass
class Trained:
    returned: Any
    tested: tuple[np.ndarray, np.ndarray]
    outputs: np.ndarray
    run: dict[str, Any]
    random_state: Any
    truth: np.ndarray
    is_classifier: bool

    @cached_property
    def predicted(self):
        outputs = np.reshape(self.outputs, (len(self.truth), -1))
        require(np.isfinite(outputs).all(), "The trained model's output is not finite.", hint=training_hint(self.run))
        as_array(outputs, (None, 10 if self.is_classifier else 1), "the trained model's output")
        return outputs.argmax(axis=1) if self.is_classifier else outputs[:, 0]

    def hint(self):
        return training_hint(self.run, self.predicted) or "Try more epochs, or another learning rate."


def _split(table, seed, model):
    """The rows that train_test_split would choose after np.random.seed(seed), in main()'s order of calls."""
    random = np.random.RandomState(seed)
    for _ in range(2 if model == "TwoLayerNN" else 1):
        order = random.permutation(len(table))
    size = math.ceil(0.2 * len(table))
    # Reordered and slightly shaken, so that they cannot be looked up in the public data.
    held_out = table[random.permutation(order[:size])]
    disguised = held_out + random.normal(0, 1e-4, held_out.shape) * table.std(axis=0)
    disguised[:, 0] = 0
    return np.vstack([table[order[size:]], disguised]), held_out[:, 0]


def train(workers, data, model, seed, random_state=None):
    is_cnn = model == "CNN"
    rows, truth = _split(data.digits if is_cnn else data.wine, seed, model)
    text = io.BytesIO()
    np.savetxt(text, rows, "%.9g", delimiter="," if is_cnn else " ", header="" if is_cnn else "wine")
    with workers.start() as student:
        student.write_files({"data/digits.csv" if is_cnn else "data/wine.txt": text.getvalue()})
        seen = student.run(probes.train_with_main, model, seed, len(truth), random_state)
    if "problem" in seen:
        problem, hint = _PROBLEMS[seen["problem"]]
        fail(problem, hint=hint)
    return Trained(**seen, truth=truth, is_classifier=is_cnn)


def hold_to_target(grade, first, again, full, partial):
    """`again(n)` is the nth further run. Only a model that learned something can earn a target's points."""
    is_classifier = first.is_classifier
    grade.show_curve("Training loss", first.run["losses"])
    # A softmax or dropout in the model itself has cost its own test's points.
    in_model = {"softmax_twice": False} if np.allclose(np.sum(first.outputs, axis=-1), 1) else {}
    grade.check_training(first.run | in_model | {"random_in_evaluation": False})
    if is_classifier:
        grade.show_confusion("Held-out digits", first.truth.astype(int), first.predicted)

    def measure(attempt):
        trained = again(attempt) if attempt else first
        require(trained.run["parameters_changed"], "The model was not trained.", hint=trained.hint())
        if is_classifier:
            return accuracy(trained.predicted, trained.truth)
        # Always answering the mean quality would land in the partial band.
        follows = trained.predicted.std() > 1e-3 and np.corrcoef(trained.predicted, trained.truth)[0, 1] > 0.2
        require(follows, "The model has not learned: its predictions do not follow the quality.", hint=trained.hint())
        return mean_squared_error(trained.predicted, trained.truth)

    if is_classifier:
        grade.at_least(measure, full, partial, name="test accuracy", attempts=ATTEMPTS, margin=0.03, hint=first.hint)
    else:
        grade.at_most(measure, full, partial, name="test loss", attempts=ATTEMPTS, margin=0.1, hint=first.hint)
