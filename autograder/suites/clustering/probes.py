"""Functions that run beside the student's code and report plain facts about what it returned."""

import inspect
import io
from typing import Any

import clustering
import numpy as np
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from mlgrade.worker.figures import FigureData, describe_figure

_FITTED = ["cluster_centers_", "means_", "weights_", "covariance_type", "converged_"]


def model_facts(model: Any) -> dict[str, Any]:
    facts = {name: getattr(model, name) for name in _FITTED if hasattr(model, name)}
    return facts | {"classes": [kind.__name__ for kind in type(model).__mro__]}


def _answer_from(name: str, known: list[tuple[tuple[Any, ...], Any]]) -> None:
    """A helper gives the right answer to the right arguments, so that its own mistakes cost only its own tests."""
    theirs = getattr(clustering, name)

    def helper(*args: Any, **kwargs: Any) -> Any:
        given = [*inspect.signature(theirs).bind(*args, **kwargs).arguments.values()]
        answers = (answer for arguments, answer in known if all(map(np.array_equal, arguments, given)))
        return theirs(*args, **kwargs) if (answer := next(answers, None)) is None else answer

    setattr(clustering, name, helper)


def scores_on_a_line(kind: str, num_clusters: int, splits: tuple[Any, ...], answers: dict[str, Any]) -> Any:
    """Evaluate a real model whose cluster k is centred on the number k, so that a feature is its cluster."""
    for name, known in answers.items():
        _answer_from(name, known)
    train, train_labels, test, test_labels = splits
    train, test, centres = (np.c_[numbers].astype(float) for numbers in (train, test, range(num_clusters)))
    if kind == "KMeans":
        model = KMeans(num_clusters, init=centres).fit(centres)
        model.labels_ = model.predict(train)
    else:
        model = GaussianMixture(num_clusters, covariance_type="diag", means_init=centres, reg_covar=0.01)
        model.fit(centres)
    return clustering.evaluate(model, num_clusters, clustering.Data(train, train_labels, test, test_labels))


def reduce(function: str, train: Any, test: Any, *size: float) -> tuple[Any, bool]:
    """The reduction, and whether its inputs were left as they were."""
    copies = train.copy(), test.copy()
    reduction = getattr(clustering, function)(*copies, *size)
    return reduction, np.array_equal(copies[0], train) and np.array_equal(copies[1], test)


def plot(features: Any, labels: Any, picture: bool) -> tuple[FigureData, bytes] | None:
    """What the figure shows, and its picture if one is wanted."""
    figure = clustering.plot_components(features, labels)
    if not isinstance(figure, Figure):
        return None
    described, png = describe_figure(figure), io.BytesIO()  # drawing reorders the dots by depth
    if picture:
        figure.savefig(png, format="png", dpi=60)
    return described, png.getvalue()
