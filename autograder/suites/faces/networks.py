"""Checks of the update rule and of a short training run, the same for both networks."""

import numpy as np
from layers import normal

from mlgrade import accuracy, as_array, assert_close, fail, probes, require, training_hint

NAMES = ("W1", "W2", "W3", "b1", "b2", "b3")
TRAINING_SECONDS = 90
_STEPS = 5
# The arguments of InitNN and InitCNN.
_TINY = {"NN": (5, [4, 3], 2), "CNN": (2, 3, 4, 1, 3)}
_SMALL = {"NN": (2304, [32, 16], 7), "CNN": (1, 3, 4, 8, 7)}
_BATCHES = {"NN": 400, "CNN": 200}
_EPS = {"NN": 0.01, "CNN": 0.03}
_MOST_FACES, _BATCH_SIZE, _MOMENTUM = 2000, 20, 0.5


def _shapes(kind, sizes):
    if kind == "NN":
        inputs, (first, second), outputs = sizes
        weights = [(inputs, first), (first, second), (second, outputs)]
    else:
        channels, side, first, second, outputs = sizes
        weights = [(side, side, channels, first), (side, side, first, second), (64 * second, outputs)]
    return dict(zip(NAMES, [*weights, (first,), (second,), (outputs,)], strict=True))


def _random_parameters(kind, seed):
    shapes = _shapes(kind, _TINY[kind])
    return {name: normal(*shapes[name], seed=10 * seed + index) for index, name in enumerate(NAMES)}


def _gradient(kind, step, model=0):
    return _random_parameters(kind, seed=1 + step + _STEPS * model)


def steps_taken(code, kind, eps, momentum, models=1):
    """For each parameter, how it moves at each of several calls of the update."""
    start = _random_parameters(kind, seed=0)
    gradients = [[_gradient(kind, step, model) for model in range(models)] for step in range(_STEPS)]
    path = [start, *code.run(probes.follow_gradients, kind, _TINY[kind], start, gradients, eps, momentum)]
    return {
        name: np.diff([as_array(weights[name], start[name].shape, name) for weights in path], axis=0) for name in NAMES
    }


def _update_mistakes(gradients, right, eps, momentum):
    """`gradients` and the `right` steps run up to the call that is judged."""
    plain = -eps * gradients
    mistakes = {
        "The sign is flipped: this climbs the gradient.": -right[-1],
        "The learning rate is not applied.": right[-1] / eps,
    }
    if momentum:
        carried = right[-1] - plain[-1]
        mistakes |= {
            "This is plain gradient descent: the velocity is not kept between calls.": plain[-1],
            "The previous step is subtracted, or the velocity has the wrong sign.": plain[-1] - carried,
            "The previous step is carried over whole, without the factor `momentum`.": plain[-1] + carried / momentum,
            "The learning rate is applied to the previous step a second time.": plain[-1] + eps * carried,
            "The gradient is damped by 1 - momentum; classical momentum takes it whole.": (1 - momentum) * right[-1],
            "This is Nesterov's momentum, not the classical kind.": plain[-1] + momentum * right[-1],
            "Only the last gradient is remembered, not the last step.": plain[-1] + momentum * plain[-2:-1].sum(axis=0),
        }
    return mistakes


def check_update(student, reference, kind, eps, momentum):
    expected, steps = (steps_taken(code, kind, eps, momentum) for code in (reference, student))
    if idle := [name for name in NAMES if not steps[name].any()]:
        hint = "Store the new values in `model` itself; what you return is ignored." if len(idle) == len(NAMES) else ""
        fail(f"{kind}Update never changes {', '.join(idle)}.", hint=hint)
    # Moving by the old velocity and refreshing it afterwards takes the same steps, each one call later.
    lag = int(not any(steps[name][0].any() for name in NAMES))
    for done in range(1, _STEPS + 1 - lag):
        for name in NAMES:
            gradients = np.array([_gradient(kind, step)[name] for step in range(done)])
            mistakes = _update_mistakes(gradients, expected[name][:done], eps, momentum)
            what = f"the change of {name} in call {done + lag}"
            assert_close(steps[name][done + lag - 1], expected[name][done - 1], what, mistakes=mistakes)


def check_models_are_apart(student, kind):
    alone, beside_another = (steps_taken(student, kind, 0.02, 0.6, models) for models in (1, 2))
    require(
        all(np.allclose(alone[name], beside_another[name]) for name in NAMES),
        "Updating one model changes the steps of another.",
        hint="The velocity is shared between models; keep it in `model`.",
    )


def _train(student, data, kind, seed):
    random = np.random.default_rng(seed)
    chosen = random.permutation(len(data.train.labels))[:_MOST_FACES]
    batches = np.resize(np.arange(len(chosen)), (_BATCHES[kind], _BATCH_SIZE))
    # Standardised pixels and well-scaled weights let a few seconds of training show what it can do.
    weights = {
        name: random.normal(0, np.prod(shape[:-1]) ** -0.5, shape) * (len(shape) > 1)
        for name, shape in _shapes(kind, _SMALL[kind]).items()
    }
    faces, held_out = data.train.images[chosen].astype("float32"), data.valid.images.astype("float32")
    faces, held_out = ((images - faces.mean(axis=0)) / faces.std() for images in (faces, held_out))
    labels = data.train.labels[chosen]
    return student.run(
        probes.train, kind, _SMALL[kind], weights, faces, labels, batches, held_out, _EPS[kind], _MOMENTUM
    )


def check_learning(student, data, grade, kind, seed):
    first = _train(student, data, kind, seed)
    grade.show_curve("Training loss", first["losses"])
    grade.show_confusion("Validation faces", data.valid.labels, first["predicted"])
    hint = training_hint(first, first["predicted"]) or f"Did you change {kind}Forward or {kind}Backward?"
    require(first["parameters_changed"] and np.isfinite(first["losses"]).all(), "Training failed.", hint=hint)

    def measure(attempt):
        run = _train(student, data, kind, seed + attempt) if attempt else first
        return accuracy(run["predicted"], data.valid.labels)

    grade.at_least(measure, name="validation accuracy", attempts=5, margin=0.1, hint=hint)
