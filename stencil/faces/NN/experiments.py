"""Run one of the handout's network experiments and save its plots in plots/."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cnn
import matplotlib.pyplot as plt
import nn
import numpy as np
from matplotlib.figure import Figure
from util import LoadData

EXPRESSIONS = ("anger", "disgust", "fear", "happy", "sad", "surprise", "neutral")
UNSURE_BELOW = 0.5


@dataclass(frozen=True)
class Run:
    """The settings of one training run."""

    network: str
    sizes: tuple[int, int]
    eps: float
    epochs: int
    momentum: float = 0.0
    batch_size: int = 100
    seed: int = 0


DEFAULTS = {"nn": Run("nn", (16, 32), eps=0.01, epochs=1000), "cnn": Run("cnn", (8, 16), eps=0.1, epochs=30)}
# A sweep trains several times, so each of its runs is shorter.
SWEEP_EPOCHS = {"nn": 200, "cnn": 10}


def new_model(run: Run) -> nn.Arrays:
    np.random.seed(run.seed)
    return nn.InitNN(2304, run.sizes, 7) if run.network == "nn" else cnn.InitCNN(1, 5, *run.sizes, 7)


def train(run: Run) -> tuple[nn.Arrays, nn.Stats]:
    print(run)
    settings = (run.eps, run.momentum, run.epochs, run.batch_size)
    if run.network == "nn":
        return nn.Train(new_model(run), nn.NNForward, nn.NNBackward, nn.NNUpdate, *settings)
    return nn.Train(new_model(run), cnn.CNNForward, cnn.CNNBackward, cnn.CNNUpdate, *settings)


def save(figure: Figure, name: str) -> None:
    path = Path("plots", f"{name}.png")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path)
    print(f"Saved {path}")


def plot_curves(name: str, stats_by_label: dict[str, nn.Stats]) -> None:
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    for index, (label, stats) in enumerate(stats_by_label.items()):
        valid_style = f"C{index}:" if len(stats_by_label) > 1 else "C1-"
        for axes, metric in ((left, "ce"), (right, "acc")):
            axes.plot(*np.transpose(stats[f"train_{metric}"]), f"C{index}-", label=f"{label}, training")
            axes.plot(*np.transpose(stats[f"valid_{metric}"]), valid_style, label=f"{label}, validation")
    # A run that diverges would flatten all the others.
    if left.get_ylim()[1] > 4:
        left.set_ylim(0, 4)
    left.set(xlabel="Epoch", ylabel="Cross-entropy")
    right.set(xlabel="Epoch", ylabel="Accuracy")
    figure.legend(*left.get_legend_handles_labels(), loc="outside right upper")
    figure.suptitle(name)
    save(figure, name)


def plot_images(name: str, heading: str, images: np.ndarray, titles: Sequence[str] = ()) -> None:
    columns = 8
    rows = max(-(-len(images) // columns), 1)
    figure, grid = plt.subplots(rows, columns, figsize=(12, 0.4 + 1.8 * rows), layout="constrained")
    for axes in grid.flat:
        axes.axis("off")
    for axes, image in zip(grid.flat, images, strict=False):
        axes.imshow(image, cmap="gray")
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set_title(title, fontsize=9)
    figure.suptitle(heading)
    save(figure, name)


def plot_sweep(name: str, runs: dict[str, Run]) -> None:
    plot_curves(name, {label: train(run)[1] for label, run in runs.items()})


def curves(run: Run) -> None:
    """3.1: training and validation curves with the default settings"""
    plot_sweep(f"{run.network}-curves", {run.network: run})


def learning_rate(run: Run) -> None:
    """3.2: five learning rates"""
    runs = {f"eps {eps}": replace(run, eps=eps) for eps in (0.001, 0.01, 0.1, 0.5, 1.0)}
    plot_sweep(f"{run.network}-learning-rate", runs)


def momentum(run: Run) -> None:
    """3.2: three values of momentum"""
    runs = {f"momentum {value}": replace(run, momentum=value) for value in (0.0, 0.5, 0.9)}
    plot_sweep(f"{run.network}-momentum", runs)


def batch_size(run: Run) -> None:
    """3.2: five batch sizes"""
    runs = {f"batch {size}": replace(run, batch_size=size) for size in (1, 10, 100, 300, 1000)}
    plot_sweep(f"{run.network}-batch-size", runs)


def layer_sizes(run: Run) -> None:
    """3.3: three sizes of each layer, with momentum 0.9 and a tenth of the learning rate"""
    first, second = run.sizes
    choices = (2, 20, 100) if run.network == "nn" else (2, 15, 50)
    run = replace(run, momentum=0.9, eps=run.eps / 10)
    for layer, pairs in enumerate(([(n, second) for n in choices], [(first, n) for n in choices]), start=1):
        runs = {f"sizes {pair}": replace(run, sizes=pair) for pair in pairs}
        plot_sweep(f"{run.network}-layer-{layer}-sizes", runs)


def compare(run: Run) -> None:
    """3.4: parameter counts, curves and first-layer filters of two networks of about one size"""
    run = replace(run, sizes=(12, 32) if run.network == "nn" else (16, 32))
    model, stats = train(run)
    count = sum(model[name].size for name in nn.PARAMETERS)
    label = f"{run.network} {run.sizes}, {count:,} parameters"
    print(label)
    plot_curves(f"{run.network}-compare", {label: stats})
    side = 48 if run.network == "nn" else 5
    first, last = (np.moveaxis(state["W1"].reshape(side, side, -1), -1, 0) for state in (new_model(run), model))
    plot_images(f"{run.network}-filters", f"First layer of {label}", last)
    # The random start can be larger than all that is learned, and hide it.
    plot_images(f"{run.network}-filters-learned", f"What training added to the first layer of {label}", last - first)


def unsure(run: Run) -> None:
    """3.5: the test faces of which the network is least sure"""
    model, _ = train(run)
    _, _, faces, _, _, targets = LoadData("../toronto_face.npz")
    forward = nn.NNForward if run.network == "nn" else cnn.CNNForward
    probabilities = nn.Softmax(forward(model, faces)["y"])
    top, guess, truth = probabilities.max(axis=1), probabilities.argmax(axis=1), targets.argmax(axis=1)
    doubtful = np.argsort(top)[: np.sum(top < UNSURE_BELOW)]
    heading = (
        f"Top score below {UNSURE_BELOW}: {len(doubtful)} of {len(faces)} test faces, "
        f"{np.sum(guess[doubtful] == truth[doubtful])} of them classified correctly"
    )
    print(heading)
    shown = doubtful[:16]
    titles = [f"is {EXPRESSIONS[truth[i]]}\nsays {EXPRESSIONS[guess[i]]} ({top[i]:.2f})" for i in shown]
    plot_images(f"{run.network}-unsure", heading, faces[shown].reshape(-1, 48, 48), titles)


SWEEPS = (learning_rate, momentum, batch_size, layer_sizes)
EXPERIMENTS: dict[str, Callable[[Run], None]] = {
    experiment.__name__.replace("_", "-"): experiment for experiment in (curves, *SWEEPS, compare, unsure)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:15}{experiment.__doc__}" for name, experiment in EXPERIMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--network", choices=DEFAULTS, help="train only this one (default: both)")
    parser.add_argument("--epochs", type=int, help="epochs of each run")
    parser.add_argument("--eps", type=float, help="learning rate, in place of the network's default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.epochs is not None and options.epochs < 1:
        parser.error("--epochs must be at least 1")
    if not Path("../toronto_face.npz").exists():
        parser.error("../toronto_face.npz is missing: run this from the NN folder of the student zip")
    experiment = EXPERIMENTS[options.experiment]
    for network in [options.network] if options.network else DEFAULTS:
        run = DEFAULTS[network]
        epochs = options.epochs or (SWEEP_EPOCHS[network] if experiment in SWEEPS else run.epochs)
        eps = run.eps if options.eps is None else options.eps
        experiment(replace(run, epochs=epochs, eps=eps, seed=options.seed))


if __name__ == "__main__":
    main()
