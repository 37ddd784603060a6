"""CSV files, as spreadsheets save them and as they can safely open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from dateutil import parser, tz

from mlgrade.errors import UsageError
from mlgrade.report.text import printable

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Table:
    """`rows` are keyed by their number in a spreadsheet. None is empty, or shorter than the header."""

    path: Path
    header: list[str]
    rows: dict[int, list[str]]

    def column(self, *titles: str) -> int | None:
        wanted = [title.casefold() for title in titles]
        return next((index for index, title in enumerate(self.header) if title.casefold() in wanted), None)

    def cells(self, row: list[str], *titles: str) -> list[str]:
        """What the row has under those of the titles that exist."""
        return [row[index] for title in titles if (index := self.column(title)) is not None and row[index]]


def read_table(path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Table:
    """The separator is the one that gives a header soonest; rows above that are titles."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    csv.field_size_limit(2**30)
    readings = []
    for separator in ",;\t|":
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        rows = [[_unguard(cell.strip()) for cell in row] for row in lines]
        if (start := next((index for index, row in enumerate(rows) if is_header(row)), None)) is not None:
            readings.append((start, -len(rows[start]), rows))
    if not readings:
        raise UsageError(f"{path} has no header row with {wanted}.")
    start, _, rows = min(readings)
    header = rows[start]
    body = {number: row + [""] * (len(header) - len(row)) for number, row in enumerate(rows[start + 1 :], start + 2)}
    return Table(path, header, {number: row for number, row in body.items() if any(row) and row != header})


def guard(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. After an apostrophe, it is shown."""
    text = printable(text)
    is_formula = text.lstrip().startswith(tuple("=+-@")) and text != "-" and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def _unguard(text: str) -> str:
    return re.sub(r"^'(?=[=+\-@])", "", text)


def csv_bytes(rows: Iterable[Sequence[str]], bom: bool = False, guarded: bool = True) -> bytes:
    """Excel needs the byte-order mark to show names rightly; an LMS is safer without it."""
    text = io.StringIO()
    csv.writer(text).writerows(map(guard, row) if guarded else row for row in rows)
    return text.getvalue().encode("utf-8-sig" if bom else "utf-8")


def number_text(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}".rstrip("0").rstrip(".")


def read_number(text: str) -> float | None:
    text = unicodedata.normalize("NFKC", text)
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def read_time(text: str) -> datetime:
    """A date without a time of day means its last minute. Raises ValueError unless there is only one reading."""

    def zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
        if (name and offset is None) or re.search(r"(UTC|GMT) ?[+-]", text):
            raise ValueError("a zone's abbreviation")
        return None if offset is None else tz.tzoffset(None, offset)

    orders: list[dict[str, Any]] = [] if re.match(r"\d\d?\.\d", text) else [{"dayfirst": False}]
    orders += [] if re.match(r"\d{4}", text) else [{"dayfirst": True}]
    orders += [] if re.search(r"\d{4}", text) else [{"yearfirst": True}]
    defaults = datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1)  # what the text leaves out shows as a difference
    try:
        readings: set[datetime] = {
            parser.parse(text, default=day, tzinfos=zone, **order) for day in defaults for order in orders
        }
    except (ValueError, OverflowError):
        raise ValueError("is not a date and time") from None
    if len({reading.hour for reading in readings}) > 1:
        readings = {reading.replace(hour=23, minute=59) for reading in readings}
    if len(readings) > 1:
        raise ValueError("could be more than one date")
    return readings.pop()
