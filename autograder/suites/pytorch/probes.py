"""Runs beside the student's code, and reports what it sees. The tests decide what that is worth."""

import importlib
import random
from collections.abc import Callable
from numbers import Number
from typing import Any
from unittest import mock

import numpy as np
import sklearn.model_selection
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from mlgrade.worker.training import observe_training


def _student(module: str) -> Any:
    return importlib.import_module(module)


def dataset_items(pixels: np.ndarray, labels: np.ndarray, *size: int) -> list[Any]:
    dataset = _student("utils").MNISTDataset(pixels, labels, *size)
    return [dataset[index] for index in range(len(pixels))]


def forward(name: str, inputs: np.ndarray, weight_scale: float = 1, **arguments: int) -> Any:
    """A new model's output. Larger weights make a weak curve in it plain."""
    network = getattr(_student("models"), name)(**arguments).eval()
    with torch.no_grad():
        network(torch.from_numpy(inputs))  # lazy layers make their weights now
        for parameter in network.parameters():
            parameter.mul_(weight_scale)
        return network(torch.from_numpy(inputs))


def layers_in_use(name: str, inputs: np.ndarray) -> list[int]:
    """The number of axes of each weight that the output depends on."""
    network = getattr(_student("models"), name)()
    outputs = network(torch.from_numpy(inputs))
    if outputs.requires_grad:
        outputs.square().sum().backward()
    return [weight.ndim for weight in network.parameters() if weight.ndim > 1 and weight.grad is not None]


def count(logits: np.ndarray, labels: np.ndarray) -> tuple[Any, bool]:
    answer = _student("models").correct_predict_num(torch.from_numpy(logits), torch.from_numpy(labels))
    return answer, isinstance(answer, Number)


class _Witness(nn.Linear):
    """A linear model with known weights, which notes the state that it is called in."""

    def __init__(self, weights: np.ndarray) -> None:
        super().__init__(weights.shape[1], weights.shape[0], bias=False)
        self.weight.data = torch.tensor(weights)
        self.seen: dict[str, list[bool]] = {"training": [], "gradients": []}

    def forward(self, input: Tensor) -> Tensor:
        self.seen["training"].append(self.training)
        self.seen["gradients"].append(torch.is_grad_enabled())
        return super().forward(input)


def _hits(scores: Tensor, labels: Tensor) -> float:
    return float(nn.functional.one_hot(labels, scores.shape[1]).gather(1, scores.topk(1).indices).sum())


_COUNTERS: dict[str | None, Callable[[Tensor, Tensor], float] | None] = {
    None: None,
    "hits": _hits,
    "every row": lambda scores, labels: len(labels),
}


def _holds_graph(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_graph, value))
    return isinstance(value, Tensor) and value.requires_grad


def run_loop(
    loop: str,
    weights: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    batch_size: int,
    counter: str | None = None,
    epochs: int = 3,
    momentum: float = 0,
) -> dict[str, Any]:
    """The student's `train` or `test` on a model that starts in the opposite mode."""
    witness = _Witness(weights).train(loop == "test")
    batches = DataLoader(TensorDataset(torch.from_numpy(inputs), torch.from_numpy(targets)), batch_size)
    criterion: nn.Module = nn.MSELoss() if targets.dtype.kind == "f" else nn.CrossEntropyLoss()
    by_batch: dict[str, list[float]] = {"batch_losses": [], "batch_sizes": [], "batch_hits": []}

    def note_batch(_: object, given: tuple[Tensor, Tensor], value: Tensor) -> None:
        if value.requires_grad or loop == "test":  # not a second look at a batch, made only for the record
            by_batch["batch_losses"].append(value.item())
            by_batch["batch_sizes"].append(len(given[1]))
            by_batch["batch_hits"].append(_hits(*given) if counter else 0)

    criterion.register_forward_hook(note_batch)
    training = [torch.optim.SGD([witness.weight], 0.1, momentum), epochs] if loop == "train" else []
    counting = [_COUNTERS[counter]] if counter else []
    with observe_training() as run:
        returned = getattr(_student("models"), loop)(witness, batches, criterion, *training, *counting)
    seen = {"returned": returned, "holds_graph": _holds_graph(returned), "weights": witness.weight, "run": run}
    return seen | witness.seen | by_batch


