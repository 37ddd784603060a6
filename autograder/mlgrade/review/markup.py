"""Students' text, code and outputs as HTML that can run nothing and fetch nothing."""

import base64
import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import unquote

import nh3
import pygments
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from mlgrade.report.text import printable

MAX_TEXT = 100_000
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")  # in an <img>, SVG runs nothing
_MATH = """math mrow mi mn mo ms mtext mspace msub msup msubsup mfrac msqrt mroot mover munder munderover mtable mtr mtd
mstyle mpadded mphantom"""
_ATTRIBUTES = {"img": {"src", "alt"}, "td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}, "ol": {"start"}}
_CLEANER = nh3.Cleaner(
    tags=(nh3.ALLOWED_TAGS - {"a", "area", "map", "nav", "header", "aside"}) | set(_MATH.split()),
    attributes=_ATTRIBUTES | {"math": {"display"}, "mo": {"stretchy"}},
    url_schemes={"data"},
    attribute_filter=lambda _, name, value: None if name == "src" and not value.startswith("data:image/") else value,
)


def _mathml(latex: str, options: dict[str, Any]) -> str:
    try:
        return str(convert(latex, display="block" if options["display_mode"] else "inline"))
    except Exception:  # it has no common base for its errors
        return f"<code>{escape(latex)}</code>"


_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_MARKDOWN.use(dollarmath_plugin, renderer=_mathml, double_inline=True, allow_labels=False, allow_space=False)


def _joined(text: object) -> str:
    return printable("".join(map(str, text)) if isinstance(text, list) else str(text))


def _cut(text: str, most: int = MAX_TEXT) -> str:
    return (
        text
        if len(text) <= most
        else f"{text[: most // 2]}\n[{len(text) - most} characters left out]\n{text[-most // 2 :]}"
    )


def _picture_address(bundle: object) -> str:
    for kind in (kind for kind in _PICTURES if isinstance(bundle, dict) and kind in bundle):
        data = _joined(bundle[kind])  # type: ignore[index]
        data = base64.b64encode(data.encode()).decode() if "svg" in kind else "".join(data.split())
        return f"data:{kind};base64,{data}"
    return ""


def picture(kind: str, content: bytes) -> Markup:
    return Markup('<img src="data:{};base64,{}" alt="">').format(kind, base64.b64encode(content).decode())


def markdown(text: str, attachments: object = None) -> Markup:
    """Text in angle brackets that is no HTML, as in `a <b and c> d`, is lost here as it is in Jupyter."""
    pasted = re.findall(r"data:image/[\w+]+;base64,[\w+/=]+", text)  # as Colab embeds a picture
    sources = {f"pasted:{index}": address for index, address in enumerate(pasted)}
    numbers = iter(sources)
    text = re.sub(r"data:image/[\w+]+;base64,[\w+/=]+", lambda _: next(numbers), text)
    if isinstance(attachments, Mapping):
        sources |= {f"attachment:{name}": _picture_address(bundle) for name, bundle in attachments.items()}
    html = _MARKDOWN.render(_cut(printable(text)))
    html = re.sub(r'(?<=src=")[^"]+', lambda found: escape(sources.get(unquote(found[0]), "")), html)
    return Markup(_CLEANER.clean(html))


def code(text: str, first_line: int = 1, marked: Collection[int] = ()) -> Markup:
    """`marked` are line numbers as shown."""
    lines = [line - first_line + 1 for line in marked]
    formatter = HtmlFormatter(linenos="inline", linenostart=first_line, hl_lines=lines, cssclass="code")
    return Markup(pygments.highlight(_cut(printable(text)), PythonLexer(stripnl=False), formatter))


def code_style() -> str:
    return str(HtmlFormatter(style="default").get_style_defs(".code"))  # type: ignore[no-untyped-call]


def _printed(text: object) -> Markup:
    """A progress bar leaves only its last state."""
    raw = "".join(map(str, text)) if isinstance(text, list) else str(text)
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in raw.split("\n"))
    return Markup("<pre>{}</pre>").format(_cut(printable("\n".join(lines)), 4000))


def output(saved: object) -> Markup:
    """One saved output of a code cell."""
    match saved:
        case {"output_type": "stream", "text": text}:
            return _printed(text)
        case {"output_type": "error", "ename": kind, "evalue": value}:
            return _printed(f"{kind}: {value}")
        case {"data": bundle} if address := _picture_address(bundle):
            return Markup('<img src="{}" alt="A plot">').format(address)
        case {"data": {"text/html": html}} if re.search(
            r">\s*[^<\s]|<img src|^[^<\s]", clean := _CLEANER.clean(_joined(html))
        ):
            return Markup(clean)
        case {"data": {"text/markdown": text}} | {"data": {"text/latex": text}}:
            return markdown(_joined(text))
        case {"data": {"text/plain": text}}:
            return _printed(text)
    return Markup("<p><i>An output that only Jupyter can show.</i></p>")
