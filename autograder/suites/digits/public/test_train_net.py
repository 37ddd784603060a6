from itertools import pairwise

import numpy as np
from neighbours import joined
from plots import check_confusion_cell

from mlgrade import about, accuracy, needs, probes, require, training_hint, weight

IMAGES, EPOCHS, BATCH = 60, 3, 20


def watch(student, data):
    """The backward passes of a short run, each with the positions of its images, and the final weights."""
    images, labels = data.train.images[:IMAGES], data.train.labels[:IMAGES]
    seen = student.run(probes.watch_steps, (images, labels), EPOCHS, BATCH)
    require(seen["steps"], "Training did nothing.", hint=training_hint({"backward_passes": 0}))
    known = images.reshape(IMAGES, -1).astype(float)
    known /= np.linalg.norm(known, axis=1, keepdims=True)
    for step in seen["steps"]:
        step["positions"] = (step["images"].reshape(-1, known.shape[1]) @ known.T).argmax(axis=1)
    return seen["steps"], seen["weights"]


@weight(2)
@about("digits.DNN.train_net")
def test_train_net_updates(student, data):
    """train_net makes one update for each batch, from that batch's gradients alone."""
    steps, final = watch(student, data)
    changes = [not np.array_equal(*pair) for pair in pairwise([*(step["weights"] for step in steps), final])]
    run = {"parameters_changed": any(changes), "gradients_accumulate": any(step["stale"] for step in steps)}
    require(not training_hint(run), "The updates are wrong.", hint=training_hint(run))
    detail = f"They changed after {sum(changes)} of {len(changes)} batches."
    require(all(changes), "The parameters are not updated after every batch.", detail=detail)


@weight(1)
@about("digits.DNN.train_net")
def test_train_net_batches(student, data):
    """train_net follows epochs and batchSize, and uses every image once in each epoch."""
    batches = [step["positions"] for step in watch(student, data)[0]]
    sizes = sorted({len(batch) for batch in batches})
    require(sizes == [BATCH], "`batchSize` is not followed.", detail=f"With batchSize={BATCH}, the sizes were {sizes}.")
    uses = np.bincount(np.concatenate(batches), minlength=IMAGES)
    detail = f"With epochs={EPOCHS}, images were used between {uses.min()} and {uses.max()} times."
    require(uses.min() == uses.max(), "An epoch does not use every image once.", detail=detail)
    require(uses[0] == EPOCHS, "`epochs` is not followed.", detail=f"With epochs={EPOCHS}, it ran {uses[0]}.")


@weight(1)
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


@weight(1)
@about("digits.linear_confusion")
@needs("test_confusion_diagonal")
def test_linear_confusion_cell(student, data):
    """The answer cell linear_confusion draws the linear classifier's confusion matrix."""
    check_confusion_cell(student, data, "linear_confusion", "linearClassifier")
