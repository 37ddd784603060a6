"""CSV files, as spreadsheets save them and as they can safely open them."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    """`rows` are keyed by their number in a spreadsheet. None is empty, or shorter than the header.

    `records` has the text of every row as the file has it, and `titles` the cells above the header.
    """

    path: Path
    header: list[str]
    rows: dict[int, list[str]]
    titles: list[str]
    records: list[str]
    header_number: int
    separator: str

    def column(self, *titles: str) -> int | None:
        wanted = [title.casefold() for title in titles]
        return next((index for index, title in enumerate(self.header) if title.casefold() in wanted), None)

    def cells(self, row: list[str], *titles: str) -> list[str]:
        """What the row has under those of the titles that exist."""
        return [row[index] for title in titles if (index := self.column(title)) is not None and row[index]]


def _records(text: str, separator: str) -> Iterator[tuple[list[str], str]]:
    lines, start = list(io.StringIO(text, newline="")), 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        yield [_unguard(cell.strip()) for cell in row], "".join(lines[start : reader.line_num])
        start = reader.line_num


def _has_open_quote(record: str, separator: str) -> bool:
    """A stray quote within one line, as in `"good" work`, loses nothing."""
    lines = list(io.StringIO(record, newline=""))
    if len(lines) == 1:
        return len(list(csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True))) == 1
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return False


def _open_quote(path: Path, number: int) -> UsageError:
    return UsageError(f'{path}, row {number}: a quote (") is opened and not closed, so what follows would be lost.')


def read_table(path: Path, is_header: Callable[[list[str]], bool], wanted: str, content: bytes | None = None) -> Table:
    """The separator is the one that gives a header soonest; rows above that are titles."""
    try:
        text = (path.read_bytes() if content is None else content).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    csv.field_size_limit(2**30)
    readings = []
    for separator in ",;\t|":
        headers = ((index, -len(row)) for index, (row, _) in enumerate(_records(text, separator)) if is_header(row))
        if found := next(headers, None):
            readings.append((*found, separator))
    if not readings:
        raise UsageError(f"{path} has no header row with {wanted}.")
    start, _, separator = min(readings)
    rows, records = map(list, zip(*_records(text, separator), strict=True))
    for number, record in enumerate(records, 1):
        if '"' in record and _has_open_quote(record, separator):
            raise _open_quote(path, number)
    header, titles = rows[start], [cell for row in rows[:start] for cell in row if cell]
    body = {number: row + [""] * (len(header) - len(row)) for number, row in enumerate(rows[start + 1 :], start + 2)}
    body = {number: row for number, row in body.items() if any(row) and row != header}
    return Table(path, header, body, titles, records, start + 1, separator)


def check_rows_are_whole(table: Table, is_id: Callable[[str], bool]) -> None:
    """Two stray quotes make one valid cell of the rows between them, and so does a spreadsheet that saves one."""
    column = table.column("id") or 0
    for number, row in table.rows.items():
        for line in (line for cell in row if "\n" in cell or "\r" in cell for line in cell.splitlines()[1:]):
            if len(cells := line.split(table.separator)) > max(1, column) and is_id(cells[column].strip(' "')):
                raise _open_quote(table.path, number)


def with_rows(table: Table, rows: dict[int, list[str]]) -> bytes:
    """The file with these rows replaced or added, and the others as they are."""
    records = dict(enumerate((one if one.endswith(("\r", "\n")) else f"{one}\r\n" for one in table.records), 1))
    for number, row in rows.items():
        csv.writer(text := io.StringIO(), delimiter=table.separator).writerow(map(guard, row))
        records[number] = text.getvalue()
    return "".join(records.values()).encode("utf-8-sig")


def guard(text: str) -> str:
    """A spreadsheet would run text that starts like a formula. After an apostrophe, it is shown."""
    text = printable(text)
    is_formula = text.lstrip().startswith(tuple("=+-@")) and text != "-" and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def _unguard(text: str) -> str:
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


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
