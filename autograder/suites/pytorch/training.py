"""Training with the student's own main.py, on a split whose test labels stay with the judge."""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlgrade import Failure, accuracy, as_array, fail, mean_squared_error, probes, require, training_hint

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

    @property
    def predicted(self):
        return self.outputs.argmax(axis=1) if self.outputs.shape[1] > 1 else self.outputs[:, 0]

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
    try:
        seen["outputs"] = as_array(seen["outputs"], (len(truth), 10 if is_cnn else 1), f"the trained {model}'s output")
    except Failure as failure:
        failure.hint = training_hint(seen["run"]) or failure.hint
        raise
    return Trained(**seen, truth=truth)


def hold_to_target(grade, first, again, full, partial):
    """`again(n)` is the nth further run. Only a model that learned something can earn a target's points."""
    is_classifier = first.outputs.shape[1] > 1
    grade.show_curve("Training loss", first.run["losses"])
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
