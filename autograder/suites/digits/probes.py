"""Runs beside the student's notebook. It only observes: every verdict is the judge's."""

import contextlib
import itertools
import traceback
from importlib import import_module
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier

from mlgrade.worker.figures import FigureData, captured_figures
from mlgrade.worker.notebook.answers import CellOutput, give, run_cell
from mlgrade.worker.training import observe_training

Array = np.ndarray
Examples = tuple[Array, Array]
Seen = dict[str, Any]

BATCH = 50
PIXELS = 28 * 28
MODELS = {"linearClassifier": "LinearClassifier", "mlpClassifier": "MLPClassifier", "cnnClassifier": "CNNClassifier"}


def _notebook() -> ModuleType:
    return import_module("digits")


def _give_data(train: Examples, test: Examples) -> None:
    give(_notebook(), X_train=train[0], y_train=train[1], X_test=test[0], y_test=test[1])


def _for_networks(examples: Examples) -> Examples:
    """In the types that the notebook's own cells make."""
    return examples[0][:, np.newaxis] / np.float32(255), examples[1].astype(np.int8)


def _give_blank_data() -> None:
    blank = _for_networks((np.zeros((BATCH, 28, 28), np.uint8), np.arange(BATCH) % 10))
    _give_data(blank, blank)


def _in_batches(classifier: Any, images: Array, size: int = BATCH) -> list[Any]:
    return [classifier(images[start : start + size].copy()) for start in range(0, len(images), size)]


def draw_small_samples(pictures: int = 1) -> list[FigureData]:
    digits = load_digits()
    give(_notebook(), digits=digits)
    with captured_figures(pictures) as figures:
        _notebook().plot_mnist_sample(digits)
    return figures


def draw_mnist_samples(images: Array, labels: Array) -> list[FigureData]:
    with captured_figures(pictures=1) as figures:
        _notebook().plot_mnist_sample_high_res(images, labels.astype(np.int8))
    return figures


def classify(name: str, settings: Seen, train: Examples, images: Array, batch: int = BATCH) -> list[Any]:
    """What a freshly trained classifier returns for each batch."""
    classifier = getattr(_notebook(), name)(**settings)
    classifier.train(train[0].copy(), train[1].copy())
    return _in_batches(classifier, images, batch)


def _stand_in_for_knn(kind: Any) -> None:
    """scikit-learn does the voting. Their own set-up still runs, since other code may read what it stores."""
    start, learn, vote = kind.__init__, kind.train, kind.__call__

    def __init__(self: Any, k: int = 3, *args: Any, **kwargs: Any) -> None:
        self._asked_k = k
        with contextlib.suppress(Exception):
            start(self, k, *args, **kwargs)

    def train(self: Any, trainData: Any, trainLabels: Any) -> None:
        self._examples = trainData, trainLabels
        with contextlib.suppress(Exception):
            learn(self, trainData, trainLabels)

    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        k = getattr(self, "k", getattr(self, "_asked_k", None))
        with contextlib.suppress(Exception):  # what it cannot use goes to their code, whose error they can read
            return KNeighborsClassifier(k, algorithm="brute").fit(*self._examples).predict(*args, *kwargs.values())
        return vote(self, *args, **kwargs)

    kind.__init__, kind.train, kind.__call__ = __init__, train, __call__


def use_known_knn() -> None:
    """Both kNN classifiers have their own tests, and need not cost the PCA's points too."""
    for name in ("kNNClassifier", "kNNClassifierManual"):
        with contextlib.suppress(KeyError, AttributeError):
            _stand_in_for_knn(vars(_notebook())[name])


def _confusion(images: Array, labels: Array, classifier: Any) -> tuple[Array, float]:
    predicted = np.concatenate(_in_batches(classifier, images))
    return confusion_matrix(labels, predicted, labels=range(10), normalize="true"), 100 * np.mean(predicted == labels)


