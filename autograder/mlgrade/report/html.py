"""A result as one page that needs no other file. Everything that a student wrote is escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from mlgrade.report import text
from mlgrade.result import Exhibit, Result


def _curve(exhibit: Exhibit) -> dict[str, Any] | None:
    """The line's points in a box of 100 by 100, and the values at the ends of its axis."""
    values = exhibit.rows[0]
    finite = [(index, value) for index, value in enumerate(values) if value is not None]
    if not finite:
        return None
    low, high = min(value for _, value in finite), max(value for _, value in finite)
    steps, span = max(1, len(values) - 1), (high - low) or 1
    points = " ".join(f"{100 * index / steps:.1f},{100 * ((high - value) / span):.1f}" for index, value in finite)
    return {"points": points, "low": f"{low:.3g}", "high": f"{high:.3g}", "has_gaps": len(finite) < len(values)}


@cache
def templates_in(folder: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


def render_html(result: Result, public_only: bool = False, in_cell: bool = False) -> str:
    """With `in_cell`, only the part to put into a notebook's page."""
    helpers = {"text": text, "curve": _curve, "base64": lambda png: base64.b64encode(png).decode()}
    page = templates_in(Path(__file__).parent).get_template("report.html")
    return text.printable(page.render(result=result, public_only=public_only, in_cell=in_cell, **helpers))
