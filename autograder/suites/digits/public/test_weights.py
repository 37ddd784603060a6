import numpy as np
from plots import exhibit, few_examples, tiles, weight_images

from mlgrade import about, probes, weight


@weight(2)
@about("digits.linear_weights")
def test_linear_weights_cell(student, data, grade):
    """The answer cell linear_weights draws each class's weights, normalised."""
    seen = student.run(probes.weights_cell, "linear_weights", "linearClassifier", *few_examples(data))
    exhibit(grade, seen["figures"])
    with grade.allowing_slips():
        weight_images(seen, "classes")
    shown = np.array(weight_images(seen, "classes") if grade.fraction == 1 else tiles(seen["figures"], 28))
    if shown.min() < -1e-4 or shown.max() > 1 + 1e-4:
        span = f"{shown.min():.3g} to {shown.max():.3g}"
        grade.slip(f"The weights are not normalised to lie between 0 and 1: they run from {span}.", keeps=0.625)
