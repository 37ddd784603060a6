from cases import check_output, normal

from mlgrade import about, needs, weight


@weight(1)
@about("models.TwoLayerNN.forward")
@needs("test_two_layer_shape")
def test_two_layer_input_features(student, grade):
    """TwoLayerNN takes any number of input features."""
    check_output(student, grade, "TwoLayerNN", normal(3, 7), 1, input_features=7)
