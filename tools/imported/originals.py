"""Four assignments, one for each tool, and the work of students on them."""

import json
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import numpy as np

HERE = Path(__file__).parent
_KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}


@dataclass
class Submission:
    name: str
    file: str = ""
    old: str = ""
    new: str = ""
    is_missing: bool = False  # the file, or the cell that has `old`
    loses: list[str] | None = None

    def apply_to(self, path: Path) -> None:
        if path.suffix == ".ipynb" and self.old:
            notebook = nbformat.read(path, 4)
            (cell,) = (cell for cell in notebook.cells if self.old in cell.source and cell.cell_type == "code")
            cell.source = cell.source.replace(self.old, self.new)
            notebook.cells = [one for one in notebook.cells if not (self.is_missing and one is cell)]
            nbformat.write(notebook, path)
        elif self.is_missing:
            path.unlink()
        elif self.old:
            before, after = path.read_text().split(self.old)
            path.write_text(before + self.new + after)


def submissions(kind: str) -> list[Submission]:
    return [Submission(**one) for one in tomllib.loads((HERE / kind / "submissions.toml").read_text())["submissions"]]


def _write_rings(path: Path, seed: int) -> None:
    random, ring = np.random.RandomState(seed), np.arange(300) % 3
    angle, radius = random.uniform(0, 2 * np.pi, 300), 0.5 + ring + random.normal(0, 0.12, 300)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.c_[radius * np.cos(angle), radius * np.sin(angle), ring], "%.4f", ",")


def _nbgrader_marks(words: list[str]) -> dict[str, Any]:
    given = dict(word.partition("=")[::2] for word in words)
    marks = {key: key in given for key in ("grade", "solution", "task")}
    is_locked = "locked" in given or not marks["solution"]
    points = {"points": json.loads(given["points"])} if "points" in given else {}
    return {"nbgrader": marks | points | {"grade_id": given["id"], "locked": is_locked, "schema_version": 3}}


def notebook_of(text: str) -> bytes:
    """Each cell starts with a line such as `--- code id=fit solution`. `--- output` is what the cell before gave."""
    cells: list[Any] = []
    for piece in f"\n{text}".rstrip().split("\n--- ")[1:]:
        heading, _, source = piece.partition("\n")
        kind, *words = heading.split()
        if kind == "output":
            cells[-1].outputs = [nbformat.v4.new_output("execute_result", {"text/plain": source})]
        else:
            cell = getattr(nbformat.v4, f"new_{kind}_cell")(source, metadata=_nbgrader_marks(words) if words else {})
            cells.append(cell)
            cell.id = f"c{len(cells)}"
    return str(nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata=_KERNEL))).encode()


def write_original(kind: str, folder: Path) -> Iterator[str | Path]:
    """Writes the assignment as its tool has it, and yields the arguments of `mlgrade import NAME`."""
    shutil.copytree(HERE / kind, folder, ignore=shutil.ignore_patterns("__pycache__", "*.cells", "submissions.toml"))
    if kind == "gradescope":
        _write_rings(folder / "autograder/data/rings.csv", 0)
        _write_rings(folder / "autograder/data/more_rings.csv", 1)
        yield shutil.make_archive(str(folder / "autograder"), "zip", folder / "autograder")
    elif kind == "pytest":
        yield folder / "repository"
    else:
        (source,), home = (HERE / kind).glob("*.cells"), folder / "source/a"
        _write_rings(home / "rings.csv", 0)
        (home / f"{source.stem}.ipynb").write_bytes(notebook_of(source.read_text()))
        yield home / f"{source.stem}.ipynb"
        return
    yield from ("--solution", folder / "solution")