def _use_known_confusion() -> None:
    """Theirs has its own tests. It still runs, in case it draws."""
    theirs = vars(_notebook()).get("Confusion")

    def Confusion(testData: Array, testLabels: Array, classifier: Any, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            theirs(testData, testLabels, classifier, *args, **kwargs)
        return _confusion(testData, testLabels, classifier)

    vars(_notebook())["Confusion"] = Confusion


def classify_with_sklearn(name: str, settings: Seen, train: Examples, images: Array) -> Seen:
    """Also the settings of each scikit-learn model that was fitted."""
    kind = KNeighborsClassifier if name == "kNNClassifier" else LogisticRegression
    fitted, real_fit = [], kind.fit

    def fit(model: Any, *args: Any, **kwargs: Any) -> Any:
        fitted.append({key: str(value) for key, value in model.get_params().items()})
        return real_fit(model, *args, **kwargs)

    with mock.patch.object(kind, "fit", fit):
        return {"batches": classify(name, settings, train, images), "fitted": fitted}


def confusion(labels: Array, predicted: Array, image_shape: tuple[int, ...] = (64,)) -> Any:
    """Each image is filled with the label that the classifier gives it."""
    images = np.multiply.outer(predicted, np.ones(image_shape))
    return _notebook().Confusion(images, labels, lambda batch: batch.reshape(len(batch), -1)[:, 0].astype(np.int64))


def knn_cell(train: Examples, test: Examples) -> Seen:
    _give_data(train, test)
    output = run_cell(_notebook(), "knn_test", until=lambda output: any(map(str.isdigit, output["printed"])))
    classifier = vars(_notebook()).get("knnClassifierX")
    is_knn = isinstance(classifier, _notebook().kNNClassifier)
    return {**output, "batches": _in_batches(classifier, test[0]) if is_knn else None}


def pca_cell(train: Examples, test: Examples) -> Seen:
    _give_data(train, test)
    _use_known_confusion()
    run_cell(notebook := _notebook(), "pca_confusion")
    made = dict(vars(notebook))  # as this cell left them, whatever later cells do
    classifier = made.get("pcaknnClassifier") or notebook.pcaknnClassifier
    return {
        "answer": (made.get("M_pca"), made.get("acc_pca")),
        "on test": _confusion(*test, classifier),
        "on train": _confusion(*train, classifier),
    }


def _matcher(templates: Array) -> Any:
    """A DNN that needs none of the student's layers."""

    class Matcher(_notebook().DNN):
        def __init__(self) -> None:
            super().__init__()
            self.weight1 = torch.nn.Parameter(torch.tensor(templates, dtype=torch.float32))
            self.bias1 = torch.nn.Parameter(torch.zeros(10))

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.linear(x.reshape(len(x), -1), self.weight1, self.bias1)

    return Matcher()


def confusion_cell(cell: str, variable: str, templates: Array, train: Examples, test: Examples) -> Seen:
    """The cell's output, beside the confusion matrix of each model and split."""
    notebook, train, test = _notebook(), _for_networks(train), _for_networks(test)
    models = dict(zip(MODELS, map(_matcher, templates), strict=True))
    _give_data(train, test)
    give(notebook, **models)
    _use_known_confusion()
    output = run_cell(notebook, cell)
    kind = vars(notebook).get(MODELS[variable], ())
    renamed = [value for value in vars(notebook).values() if isinstance(value, kind)]
    wanted = models.pop(variable)
    return {
        **output,
        "on test": [_confusion(*test, model) for model in [wanted, *renamed]],
        "on train": _confusion(*train, wanted),
        "of others": [_confusion(*test, model) for model in models.values()],
    }


def weights_cell(cell: str, variable: str, train: Examples, test: Examples) -> Seen:
    """The cell's output for a model with random weights, its first layer as (units, pixels), and what drew it."""
    model = getattr(_notebook(), MODELS[variable])()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, 0.1, 0.5)
    _give_data(_for_networks(train), _for_networks(test))
    others = {name: np.random.default_rng(len(name) + ord(name[0])).normal(size=(10, PIXELS)) for name in MODELS}
    del others[variable]
    give(_notebook(), **{name: _matcher(weights) for name, weights in others.items()} | {variable: model})
    first = next(parameter for parameter in model.parameters() if PIXELS in parameter.shape)
    before = first.detach().clone()  # a cell may normalise in place, or go on training

    def has_ten_images(output: CellOutput) -> bool:
        images = [image for figure in output["figures"] for axes in figure["axes"] for image in axes["images"]]
        return sum(image["pixels"].size for image in images) >= 10 * PIXELS

    helpers, add_subplot = set(), Figure.add_subplot

    def note_helpers(*args: Any, **kwargs: Any) -> Any:
        frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_globals is vars(_notebook()))
        helpers.update(frame.f_code.co_name for frame in frames)
        return add_subplot(*args, **kwargs)

    with mock.patch.object(Figure, "add_subplot", note_helpers):
        output = run_cell(_notebook(), cell, has_ten_images, pictures=1)
    weights = [one.T if len(one) == PIXELS else one for one in (before, first.detach())]
    return {**output, "weights": weights, "others": others, "helpers": helpers - {"<module>"}}


