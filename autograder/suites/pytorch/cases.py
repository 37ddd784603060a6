"""Small seeded inputs, and the checks that public and hidden tests share."""

import numpy as np

from mlgrade import as_array, assert_close, probes, require, training_hint

KEEPS = 0.6  # of a test's points, after a recognised slip


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def regression(rows=10, batch_size=4, seed=0):
    """Weights, inputs, targets and a batch size. The last rows are far off, so a misweighted batch shows."""
    targets = normal(rows, 1, seed=seed + 2)
    targets[-2:] += 3
    return normal(1, 3, seed=seed), normal(rows, 3, seed=seed + 1), targets, batch_size


def classification(rows=14, batch_size=4, seed=0):
    """The model starts out right on the last rows and on some others."""
    weights, inputs = normal(3, 5, seed=seed), normal(rows, 5, seed=seed + 1)
    best = (inputs @ weights.T).argmax(axis=1)
    return weights, inputs, np.where(np.arange(rows) < rows // 2 - 1, (best + 1) % 3, best), batch_size


def batches_of(values, size):
    return np.split(values, range(size, len(values), size))


def check_steps(student, grade, case, epochs, **settings):
    """By the gradient behind each step, so that a schedule or clipping makes no difference."""
    seen = student.run(probes.run_loop, "train", *case, epochs=epochs, **settings)
    targets, steps = batches_of(case[2], case[3]) * epochs, seen["steps"]
    problem = f"{epochs} epochs of {len(targets) // epochs} batches took {len(steps)} steps of the given optimizer."
    require(len(steps) == len(targets), problem)
    if seen["run"]["gradients_accumulate"]:
        return grade.slip("The updates are wrong.", training_hint(seen["run"]), keeps=0.25)
    for step, wanted in zip(steps, targets, strict=True):
        require("gradient" in step, "The optimizer steps before the batch's gradient has been computed.")
        inputs = as_array(step["inputs"], (len(wanted), 3), "the input of the model")
        gradient = 2 * (inputs @ step["weights"].T - wanted).T @ inputs / len(wanted)
        with grade.allowing_slips(KEEPS):
            hint = "It must be that of loss_func on this batch's output and targets."
            assert_close(step["gradient"], gradient, "the gradient behind a step", atol=1e-4, hint=hint)
        require(np.vdot(step["applied"], step["gradient"]) > 0, "The gradient is cleared before the step uses it.")


def check_losses(grade, returned, batches, sizes, what):
    """`batches` has the batch losses along its last axis, and the epochs, if any, along the first."""
    rows, totals = sum(sizes), batches @ sizes
    mistakes = {
        "This is the plain mean of the batch losses, but the last batch is smaller.": batches.mean(-1),
        "This is the sum of the batch losses, not the loss per sample.": batches.sum(-1),
        "Each batch's loss is already a mean, so it cannot just be added up and divided.": batches.sum(-1) / rows,
        "This is the loss of the last batch alone.": batches[..., -1],
        "The total is divided by the number of batches, not of samples.": totals / len(sizes),
    }
    if batches.ndim > 1:
        mistakes["The total is carried over from one epoch to the next."] = totals.cumsum() / rows
    with grade.allowing_slips(KEEPS):
        assert_close(returned, totals / rows, what, mistakes=mistakes, factors={"the number of samples": rows})


def by_epoch(seen, key, case, epochs):
    """What the loop really saw, so that a wrong update is not counted again, and the size of each batch."""
    sizes = [len(batch) for batch in batches_of(case[1], case[3])]
    require(len(seen[key]) == epochs * len(sizes), "train does not call loss_func once for each batch of each epoch.")
    return np.reshape(seen[key], (epochs, -1)), np.array(sizes)


def check_train_losses(student, grade, case, epochs, **settings):
    seen = student.run(probes.run_loop, "train", *case, epochs=epochs, **settings)
    check_losses(grade, seen["returned"], *by_epoch(seen, "batch_losses", case, epochs), "the list of epoch losses")
    if seen["holds_graph"]:
        hint = "Add up plain numbers: these keep every batch's graph alive, and visualize_loss cannot plot them."
        grade.slip("The losses are tensors that still track gradients.", hint, keeps=KEEPS)


def check_test_loss(student, grade, case):
    weights, inputs, targets, batch_size = case
    seen = student.run(probes.run_loop, "test", *case)
    require(np.array_equal(seen["weights"], weights), "Testing changed the model's weights.")
    errors = batches_of((inputs @ weights.T - targets) ** 2, batch_size)
    check_losses(grade, seen["returned"], np.array([*map(np.mean, errors)]), [*map(len, errors)], "the loss")


def check_output(student, grade, model, inputs, width, **arguments):
    output, run = student.run(probes.forward, model, inputs, **arguments)
    what, shape = f"the output of {model}", (len(inputs), width)
    if width == 1 and as_array(output, what=what).ndim < 2 and np.size(output) == len(inputs):
        hint = "An axis of length 1 is missing, so MSELoss would compare every prediction with every target."
        grade.slip(f"The output of {model} has the wrong shape.", hint, f"Got {np.shape(output)}, expected {shape}.")
    else:
        as_array(output, shape, what)
    grade.check_training({"random_in_evaluation": run["random_in_evaluation"]})


def bend(student, model, *shape):
    """How far the model is from a straight line, relative to the size of its outputs."""
    ends = 3 * normal(2, 16, *shape)
    outputs = student.run(probes.scaled_outputs, model, [*ends, ends.mean(axis=0)])
    first, second, middle = outputs = as_array(outputs, what=f"the output of {model}")
    return np.abs((first + second) / 2 - middle).max() / (np.abs(outputs).max() or 1)


def check_pixels(grade, items, pixels, height, width):
    """The channel axis is left to the test of the shape."""
    for (image, _), row in zip(items, pixels, strict=True):
        image = np.squeeze(as_array(image, what="the image"))
        mistakes = {"The image is transposed: pixels are stored one row after another.": row.reshape(width, height).T}
        with grade.allowing_slips(KEEPS):
            assert_close(image, row.reshape(height, width), "the image", mistakes=mistakes)
