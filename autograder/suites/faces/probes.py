"""Runs beside the student's code, and reports what it sees. The tests decide what that is worth."""

import builtins
import contextlib
import copy
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase

from mlgrade.worker.figures import captured_figures

Arrays = dict[str, np.ndarray]


class _Unimportable(ModuleType):
    """In the place of a module that does not load. Its error is raised when one of its functions is called."""

    def __init__(self, name: str, error: Exception) -> None:
        super().__init__(name)
        self._error = error

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def raise_error(*_: object, **__: object) -> NoReturn:
            raise self._error

        return raise_error


def _cnn() -> Any:
    """cnn.py imports nn.py, but a fault there should cost only what really depends on it."""
    try:
        importlib.import_module("nn")
    except Exception as error:
        sys.modules["nn"] = _Unimportable("nn", error)
    return importlib.import_module("cnn")


def conv_backward(*arguments: np.ndarray) -> Any:
    return _cnn().Conv2DBackward(*arguments)


class _Network:
    """A model from the student's own Init function, which may add velocities, with the judge's weights."""

    def __init__(self, kind: str, sizes: Sequence[Any], weights: Arrays) -> None:
        module = _cnn() if kind == "CNN" else importlib.import_module("nn")
        self.forward, self.backward, self.update = (
            getattr(module, kind + part) for part in ("Forward", "Backward", "Update")
        )
        self.model = getattr(module, f"Init{kind}")(*sizes)
        for name, values in weights.items():
            self.model[name][...] = values
        self._start = weights
        self._lags: bool | None = None

    def has_changed(self) -> bool:
        return any(not np.array_equal(self.model[name], start) for name, start in self._start.items())

    def step(self, model: Arrays, eps: float, momentum: float) -> Arrays:
        """Update with the gradients in `model`, and return the model after that step.

        An update that takes each step one call late would train less stably, and miss targets that come from the
        reference. So a copy gets that later call at once, and every accepted form follows the same path.
        """
        self.model.update({f"dE_d{name}": model[f"dE_d{name}"] for name in self._start})
        self.update(self.model, eps, momentum)
        if self._lags is None:
            self._lags = not self.has_changed()
        if not self._lags:
            return self.model
        self.update(ahead := copy.deepcopy(self.model), eps, momentum)
        return ahead


def follow_gradients(
    kind: str, sizes: Sequence[Any], weights: Arrays, gradients: list[list[Arrays]], eps: float, momentum: float
) -> list[Arrays]:
    """`gradients[step]` has an entry for each of several models; returns the first model's weights after each step."""
    networks = [_Network(kind, sizes, weights) for _ in gradients[0]]
    path = []
    for step in gradients:
        for network, gradient in zip(networks, step, strict=True):
            network.model.update({f"dE_d{name}": values for name, values in gradient.items()})
            network.update(network.model, eps, momentum)
        path.append({name: np.array(networks[0].model[name]) for name in weights})
    return path


def is_update_passed_on() -> bool:
    """Whether CNNUpdate only hands its arguments to NNUpdate."""
    cnn, calls = _cnn(), []
    for module in (cnn, sys.modules["nn"]):
        vars(module)["NNUpdate"] = lambda model, eps, momentum: calls.append((id(model), eps, momentum))
    cnn.CNNUpdate(model := {}, 0.25, 0.75)
    return calls == [(id(model), 0.25, 0.75)] and not model