class _Split:
    """Takes the place of `train_test_split`. The judge's held-out rows end the file, without their labels.

    The student's code gets the training rows just before them as its test set, and never the held-out ones.
    """

    def __init__(self, held_out: int, altered_labels: int) -> None:
        self.held_out, self.altered_labels = held_out, altered_labels
        self.is_scoring = self.was_used = False

    def __call__(self, *arrays: Any, **_: object) -> list[Any]:
        self.was_used = True
        parts = []
        for array in map(np.asarray, arrays):
            known = array[: -self.held_out].copy()
            tested = array[-self.held_out :] if self.is_scoring else known[-self.held_out :].copy()
            if tested.ndim == 1 and self.altered_labels:
                tested[: self.altered_labels] = (tested[: self.altered_labels] + 1) % 10
            parts += [known, tested]
        return parts


class _ShuffledLabels(BaseException):
    pass


def _spare_the_targets(utils: Any, models: Any) -> None:
    """A broken `__getitem__` or `test` has its own checks, and need not cost a trained model's points too."""
    try:
        is_usable = tuple(utils.MNISTDataset(np.zeros((2, 64), "f4"), np.arange(2))[1][0].shape) == (1, 8, 8)
    except Exception:
        is_usable = False
    if not is_usable:
        utils.MNISTDataset = lambda rows, labels, *_, **__: TensorDataset(
            torch.tensor(rows).float().unflatten(1, (1, 8, 8)), torch.tensor(labels).long()
        )
    their_test = models.test

    def forgiving_test(network: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return their_test(network, *args, **kwargs)
        except Exception:
            return (np.nan, np.nan) if isinstance(network, models.CNN) else np.nan

    models.test = forgiving_test


def _outputs(network: nn.Module, batches: Any) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        pairs = [(network.eval()(features), labels) for features, labels in batches]
    return torch.cat([output for output, _ in pairs]), torch.cat([labels for _, labels in pairs])


def train_with_main(name: str, seed: int, held_out: int, random_state: Any) -> dict[str, Any]:
    """Call main.py's own function, catch the model that it trains, and run that on the held-out rows.

    With the `random_state` that an earlier training left, this one goes as if it had followed in the same program.
    """
    # A few wrong labels keep the test accuracy apart from the training accuracy, and from any round number.
    split = sklearn.model_selection.train_test_split = _Split(held_out, altered_labels=3 * (name == "CNN"))
    utils, models = _student("utils"), _student("models")
    _spare_the_targets(utils, models)
    main = _student("main")
    first_weights: dict[nn.Module, list[Tensor]] = {}
    latest: list[nn.Module] = []
    their_forward = getattr(models, name).forward

    def watched_forward(network: nn.Module, *args: Any, **kwargs: Any) -> Any:
        outputs = their_forward(network, *args, **kwargs)
        if network not in first_weights:
            first_weights[network] = [weight.detach().clone() for weight in network.parameters()]
        latest[:] = [network]
        return outputs

    for seed_with in (random.seed, np.random.seed, torch.manual_seed):
        seed_with(seed)
    if random_state:
        random.setstate(random_state[0])
        np.random.set_state(random_state[1])
        torch.set_rng_state(torch.from_numpy(random_state[2]))
    try:
        with (
            mock.patch.object(getattr(models, name), "forward", watched_forward),
            mock.patch.object(utils, "shuffle", side_effect=_ShuffledLabels, create=True),
            observe_training() as run,
        ):
            kind = {"OneLayerNN": "one_layer", "TwoLayerNN": "two_layer"}.get(name)
            returned = main.test_linear_nn(nn_type=kind) if kind else main.test_cnn()
    except _ShuffledLabels:
        return {"problem": "shuffled labels"}
    if not (latest and split.was_used):
        return {"problem": "own split" if latest else "model unused"}

    network, left = latest[0], (random.getstate(), np.random.get_state(), torch.get_rng_state())
    # The last model may be a copy of the best epoch's, so compare with the first that was seen.
    starts = next(iter(first_weights.values()))
    run["parameters_changed"] = not all(map(torch.equal, starts, network.parameters()))
    get_loaders = utils.get_mnist_loader if name == "CNN" else utils.get_wine_loader
    tested = _outputs(network, get_loaders(batch_size=256)[1])
    split.is_scoring = True
    outputs, _ = _outputs(network, get_loaders(batch_size=256)[1])
    return {"returned": returned, "tested": tested, "outputs": outputs, "run": run, "random_state": left}
