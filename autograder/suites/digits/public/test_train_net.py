from itertools import pairwise

import numpy as np
from neighbours import joined
from plots import check_confusion_cell

from mlgrade import about, accuracy, probes, require, training_hint, weight

EPOCHS, BATCH = 3, 2


def watch(student, data):
    """A short run on one image of each digit."""
    labels, first = np.unique(data.train.labels, return_index=True)
    seen = student.run(probes.watch_steps, (data.train.images[first], labels), EPOCHS, BATCH)
    require(seen["steps"], "Training did nothing.", hint=training_hint({"backward_passes": 0}))
    return seen


@weight(1.5)
@about("digits.DNN.train_net")
def test_train_net_updates(student, data):
    """train_net makes one update for each batch."""
    seen = watch(student, data)
    path = [*(step["weights"] for step in seen["steps"]), seen["weights"]]
    changes = [not np.array_equal(*pair) for pair in pairwise(path)]
    require(any(changes), "The weights did not change.", hint=training_hint(seen["run"] | {"losses": []}))
    detail = f"They changed after {sum(changes)} of {len(changes)} batches."
    # A schedule may begin or end at a rate of zero.
    require(all(changes[1:-1]), "The parameters are not updated after every batch.", detail=detail)


@weight(1)
@about("digits.DNN.train_net")
def test_train_net_is_sound(student, data, grade):
    """Each update uses its own batch's gradients, of a loss on the logits, with one optimizer for all parameters."""
    seen = watch(student, data)
    is_stale = any(step["stale"] for step in seen["steps"])
    require(not is_stale, "The updates are wrong.", hint=training_hint({"gradients_accumulate": True}))
    grade.check_training(seen["run"], keeps=0)


@weight(1.5)
@about("digits.DNN.train_net")
def test_train_net_batches(student, data):
    """train_net follows epochs and batchSize, and uses every image once in each epoch."""
    batches = [step["labels"] for step in watch(student, data)["steps"]]
    sizes, uses = sorted({len(batch) for batch in batches}), np.bincount(np.concatenate(batches), minlength=10)
    is_on_time = len(batches) == EPOCHS * 10 // BATCH  # then a larger batch holds augmented copies
    detail = f"With batchSize={BATCH}, the sizes were {sizes}."
    require(sizes == [BATCH] or is_on_time, "`batchSize` is not followed.", detail=detail)
    detail = f"With epochs={EPOCHS}, images were used between {uses.min()} and {uses.max()} times."
    require(uses.min() == uses.max(), "An epoch does not use every image once.", detail=detail)
    require(is_on_time, "`epochs` is not followed.", detail=f"With epochs={EPOCHS}, it ran {uses[0]}.")


@weight(0.5)
@about("digits.DNN.train_net")
def test_train_net_learns(student, data, grade):
    """A short run of train_net teaches the linear classifier something."""
    images, labels = data.train
    train, truth = (images[:3000], labels[:3000]), labels[3000:3500]
    model, run = student.run(probes.train, "LinearClassifier", {}, train, epochs=5)
    predicted = joined(student.run(probes.predict, model, images[3000:3500]), len(truth))
    grade.show_curve("Training loss", run["losses"])
    grade.show_confusion("Held-out digits after a short run", truth, predicted)
    score = accuracy(predicted, truth)
    hint = training_hint(run, predicted) or "Does each image meet its own label, and does the loss suit logits?"
    detail = f"Got {score:.0%} after 300 batches, expected at least 25%; guessing gives 10%."
    require(score >= 0.25, "The classifier has not learned.", hint=hint, detail=detail)


@weight(1.5)
@about("digits.linear_confusion")
def test_linear_confusion_cell(student, data, grade):
    """The answer cell linear_confusion draws the linear classifier's confusion matrix."""
    with grade.allowing_slips():
        check_confusion_cell(student, data, "linear_confusion", "linearClassifier")
