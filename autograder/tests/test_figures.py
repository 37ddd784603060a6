"""Figures arrive as plain data however the student drew, showed or closed them."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

from mlgrade.worker.figures import captured_figures

matplotlib.use("Agg")


def numbers_shown(figure):
    return [axes["images"][0]["pixels"].flat[0] for axes in figure["axes"]]


def test_a_grid_is_read_as_it_looks_without_colour_bars_or_empty_axes():
    with captured_figures() as figures:
        _, grid = plt.subplots(3, 5)
        for number in reversed(range(10)):
            plt.colorbar(grid.flat[number].imshow(np.full((4, 4), number), cmap="inferno"))
    [figure] = figures
    assert figure["grid"] == (2, 5)
    assert numbers_shown(figure) == list(range(10))
    assert figure["axes"][0]["images"][0]["colormap"] == "inferno"


@pytest.mark.parametrize("finish", ["show", "close", "clf"])
def test_each_finished_figure_is_kept_once(finish):
    with captured_figures() as figures:
        plt.figure()
        for number in range(3):
            plt.pcolormesh(np.full((2, 2), number))
            getattr(plt, finish)()
    assert [numbers_shown(figure) for figure in figures] == [[0], [1], [2]]
    assert plt.get_fignums() == []


def test_a_show_that_does_not_block_leaves_the_figure_open():
    with captured_figures() as figures:
        plt.plot([1, 2], [3, 4], label="Training")
        plt.show(block=False)
        plt.plot([1, 2], [5, 6], "o", label="Testing")
        plt.legend()
    [[axes]] = [figure["axes"] for figure in figures]
    assert axes["legend"] == ["Training", "Testing"]
    assert [line["joined"] for line in axes["lines"]] == [True, False]
    assert axes["lines"][1]["points"].tolist() == [[1, 5], [2, 6]]


def test_a_drawn_3d_scatter_keeps_its_points_and_their_colours_in_order():
    points = np.random.default_rng(0).normal(size=(30, 3))
    labels = np.arange(30) % 3
    with captured_figures() as figures:
        plt.figure().add_subplot(projection="3d").scatter(*points.T, c=labels, cmap="brg")
        plt.gcf().canvas.draw()
    [scatter] = figures[0]["axes"][0]["scatters"]
    np.testing.assert_allclose(scatter["points"], points)
    np.testing.assert_allclose(scatter["colors"], plt.get_cmap("brg")(labels / 2)[:, :3])