def train(
    kind: str,
    sizes: Sequence[Any],
    weights: Arrays,
    faces: np.ndarray,
    labels: np.ndarray,
    batches: np.ndarray,
    held_out: np.ndarray,
    eps: float,
    momentum: float,
) -> dict[str, Any]:
    """Our own loop, since students may change the arguments of Train and make it plot."""
    network, losses = _Network(kind, sizes, weights), []
    model = network.model
    for rows in batches:
        var = network.forward(model, faces[rows].astype(float))
        log_scores = var["y"] - np.logaddexp.reduce(var["y"], axis=1, keepdims=True)
        targets = np.eye(log_scores.shape[1])[labels[rows]]
        losses.append(float(-np.sum(targets * log_scores) / len(rows)))
        network.backward(model, (np.exp(log_scores) - targets) / len(rows), var)
        model = network.step(model, eps, momentum)
    parts = np.array_split(held_out.astype(float), len(held_out) // batches.shape[1] + 1)
    logits = np.concatenate([network.forward(model, part)["y"] for part in parts])
    return {"losses": losses, "parameters_changed": network.has_changed(), "predicted": logits.argmax(axis=1)}


def _mixtures() -> Any:
    """The course's own starter redraws a plot at each step of EM, and waits for Enter."""
    FigureCanvasBase.draw_idle = lambda *_, **__: None
    builtins.input = lambda *_: ""
    return importlib.import_module("mogEM")


def _replace_kmeans(replacement: Callable[..., Any]) -> None:
    """Under whichever name mogEM.py has it."""
    kmeans = importlib.import_module("kmeans")
    original = kmeans.KMeans
    for module in (kmeans, _mixtures()):
        vars(module).update({name: replacement for name, value in vars(module).items() if value is original})


def _switches(function: Any) -> Iterator[dict[str, Any]]:
    """Ways to set a flag that was added to mogEM, whatever its name and type."""
    added = list(inspect.signature(function).parameters.values())[5:]
    words = [word for word in function.__code__.co_consts if isinstance(word, str) and len(word) < 30]
    for parameter in added:
        for value in (True, False, 5, *words, "kmeans"):
            yield {parameter.name: value}


class _KMeansCalled(BaseException):
    pass


def find_kmeans_start(x: np.ndarray, components: int) -> dict[str, Any] | None:
    """What mogEM passes to KMeans, and the `switch` that makes it do so; None if nothing does."""
    mog_em, calls = _mixtures().mogEM, []

    def stop(x: Any, K: Any, iters: Any, *_: object, **__: object) -> NoReturn:
        calls.append({"x": x, "K": K, "iters": iters, "switch": switch})
        raise _KMeansCalled

    _replace_kmeans(stop)
    for switch in [{}, *_switches(mog_em)]:
        with contextlib.suppress(_KMeansCalled, *([Exception] if switch else [])):
            mog_em(x.copy(), components, 1, 1, 0.01, **switch)
    # A flag may be the number of iterations itself, and then True counts as 1.
    return calls[0] if calls and not calls[0]["switch"] else max(calls, key=lambda c: c["iters"] == 5, default=None)


def starting_means(x: np.ndarray, means: np.ndarray, switch: dict[str, Any]) -> Any:
    """mogEM's means when KMeans answers with `means`, which a step of EM on `x` would not move."""
    _replace_kmeans(lambda *_, **__: means.copy())
    mog_em = _mixtures().mogEM
    try:
        return mog_em(x.copy(), means.shape[1], 0, 1, 0.01, **switch)[1]
    except Exception:  # added code may need at least one step
        return mog_em(x.copy(), means.shape[1], 1, 1, 0.01, **switch)[1]


def log_likelihoods(x: np.ndarray, components: int, steps: int, switch: dict[str, Any]) -> Any:
    return _mixtures().mogEM(x, components, steps, 1, 0.01, **switch)[3]


def _rough_mixture(x: np.ndarray, components: int, steps: int) -> tuple[np.ndarray, ...]:
    means = np.take(x, range(components), axis=1, mode="wrap")
    return np.full((components, 1), 1 / components), means, np.full_like(means, 0.01), np.zeros((steps, 1))


def run_q4(pinned: dict[int, tuple[float, float]]) -> dict[str, Any]:
    """The mixtures that q4 trains, and the lines that it draws.

    A rough mixture replaces one that mogEM fails to make: it has its own tests, and EM may lose a component.
    `pinned[K]` replaces the mixtures: it is their components' first pixel, for dark faces and for bright ones.
    """
    module, mixtures = _mixtures(), []
    mog_em = module.mogEM

    def watched(*args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(mog_em).bind(*args, **kwargs)
        given.apply_defaults()
        x, components, steps, _, least_variance = given.args[:5]
        asked = {"shape": np.shape(x), "mean_face": np.mean(x, axis=-1), "K": components, "steps": steps}
        try:
            p, mu, vary, *rest = mog_em(*args, **kwargs)
            if not (np.isfinite(p).all() and np.isfinite(mu).all() and np.min(vary) > 0):
                raise FloatingPointError
        except Exception:
            p, mu, vary, *rest = _rough_mixture(x, components, steps)
        if components in pinned:
            p, mu, vary, _ = _rough_mixture(np.zeros_like(x), components, steps)
            mu[0] = pinned[components][int(x[0].mean() > 0.5)]
        mixtures.append(asked | {"least_variance": least_variance, "parameters": [np.array(p), mu.copy(), vary.copy()]})
        return p, mu, vary, *rest

    module.mogEM = watched
    with captured_figures() as figures:
        module.q4()
    lines = [line for figure in figures for axes in figure["axes"] for line in axes["lines"]]
    return {"mixtures": mixtures, "lines": {line["label"]: line["points"] for line in lines}}
