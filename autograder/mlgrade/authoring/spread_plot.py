"""Each metric's values against its bands, as an SVG picture: a panel for each metric, a row for each submission."""

from collections.abc import Iterator, Sequence
from html import escape

from mlgrade.authoring.calibrate import Spread

_WIDTH, _LEFT, _RIGHT, _ROW, _HEAD, _FOOT = 900, 260, 780, 28, 46, 34
_FULL, _PARTIAL, _NONE = "#d3ecd8", "#fbeec1", "#f6d5d2"


def _text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'


def _panel(spreads: Sequence[Spread], top: int) -> Iterator[str]:
    band, height = spreads[0].band, _ROW * len(spreads)
    values = [value for spread in spreads for value in spread.values]
    low, high = min(*values, band.full, band.partial), max(*values, band.full, band.partial)
    padding = 0.15 * (high - low) or 1

    def x_of(value: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (value - low + padding) / (high - low + 2 * padding)

    yield _text(10, top - 24, spreads[0].title, 'font-weight="bold"')
    yield _text(_RIGHT + 12, top - 6, "chance of a miss", "")
    worst, best = (_LEFT, _RIGHT) if band.higher_is_better else (_RIGHT, _LEFT)
    edges = [worst, x_of(band.partial), x_of(band.full), best]
    for start, end, colour, words in zip(
        edges, edges[1:], (_NONE, _PARTIAL, _FULL), ("none", "partial", "full"), strict=False
    ):
        left, width = min(start, end), abs(end - start)
        yield f'<rect x="{left:.1f}" y="{top}" width="{width:.1f}" height="{height}" fill="{colour}"/>'
        if width > 40:
            yield _text(left + width / 2, top - 6, words)
    labelled: list[float] = []
    for value in (band.full, band.partial, min(values), max(values)):
        if all(abs(x_of(value) - x) > 48 for x in labelled):
            labelled.append(x_of(value))
            yield f'<path d="M{x_of(value):.1f} {top + height}v5" stroke="black"/>'
            yield _text(x_of(value), top + height + 18, f"{value:.4g}")
    for row, spread in enumerate(spreads):
        y = top + _ROW * row + _ROW // 2
        yield _text(_LEFT - 10, y + 4, spread.submission, 'text-anchor="end"')
        yield _text(_RIGHT + 12, y + 4, f"{spread.chance_of_miss:.2%}", "")
        for seed, value in enumerate(spread.values):  # at five heights, so that equal values can be told apart
            yield f'<circle cx="{x_of(value):.1f}" cy="{y + 4 * (seed % 5 - 2)}" r="3" fill="#17406d" opacity="0.7"/>'


def draw_spreads(title: str, spreads: Sequence[Spread]) -> str:
    shapes, bottom = [_text(10, 20, f"{title} Each dot is the first attempt with one seed.", "")], 30
    for metric in dict.fromkeys((spread.test, spread.band.name) for spread in spreads):
        rows = [spread for spread in spreads if (spread.test, spread.band.name) == metric]
        shapes += _panel(rows, bottom + _HEAD)
        bottom += _HEAD + _ROW * len(rows) + _FOOT
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom}" style="font: 12px sans-serif">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
