import numpy as np
import pytest
import training
from cases import KEEPS, batches_of, bend, by_epoch, check_output, classification, normal

from mlgrade import about, accuracy, as_array, as_tuple, assert_close, needs, probes, require, time_limit, weight

IMAGES = 4 * normal(5, 1, 8, 8)


@weight(3)
@about("models.CNN.forward")
def test_cnn_shape(student, grade):
    """CNN maps [n, 1, 8, 8] to [n, 10]."""
    for images in (IMAGES, IMAGES[:1]):
        check_output(student, grade, "CNN", images, 10)


@weight(2)
@about("models.CNN.forward")
@needs(test_cnn_shape)
def test_cnn_layers(student):
    """CNN has a convolution and an activation."""
    require(4 in student.run(probes.layers_in_use, "CNN", IMAGES), "The output of CNN depends on no 2-D convolution.")
    require(bend(student, "CNN", 1, 8, 8) > 1e-4, "CNN is a linear function of its input.", hint="Add an activation.")


@weight(2)
@about("models.CNN.forward")
@needs(test_cnn_shape)
def test_cnn_logits(student):
    """CNN returns raw logits."""
    logits, _ = student.run(probes.forward, "CNN", 4 * normal(40, 1, 8, 8))
    hint = "CrossEntropyLoss applies the softmax itself."
    require(logits.min() < 0 or not np.allclose(logits.sum(axis=1), 1), "CNN returns probabilities.", hint=hint)
    require(logits.min() < 0, "The output of CNN is never negative.", hint="The last layer needs no activation.")


@weight(5)
@about("models.correct_predict_num")
def test_count(student, grade):
    """correct_predict_num counts the rows whose largest logit is at the target."""
    logits = normal(9, 4)
    labels = np.where(np.arange(9) < 6, logits.argmax(axis=1), logits.argmin(axis=1))
    labels[-1] = logits[-1].argsort()[1]
    with grade.allowing_slips():
        for targets in (labels, logits.argmin(axis=1), logits.argmax(axis=1)):
            right = np.sum(logits.argmax(axis=1) == targets)
            mistakes = {
                "This is the fraction that is right, not the count.": right / 9,
                "This counts the wrong predictions.": 9 - right,
                "This picks each row's smallest logit.": np.sum(logits.argmin(axis=1) == targets),
            }
            assert_close(student.run(probes.count, logits, targets)[0], right, "the count", mistakes=mistakes)


@weight(2)
@about("models.correct_predict_num")
def test_count_is_a_number(student):
    """correct_predict_num returns a Python number."""
    count, is_number = student.run(probes.count, normal(3, 4), np.arange(3))
    require(count is not None, "The count is None.", hint="Is a `return` missing?")
    require(is_number, "The count is a tensor or an array, not a Python number.", hint="Convert it before returning.")


def times_the_right_loss(loss, batch_losses, hits, sizes):
    """NaN if that cannot be told."""
    is_plain = np.asarray(loss, object).shape == hits.shape[:-1] and np.asarray(loss).dtype.kind == "f"
    if not is_plain or len(batch_losses) != hits.size:
        return np.nan
    return loss / (np.reshape(batch_losses, hits.shape) @ sizes / sizes.sum())


def check_accuracy(student, grade, loop, seen, hits, sizes, what):
    """The loss has its own test, which also pays for a wrong number of samples that both are divided by."""
    loss, fraction = as_tuple(seen["returned"], ["loss", "accuracy"], f"the result of {loop} with correct_num_func")
    mistakes = {
        "This is the plain mean over batches, but the last batch is smaller.": (hits / sizes).mean(-1),
        "This is the number of right predictions, not their fraction.": hits.sum(-1),
        "Only the last batch is counted.": hits[..., -1] / sizes.sum(),
    }
    if hits.ndim > 1:
        mistakes["The count is carried over from one epoch to the next."] = hits.sum(-1).cumsum() / sizes.sum()
    right, factor = hits.sum(-1) / sizes.sum(), times_the_right_loss(loss, seen["batch_losses"], hits, sizes)
    if not np.allclose(as_array(fraction, right.shape, what), factor * right):
        with grade.allowing_slips(KEEPS):
            assert_close(fraction, right, what, mistakes=mistakes)
    alone = student.run(probes.run_loop, loop, *classification())["returned"]
    is_usable = np.asarray(alone, object).shape == right.shape and alone is not None and np.isfinite(alone).all()
    if is_usable and not np.allclose(factor, 1):
        assert_close(loss, alone, f"the loss from {loop} with correct_num_func", hint="Counting must not change it.")


@weight(5)
@about("models.train")
def test_train_accuracy(student, grade):
    """With correct_num_func, train also returns each epoch's accuracy as a fraction."""
    seen = student.run(probes.run_loop, "train", *classification(), "hits")
    hits, sizes = by_epoch(seen, "batch_hits", classification(), epochs=3)
    check_accuracy(student, grade, "train", seen, hits, sizes, "the list of epoch accuracies")


@weight(5)
@about("models.test")
def test_test_accuracy(student, grade):
    """With correct_num_func, test returns the loss and the accuracy as a fraction."""
    weights, inputs, labels, batch_size = classification()
    seen = student.run(probes.run_loop, "test", weights, inputs, labels, batch_size, "hits")
    right = batches_of((inputs @ weights.T).argmax(axis=1) == labels, batch_size)
    hits, sizes = (np.array([*map(measure, right)]) for measure in (sum, len))
    check_accuracy(student, grade, "test", seen, hits, sizes, "the accuracy")


@pytest.fixture(scope="module")
def trained(workers, data, seed):
    return training.train(workers, data, "CNN", seed)


@weight(8)
@about("main.test_cnn")
@needs(test_cnn_shape, "test_train_learns")
@time_limit(training.SECONDS)
def test_cnn_target(trained, workers, data, seed, grade):
    """Trained by your main.py, CNN reaches its target."""
    training.hold_to_target(grade, trained, lambda n: training.train(workers, data, "CNN", seed + n), 0.95, 0.85)


@weight(2)
@about("main.test_cnn")
@needs(test_cnn_shape)
@time_limit(training.SECONDS)
def test_cnn_returns_test_accuracy(trained, grade):
    """test_cnn returns its model's accuracy on the test set."""
    logits, labels = trained.tested
    hint = "It must be what `test` measures on the test loader, not a constant or the training accuracy."
    measured = accuracy(logits.argmax(axis=1), labels)
    with grade.allowing_slips(KEEPS):
        assert_close(trained.returned, measured, "the returned accuracy", atol=6e-4, hint=hint)
