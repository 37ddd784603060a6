import numpy as np
import pytest
import training
from cases import bend, classification, normal, pair

from mlgrade import about, accuracy, as_array, assert_close, needs, probes, require, time_limit, weight

IMAGES = 4 * normal(5, 1, 8, 8)


@weight(4)
@about("models.CNN.forward")
def test_cnn_shape(student):
    """CNN maps [n, 1, 8, 8] to [n, 10]."""
    for images in (IMAGES, IMAGES[:1]):
        as_array(student.run(probes.forward, "CNN", images), (len(images), 10), "the output of CNN")


@weight(3)
@about("models.CNN.forward")
@needs(test_cnn_shape)
def test_cnn_layers(student):
    """CNN has a convolution and an activation."""
    require(4 in student.run(probes.layers_in_use, "CNN", IMAGES), "The output of CNN depends on no 2-D convolution.")
    require(bend(student, "CNN", 1, 8, 8) > 1e-4, "CNN is a linear function of its input.", hint="Add an activation.")


@weight(3)
@about("models.CNN.forward")
@needs(test_cnn_shape)
def test_cnn_logits(student):
    """CNN returns raw logits."""
    logits = student.run(probes.forward, "CNN", 4 * normal(40, 1, 8, 8))
    hint = "CrossEntropyLoss applies the softmax itself."
    require(logits.min() < 0 or not np.allclose(logits.sum(axis=1), 1), "CNN returns probabilities.", hint=hint)
    require(logits.min() < 0, "The output of CNN is never negative.", hint="The last layer needs no activation.")


@weight(4)
@about("models.correct_predict_num")
def test_count(student):
    """correct_predict_num counts the rows whose largest logit is at the target."""
    logits = normal(9, 4)
    for right in (6, 0, 9):
        labels = (logits.argmax(axis=1) + (np.arange(9) >= right)) % 4
        mistakes = {
            "This is the fraction that is right, not the count.": right / 9,
            "This counts the wrong predictions.": 9 - right,
            "This picks each row's smallest logit.": np.sum(logits.argmin(axis=1) == labels),
        }
        assert_close(student.run(probes.count, logits, labels)[0], right, "the count", mistakes=mistakes)


@weight(2)
@about("models.correct_predict_num")
@needs(test_count)
def test_count_is_a_number(student):
    """correct_predict_num returns a Python number."""
    _, is_number = student.run(probes.count, normal(3, 4), np.arange(3))
    require(is_number, "The count is a tensor or an array, not a Python number.", hint="Convert it before returning.")


@weight(4)
@about("models.train")
@needs("test_train_learns")
def test_train_accuracy(student):
    """With correct_num_func, train also returns each epoch's accuracy as a fraction."""
    seen = student.run(probes.run_loop, "train", *classification(), counter="hits")
    losses, accuracies = pair(seen["returned"], "train")
    as_array(losses, (3,), "the list of epoch losses")
    hits, sizes = (np.reshape(seen[key], (3, -1)) for key in ("batch_hits", "batch_sizes"))
    mistakes = {
        "This is the plain mean over batches, but the last batch is smaller.": (hits / sizes).mean(axis=1),
        "This is the number of right predictions, not their fraction.": hits.sum(axis=1),
        "The count is carried over from one epoch to the next.": hits.sum(axis=1).cumsum() / 14,
    }
    assert_close(accuracies, hits.sum(axis=1) / sizes.sum(axis=1), "the list of epoch accuracies", mistakes=mistakes)


@weight(4)
@about("models.test")
@needs("test_test_loss")
def test_test_accuracy(student, reference):
    """With correct_num_func, test returns the loss and the accuracy as a fraction."""
    seen, expected = (code.run(probes.run_loop, "test", *classification(), "hits") for code in (student, reference))
    loss, fraction = pair(seen["returned"], "test")
    assert_close(fraction, expected["returned"][1], "the accuracy", factors={"the number of samples": 14})
    assert_close(loss, expected["returned"][0], "the loss")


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
@needs(test_cnn_shape, "test_train_learns", test_count, test_test_accuracy)
@time_limit(training.SECONDS)
def test_cnn_returns_test_accuracy(trained):
    """test_cnn returns its model's accuracy on the test set."""
    logits, labels = trained.tested
    hint = "It must be what `test` measures on the test loader, not a constant or the training accuracy."
    measured = accuracy(logits.argmax(axis=1), labels)
    assert_close(trained.returned, measured, "the returned accuracy", atol=6e-4, hint=hint)