def _train(model: Any, train: Examples, epochs: int, batch: int) -> None:
    """Many a train_net reports its progress on the notebook's X_test, so that exists, made of training images."""
    images, labels = _for_networks(train)
    _give_data((images, labels), (images[:500], labels[:500]))
    model.train_net(images, labels, epochs=epochs, batchSize=batch)


def watch_steps(train: Examples, epochs: int, batch: int) -> Seen:
    """Each backward pass: the weights that it saw, and the labels behind it."""
    model = _matcher(np.random.normal(0, 0.01, (10, PIXELS)))
    steps, forward = [], model.forward

    def watched_forward(x: torch.Tensor) -> torch.Tensor:
        weights, logits = model.weight1.detach().clone(), forward(x)
        # While all logits are zero, a loss pulls hardest at the true label, whatever was done to the image.
        logits = logits - logits.detach()

        def note(pull: torch.Tensor) -> None:
            is_stale = model.weight1.grad is not None and bool(model.weight1.grad.any())
            steps.append({"labels": pull.abs().argmax(dim=1), "weights": weights, "stale": is_stale})

        if logits.requires_grad:
            logits.register_hook(note)
        return logits

    model.forward = watched_forward
    with observe_training() as run:
        _train(model, train, epochs, batch)
    return {"steps": steps, "weights": model.weight1.detach(), "run": run}


def train(name: str, settings: Seen, examples: Examples, epochs: int) -> tuple[Any, Seen]:
    model = getattr(_notebook(), name)(**settings)
    with observe_training() as run:
        _train(model, examples, epochs, BATCH)
    _give_blank_data()  # frees the images, since a further attempt runs beside this worker
    return model, run


def evaluation_of(model: Any) -> Seen:
    with observe_training(model) as run:
        model(np.zeros((BATCH, 1, 28, 28), np.float32))
    return run


def predict(model: Any, images: Array) -> list[Any]:
    return _in_batches(model, _for_networks((images, np.empty(0)))[0])


def logits(name: str, settings: Seen, images: Array) -> Seen:
    model = getattr(_notebook(), name)(**settings)
    output = model.forward(torch.from_numpy(images))
    is_tensor = isinstance(output, torch.Tensor)
    return {
        "output": output.detach() if is_tensor else output,
        "has_gradient": is_tensor and output.requires_grad,
        "y": y.detach() if isinstance(y := getattr(model, "y", None), torch.Tensor) else None,
    }


def shapes(name: str, **settings: int) -> list[tuple[int, ...]]:
    model = getattr(_notebook(), name)(**settings)
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):
        model.forward(torch.zeros(BATCH, 1, 28, 28))
    return [tuple(parameter.shape) for parameter in model.parameters() if parameter.requires_grad]


def _fitting(parameter: torch.Tensor, array: Array) -> Array | None:
    """The array as this parameter would store it: matrices either way round, vectors with any spare axes."""
    shape = tuple(parameter.shape)
    if array.ndim == 1:
        return array.reshape(shape) if parameter.squeeze().shape == array.shape else None
    return array if shape == array.shape else array.T if array.ndim == 2 and shape == array.T.shape else None


def logits_with(name: str, settings: Seen, arrays: list[Array], images: Array) -> list[Any]:
    """The output for each way of putting the arrays into parameters of their shapes. Other parameters are zero."""
    model = getattr(_notebook(), name)(**settings).eval()
    parameters, outputs = list(model.parameters()), []
    homes = [[one for one in parameters if _fitting(one, array) is not None] for array in arrays]
    # Dropout that is left on is told by the accuracy target's test.
    with torch.no_grad(), mock.patch.object(torch.nn.functional, "dropout", lambda x, *_, **__: x):
        for chosen in itertools.islice(itertools.product(*homes), 16):
            for parameter in parameters:
                parameter.zero_()
            for parameter, array in zip(chosen, arrays, strict=True):
                parameter.copy_(torch.tensor(_fitting(parameter, array)))
            outputs.append(model.forward(torch.from_numpy(images)))
    return outputs


def cnn_widths(images: Array) -> list[int]:
    """The accepted values of n with which the CNN runs; with none, the handout's."""
    widths = []
    for n in (5, 10):
        with contextlib.suppress(Exception):
            if np.shape(logits("CNNClassifier", {"n": n}, images)["output"]) == (len(images), 10):
                widths.append(n)
    return widths or [10]
