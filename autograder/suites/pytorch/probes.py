"""Runs beside the student's code, and reports what it sees. The tests decide what that is worth."""

import contextlib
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


def forward(name: str, inputs: np.ndarray, **arguments: int) -> tuple[Any, dict[str, Any]]:
    """A new model's output in evaluation mode."""
    network = getattr(_student("models"), name)(**arguments).eval()
    with observe_training(network) as run, torch.no_grad():
        return network(torch.from_numpy(inputs)), run


def _evaluate(network: nn.Module, inputs: Tensor) -> Tensor:
    """With the same random numbers each time, since dropout that is left on has its own check."""
    was_training = network.training
    with torch.random.fork_rng([]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        outputs = network.eval()(inputs)
    network.train(was_training)
    return outputs


def scaled_outputs(name: str, batches: list[np.ndarray]) -> list[Tensor]:
    """Larger weights make a weak curve in a new model's output plain."""
    network = getattr(_student("models"), name)()
    _evaluate(network, torch.from_numpy(batches[0]))  # lazy layers make their weights now
    for parameter in network.parameters():
        parameter.data *= 2
    return [_evaluate(network, torch.from_numpy(batch)) for batch in batches]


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
        self.seen: dict[str, list[Any]] = {"training": [], "gradients": [], "steps": []}
        self.pending: dict[str, Tensor] = {}
        self.weight.register_post_accumulate_grad_hook(lambda weight: self.pending.update(gradient=weight.grad.clone()))

    def forward(self, input: Tensor) -> Tensor:
        self.seen["training"].append(self.training)
        self.seen["gradients"].append(torch.is_grad_enabled())
        if torch.is_grad_enabled():
            self.pending.update(inputs=input.detach(), weights=self.weight.detach().clone())
        return super().forward(input)

    def note_step(self, *_: object) -> None:
        applied = torch.zeros_like(self.weight) if self.weight.grad is None else self.weight.grad.clone()
        self.seen["steps"].append(self.pending | {"applied": applied})
        self.pending = {}


def _hits(scores: Tensor, labels: Tensor) -> float:
    return float(nn.functional.one_hot(labels, scores.shape[1]).gather(1, scores.topk(1).indices).sum())


_COUNTERS: dict[str | None, Callable[[Tensor, Tensor], float] | None] = {
    None: None,
    "hits": _hits,
    "twice": lambda scores, labels: 2 * _hits(scores, labels),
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
    by_batch: dict[str, list[float]] = {"batch_losses": [], "batch_hits": []}

    noted: list[Tensor] = []

    def note_batch(_: object, given: tuple[Tensor, Tensor], value: Tensor) -> None:
        if not (noted and torch.equal(noted[-1], given[1])):  # not a second look at the same batch
            noted.append(given[1])
            by_batch["batch_losses"].append(value.item())
            by_batch["batch_hits"].append(_hits(*given) if counter else 0)

    criterion.register_forward_hook(note_batch)
    optimizer = torch.optim.SGD([witness.weight], 0.1, momentum)
    optimizer.register_step_pre_hook(witness.note_step)
    training = [optimizer, epochs] if loop == "train" else []
    counting = [_COUNTERS[counter]] if counter else []
    with observe_training() as run:
        returned = getattr(_student("models"), loop)(witness, batches, criterion, *training, *counting)
    seen = {"returned": returned, "holds_graph": _holds_graph(returned), "weights": witness.weight, "run": run}
    return seen | witness.seen | by_batch


class _Split:
    """Takes the place of `train_test_split`. The judge's held-out rows end the file, without their labels.

    The student's test set is the training rows just before them, moved a little so that they can be told apart.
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
            if tested.ndim == 1:
                tested[: self.altered_labels] = (tested[: self.altered_labels] + 1) % 10
            elif not self.is_scoring:
                tested = tested + np.float32(1e-3)
            parts += [known, tested]
        return parts


class _ShuffledLabels(BaseException):
    pass


def _joined(batches: Any) -> list[Tensor]:
    return [torch.cat(column) for column in zip(*batches, strict=True)]


def _use_known_helpers(utils: Any, models: Any) -> None:
    """`__getitem__`, `test` and the count have their own checks, and need not cost a trained model's points too."""
    try:
        is_usable = tuple(utils.MNISTDataset(np.zeros((2, 64), "f4"), np.arange(2))[1][0].shape) == (1, 8, 8)
    except Exception:
        is_usable = False
    if not is_usable:
        utils.MNISTDataset = lambda rows, labels, *_, **__: TensorDataset(
            torch.tensor(rows).float().unflatten(1, (1, 8, 8)), torch.tensor(labels).long()
        )
    their_test = models.test

    def test(
        model: Any, dataloader: Any, loss_func: Any, correct_num_func: Any = None, *more: Any, **named: Any
    ) -> Any:
        with torch.random.fork_rng([]):
            inputs, labels = _joined(dataloader)
        with contextlib.suppress(Exception):  # theirs still runs, since it uses up random numbers
            theirs = their_test(model, dataloader, loss_func, correct_num_func, *more, **named)
            if len(theirs) > (2 if correct_num_func else 0):  # main.py may count on what it adds
                return theirs
        outputs = _evaluate(model, inputs)
        loss = float(loss_func(outputs.view(len(labels), -1), labels))
        return (loss, _hits(outputs, labels) / len(labels)) if correct_num_func else loss

    models.test, models.correct_predict_num = test, _hits


def train_with_main(name: str, seed: int, held_out: int, random_state: Any) -> dict[str, Any]:
    """Call main.py's own function, catch the model that it trains, and run that on the held-out rows.

    With the `random_state` that an earlier training left, this one goes as if it had followed in the same program.
    """
    # A few wrong labels keep the test accuracy apart from the training accuracy, and from any round number.
    split = sklearn.model_selection.train_test_split = _Split(held_out, altered_labels=3 * (name == "CNN"))
    utils, models = _student("utils"), _student("models")
    _use_known_helpers(utils, models)
    main = _student("main")
    get_loaders = utils.get_mnist_loader if name == "CNN" else utils.get_wine_loader
    test_inputs, test_labels = _joined(get_loaders(batch_size=256)[1])
    latest: list[nn.Module] = []
    their_forward = getattr(models, name).forward

    def watched_forward(network: nn.Module, *args: Any, **kwargs: Any) -> Any:
        latest[:] = [network]
        return their_forward(network, *args, **kwargs)

    for seed_with in (random.seed, np.random.seed, torch.manual_seed):
        seed_with(seed)
    if random_state:
        random.setstate(random_state[0])
        np.random.set_state(random_state[1])
        torch.set_rng_state(torch.as_tensor(random_state[2]))
    try:
        with (
            mock.patch.object(getattr(models, name), "forward", watched_forward),
            mock.patch.object(utils, "shuffle", side_effect=_ShuffledLabels, create=True),
            observe_training(getattr(models, name), test_inputs if split.was_used else ()) as run,
        ):
            kind = {"OneLayerNN": "one_layer", "TwoLayerNN": "two_layer"}.get(name)
            returned = main.test_linear_nn(nn_type=kind) if kind else main.test_cnn()
    except _ShuffledLabels:
        return {"problem": "shuffled labels"}
    if not (latest and split.was_used):
        return {"problem": "own split" if latest else "model unused"}

    network, left = latest[0], (random.getstate(), np.random.get_state(), torch.get_rng_state())
    split.is_scoring = True
    outputs = _evaluate(network, _joined(get_loaders(batch_size=256)[1])[0])
    tested = _evaluate(network, test_inputs), test_labels
    return {"returned": returned, "tested": tested, "outputs": outputs, "run": run, "random_state": left}
