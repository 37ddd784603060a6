"""Checks of the update rule and of a short training run, the same for both networks."""

import contextlib

import numpy as np
from layers import normal

from mlgrade import Failure, accuracy, as_array, assert_close, probes, require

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


def _momentum_mistakes(gradients, right, eps, momentum):
    """`gradients` and the `right` steps run up to the call that is judged."""
    plain = -eps * gradients
    if not momentum or len(right) < 2:
        return {}
    carried = right[-1] - plain[-1]
    return {
        "This is plain gradient descent: the velocity is not kept between calls.": plain[-1],
        "The previous step is subtracted, or the velocity has the wrong sign.": plain[-1] - carried,
        "The previous step is carried over whole, without the factor `momentum`.": plain[-1] + carried / momentum,
        "The learning rate is applied to the previous step a second time.": plain[-1] + eps * carried,
        "Only the last gradient is remembered, not the last step.": plain[-1] + momentum * plain[-2],
    }


def _update_slips(student, kind, expected, eps, momentum):
    """The slips, each as a problem and a hint. The rest is judged with them factored out."""
    steps, slips = steps_taken(student, kind, eps, momentum), []
    moving = [name for name in NAMES if steps[name].any()]
    if len(moving) < len(NAMES):
        problem = f"{kind}Update never changes {', '.join(name for name in NAMES if name not in moving)}."
        require(moving, problem, hint="Store the new values in `model` itself; what you return is ignored.")
        require(len(moving) >= len(NAMES) / 2, problem)
        slips.append((problem, ""))
    # Moving by the old velocity and refreshing it afterwards takes the same steps, each one call later.
    lag = int(not any(steps[name][0].any() for name in NAMES))
    factors = {
        "The sign is flipped: this climbs the gradient.": -1,
        "The learning rate is not applied.": 1 / eps,
        "The gradient is damped by 1 - momentum; classical momentum takes it whole.": 1 - momentum,
        "This is Nesterov's momentum, not the classical kind.": 1 + momentum,
    }
    factor = 1
    for hint, known in factors.items():
        if known != 1 and all(np.allclose(steps[name][lag], known * expected[name][0]) for name in moving):
            require(known != 1 + momentum, f"The steps of {kind}Update are wrong.", hint=hint)
            factor, slips = known, [*slips, (f"The steps of {kind}Update are wrong.", hint)]
    for done in range(1, _STEPS + 1 - lag):
        for name in moving:
            gradients = np.array([_gradient(kind, step)[name] for step in range(done)])
            mistakes = _momentum_mistakes(gradients, expected[name][:done], eps, momentum)
            what = f"the change of {name} in call {done + lag}"
            assert_close(steps[name][done + lag - 1] / factor, expected[name][done - 1], what, mistakes=mistakes)
    return slips


def _check_models_are_apart(student, kind):
    alone, beside_another = (steps_taken(student, kind, 0.02, 0.6, models) for models in (1, 2))
    require(
        all(np.allclose(alone[name], beside_another[name]) for name in NAMES),
        "Updating one model changes the steps of another.",
        hint="The velocity is shared between models; keep it in `model`.",
    )


def check_update(workers, reference, grade, kind, eps, momentum, two_models=False):
    expected = {one: steps_taken(reference, one, eps, momentum) for one in dict.fromkeys(["NN", kind])}

    def judge(one):
        with workers.start() as student:
            if two_models:
                _check_models_are_apart(student, one)
            return _update_slips(student, one, expected[one], eps, momentum)

    def is_inherited():
        """A fault of NNUpdate has cost its own points, and a CNNUpdate that only calls it is right."""
        is_passed_on = False
        with workers.start() as student, contextlib.suppress(Failure):
            is_passed_on = kind == "CNN" and student.run(probes.is_update_passed_on)
        try:
            return is_passed_on and judge("NN")
        except Failure as failure:
            return failure.outcome in ("wrong", "crashed")

    try:
        slips = judge(kind)
    except Failure:
        if not is_inherited():
            raise
    else:
        for problem, hint in [] if slips and is_inherited() else slips:
            grade.slip(problem, hint, keeps=0.25)


def train(student, data, kind, seed):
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


def check_learning(student, data, grade, kind, seed, first=None):
    first = first or train(student, data, kind, seed)
    grade.show_curve("Training loss", first["losses"])
    grade.show_confusion("Validation faces", data.valid.labels, first["predicted"])
    hint = f"Fix any faulty backward pass or update first. Otherwise, did you change {kind}Forward or {kind}Backward?"
    require(first["parameters_changed"] and np.isfinite(first["losses"]).all(), "Training failed.", hint=hint)

    def measure(attempt):
        run = train(student, data, kind, seed + attempt) if attempt else first
        return accuracy(run["predicted"], data.valid.labels)

    grade.at_least(measure, name="validation accuracy", attempts=5, margin=0.1, hint=hint)
