"""White wine quality and 8 x 8 handwritten digits.

Wine: Cortez, Cerdeira, Almeida, Matos and Reis (2009), UCI Wine Quality, CC BY 4.0.
Digits: Alpaydin and Kaynak, UCI Optical Recognition of Handwritten Digits, as shipped with scikit-learn.
"""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

DOWNLOADS = {
    "winequality-white.csv": (
        "https://archive.ics.uci.edu/ml/machine-learning-databases/wine-quality/winequality-white.csv",
        "sha256:76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
    )
}
HANDOUT_CHECKSUM = "3a982e2e6f37625538002954c5ea22f69471b1496de7e586f35ce95803cfc69d"

WINE_COLUMNS = [
    *("quality", "fixed acidity", "volatile acidity", "citric acid", "residual sugar", "chlorides"),
    *("free sulfur dioxide", "total sulfur dioxide", "density", "pH", "sulphates", "alcohol"),
]
MIN_ROWS = 100


class Tables(NamedTuple):
    """In both, the first column is the label."""

    wine: np.ndarray
    digits: np.ndarray


def _cells(line: str) -> list[str]:
    """Next to semicolons, tabs or spaces, a comma is a decimal comma."""
    line = line.strip().rstrip(",;")
    bare = line.replace('"', "")
    if separator := next((mark for mark in ";\t" if mark in bare), None):
        cells = bare.split(separator)
    elif re.search(r"\d +[\d-]", bare):
        cells = bare.split()
    else:
        cells = next(csv.reader([line], skipinitialspace=True), [])
    cells = [cell.strip().replace(",", ".") for cell in cells]
    return "\n".join(cells).strip("\n").split("\n") if any(cells) else []


def _read_table(path: Path, width: int) -> tuple[str, np.ndarray]:
    """The text above the numbers, and the numbers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as CSV with the encoding UTF-8.") from None
    header, rows = [], []
    for number, line in enumerate(lines, 1):
        if not rows and re.search(r"[^\W\d_]{3}", line) and len(re.findall(r"\b\d+\b", line)) < width / 2:
            header.append(line)
        elif cells := _cells(line):
            if len(cells) != width:
                raise ValueError(f"{path.name}, line {number}: found {len(cells)} values, expected {width}.")
            for cell in cells:
                if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", cell):
                    raise ValueError(f"{path.name}, line {number}: {cell!r} is not a number.")
            rows.append([float(cell) for cell in cells])
    if len(rows) < MIN_ROWS:
        raise ValueError(f"{path.name} has {len(rows)} rows of numbers; at least {MIN_ROWS} are needed.")
    return "\n".join(header), np.array(rows)


def _are_whole(column: np.ndarray, largest: int) -> bool:
    return bool(np.isin(column, np.arange(largest + 1)).all())


def _read_wine(path: Path) -> np.ndarray:
    header, table = _read_table(path, len(WINE_COLUMNS))
    words = re.sub(r"[\s_.]+", " ", header).lower()
    places = [words.rfind(name.lower()) for name in WINE_COLUMNS]
    places[WINE_COLUMNS.index("pH")] = max((found.start() for found in re.finditer(r"\bph\b", words)), default=-1)
    if min(places) >= 0:
        table = table[:, np.argsort(np.argsort(places))]
    elif max(places) >= 0:
        raise ValueError(f"{path.name}: the header has no column {WINE_COLUMNS[places.index(-1)]!r}.")
    elif _are_whole(table[:, -1], 10):  # UCI's order
        table = np.roll(table, 1, axis=1)
    if not _are_whole(table[:, 0], 10):
        raise ValueError(f"{path.name}: the quality must be a whole number from 0 to 10.")
    for name, spread in zip(WINE_COLUMNS, np.ptp(table, axis=0), strict=True):
        if not spread:
            raise ValueError(f"{path.name}: {name} is the same in every row.")
    return table


def _read_digits(path: Path) -> np.ndarray:
    _, table = _read_table(path, 65)
    if not _are_whole(table[:, 0], 9) or len(set(table[:, 0])) < 10:
        raise ValueError(f"{path.name}: the first column must hold the labels 0 to 9.")
    return table


def _shipped_digits() -> np.ndarray:
    from sklearn.datasets import load_digits

    return np.column_stack(load_digits(return_X_y=True)[::-1])


def _write(target: Path, tables: Tables) -> None:
    header = " ".join(f'"{name}"' for name in WINE_COLUMNS)
    with (target / "wine.txt").open("wb") as wine, (target / "digits.csv").open("wb") as digits:
        np.savetxt(wine, tables.wine, "%.9g", header=header, comments="")
        np.savetxt(digits, tables.digits, "%.9g", delimiter=",")


def prepare(source: Path, target: Path) -> None:
    """`source` is the wine table, or a folder with it and perhaps digits.csv."""
    names = ("wine.txt", "winequality-white.csv", "wine.csv")
    wine = next((path for path in [source, *(source / name for name in names)] if path.is_file()), None)
    if wine is None:
        raise ValueError(f"it holds none of {', '.join(names)}.")
    digits = source / "digits.csv"
    _write(target, Tables(_read_wine(wine), _read_digits(digits) if digits.is_file() else _shipped_digits()))


def stand_in(target: Path) -> None:
    """The real digits, and made-up wines whose quality is a noisy function of their features."""
    random = np.random.default_rng(0)
    features = random.normal(size=(2500, 11)).round(3)
    quality = 5.9 + features @ random.normal(0, 0.16, 11) + random.normal(0, 0.65, len(features))
    _write(target, Tables(np.column_stack([quality.round().clip(3, 9), features]), _shipped_digits()))


def load(folder: Path) -> Tables:
    return Tables(np.loadtxt(folder / "wine.txt", skiprows=1), np.loadtxt(folder / "digits.csv", delimiter=","))
