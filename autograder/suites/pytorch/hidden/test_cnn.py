import numpy as np
from cases import classification, normal

from mlgrade import about, as_array, as_tuple, needs, probes, require, weight


@weight(2)
@about("models.CNN.__init__")
@needs("test_cnn_shape")
def test_cnn_arguments(student):
    """CNN follows input_channels and class_num."""
    output, _ = student.run(probes.forward, "CNN", normal(2, 1, 8, 8), class_num=4)
    as_array(output, (2, 4), "the output of a CNN with another class_num")
    as_array(student.run(probes.forward, "CNN", normal(2, 3, 8, 8), input_channels=3)[0], (2, 10), "the output of CNN")


def check_counter_is_used(student, loop):
    """Against the loop's own accuracy with the usual count, so that a slip in it is not counted again."""
    case = classification(rows=11, batch_size=5, seed=40)
    usual, doubled = (
        as_array(as_tuple(student.run(probes.run_loop, loop, *case, counter)["returned"], ["loss", "accuracy"])[1])
        for counter in ("hits", "twice")
    )
    hint = "Call the function that is passed in as correct_num_func, whichever it is."
    require(np.allclose(doubled, 2 * usual), "The accuracy does not follow the given count.", hint=hint)


@weight(1)
@about("models.train")
@needs("test_train_accuracy")
def test_train_uses_given_counter(student):
    """train counts with the correct_num_func that it is given."""
    check_counter_is_used(student, "train")


@weight(1)
@about("models.test")
@needs("test_test_accuracy")
def test_test_uses_given_counter(student):
    """test counts with the correct_num_func that it is given."""
    check_counter_is_used(student, "test")
