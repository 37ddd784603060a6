from cases import normal, regression

from mlgrade import about, as_array, assert_close, needs, probes, weight


@weight(1)
@about("models.TwoLayerNN.__init__")
@needs("test_two_layer_shape")
def test_two_layer_input_features(student):
    """TwoLayerNN takes any number of input features."""
    output = student.run(probes.forward, "TwoLayerNN", normal(3, 7), input_features=7)
    as_array(output, (3, 1), "the output of TwoLayerNN")


@weight(1)
@about("models.train")
@needs("test_train_steps", "test_train_losses")
def test_train_other_settings(student, reference):
    """train follows the loader, optimizer and number of epochs that it is given."""
    case = regression(rows=13, batch_size=6, seed=20)
    seen, expected = (
        code.run(probes.run_loop, "train", *case, epochs=5, momentum=0.5) for code in (student, reference)
    )
    assert_close(seen["weights"], expected["weights"], "the weight matrix")
    assert_close(seen["returned"], expected["returned"], "the list of epoch losses")


@weight(1)
@about("models.test")
@needs("test_test_loss")
def test_test_other_settings(student, reference):
    """test is right for any batch size."""
    for batch_size in (1, 6, 64):
        case = regression(rows=13, batch_size=batch_size, seed=30)
        seen, expected = (code.run(probes.run_loop, "test", *case)["returned"] for code in (student, reference))
        assert_close(seen, expected, "the loss")
