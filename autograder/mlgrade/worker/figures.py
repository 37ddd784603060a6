"""Matplotlib figures as plain data, so that a probe can hand what a student drew to the judge.

Matplotlib is imported inside functions: the judge imports this module for its types alone.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypedDict
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from mlgrade.worker.on_import import on_import, stop_waiting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PICTURE_PIXELS = 480
_PYPLOT = "matplotlib.pyplot"


class ImageData(TypedDict):
    pixels: NDArray[Any]  # as passed to imshow, matshow or pcolormesh
    colormap: str
    limits: tuple[float, float]  # the values at the two ends of the colour map


class LineData(TypedDict):
    label: str
    points: NDArray[np.float64]  # (n, 2), or (n, 3) on 3-D axes
    color: tuple[float, float, float]
    joined: bool  # False for markers alone


class ScatterData(TypedDict):
    label: str
    points: NDArray[np.float64]  # (n, 2), or (n, 3) on 3-D axes
    colors: NDArray[np.float64]  # (n, 3), RGB


class AxesData(TypedDict):
    title: str
    xlabel: str
    ylabel: str
    is_3d: bool
    legend: list[str]
    texts: list[str]
    images: list[ImageData]
    lines: list[LineData]
    scatters: list[ScatterData]


class FigureData(TypedDict):
    title: str
    grid: tuple[int, int]  # rows and columns, as they look on the page
    axes: list[AxesData]  # in reading order, without colour bars and empty axes
    png: bytes  # empty unless a picture was asked for


@contextmanager
def captured_figures(pictures: int = 0) -> Iterator[list[FigureData]]:
    """Collect every non-empty pyplot figure of the block, as it was when shown, closed, cleared or left.

    The first `pictures` of them are also rendered, which is slow.
    """
    figures: list[FigureData] = []
    with ExitStack() as stack:

        def start(plt: Any) -> None:
            stack.enter_context(_capturing(plt, figures, pictures))

        on_import(_PYPLOT, start)  # importing it here would use up seconds of the student's time
        stack.callback(stop_waiting, _PYPLOT, start)
        yield figures


@contextmanager
def _capturing(plt: Any, figures: list[FigureData], pictures: int) -> Iterator[None]:
    from matplotlib.figure import Figure

    real_close, real_clear = plt.close, Figure.clear

    def open_figures() -> list[Figure]:
        from matplotlib._pylab_helpers import Gcf  # pyplot's own listing changes the current figure

        managers = sorted(Gcf.get_all_fig_managers(), key=lambda manager: manager.num)
        return [manager.canvas.figure for manager in managers]

    def keep(figure: Figure, described: FigureData) -> None:
        if described["axes"]:
            figures.append(described)
            if len(figures) <= pictures:
                figure.savefig(png := io.BytesIO(), format="png", dpi=_PICTURE_PIXELS / max(figure.get_size_inches()))
                described["png"] = png.getvalue()

    def close(fig: Any = None) -> None:
        before = {figure: describe_figure(figure) for figure in open_figures()}
        real_close(fig)
        for figure, described in before.items():
            if figure not in open_figures():
                keep(figure, described)

    def clear(figure: Figure, keep_observers: bool = False) -> None:
        if figure in open_figures():
            keep(figure, describe_figure(figure))
        real_clear(figure, keep_observers)

    def show(*_: Any, block: bool | None = None) -> None:
        if block or (block is None and not plt.isinteractive()):
            close("all")

    real_close("all")
    with patch.multiple(plt, show=show, close=close), patch.object(Figure, "clear", clear):
        try:
            yield
        finally:
            close("all")


def describe_figure(figure: Figure) -> FigureData:
    """What one figure shows."""
    drawn = [axes for axes in figure.axes if axes.has_data() and not hasattr(axes, "_colorbar")]
    boxes = [axes.get_position().transformed(axes.figure.transSubfigure) for axes in drawn]
    rows = _bands([(-box.y1, -box.y0) for box in boxes])
    columns = _bands([(box.x0, box.x1) for box in boxes])
    reading_order = sorted(range(len(drawn)), key=lambda index: (rows[index], columns[index]))
    return {
        "title": figure.get_suptitle(),
        "grid": (len(set(rows)), len(set(columns))),
        "axes": [_describe_axes(drawn[index]) for index in reading_order],
        "png": b"",
    }


def _bands(spans: list[tuple[float, float]]) -> list[float]:
    """Name the row or column of each span: the earliest start among the spans that cover its middle."""
    return [min(start for start, end in spans if start <= sum(span) / 2 <= end) for span in spans]


def _describe_axes(axes: Axes) -> AxesData:
    from matplotlib.collections import PathCollection, PolyQuadMesh, QuadMesh

    legend = axes.get_legend()
    meshes = [artist for artist in axes.collections if isinstance(artist, QuadMesh | PolyQuadMesh)]
    return {
        "title": axes.get_title(),
        "xlabel": axes.get_xlabel(),
        "ylabel": axes.get_ylabel(),
        "is_3d": axes.name == "3d",
        "legend": [text.get_text() for text in legend.get_texts()] if legend else [],
        "texts": [text.get_text() for text in axes.texts],
        "images": [_describe_image(image) for image in [*axes.images, *meshes]],
        "lines": [_describe_line(line) for line in axes.lines],
        "scatters": [_describe_scatter(dots) for dots in axes.collections if isinstance(dots, PathCollection)],
    }


def _describe_image(image: Any) -> ImageData:
    low, high = (np.nan if limit is None else float(limit) for limit in image.get_clim())
    return {"pixels": np.array(image.get_array()), "colormap": image.get_cmap().name, "limits": (low, high)}


def _describe_line(line: Any) -> LineData:
    from matplotlib.colors import to_rgb

    points = np.column_stack(line.get_data_3d()) if hasattr(line, "get_data_3d") else line.get_xydata()
    red, green, blue = map(float, to_rgb(line.get_color()))
    return {
        "label": str(line.get_label()),
        "points": np.array(points, dtype=float),
        "color": (red, green, blue),
        "joined": line.get_linestyle() != "None",
    }


def _describe_scatter(dots: Any) -> ScatterData:
    from matplotlib.collections import PathCollection

    # A 3-D scatter's public getters give projected points, and colours sorted and shaded by depth.
    points = np.column_stack(dots._offsets3d) if hasattr(dots, "_offsets3d") else dots.get_offsets()
    dots.update_scalarmappable()
    faces, edges = PathCollection.get_facecolor(dots), PathCollection.get_edgecolor(dots)
    colors = np.array(faces if len(faces) else edges, dtype=float).reshape(-1, 4)[:, :3]
    return {
        "label": str(dots.get_label()),
        "points": np.array(points, dtype=float),
        "colors": np.resize(colors, (len(points), 3)),
    }
