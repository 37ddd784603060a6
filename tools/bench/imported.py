"""A class on an imported torch assignment, against that assignment's own runner. Part of `make bench`."""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ROOT, Command, compare

from mlgrade.sandbox.machine import cores

sys.path.append(str(ROOT / "tools/imported"))
from originals import submissions, write_original
from peers import Gradescope

_MLGRADE = [sys.executable, "-m", "mlgrade"]


def imported_class(folder: Path) -> None:
    size, jobs = int(os.environ.get("CLASS_SIZE", 100)), int(os.environ.get("JOBS", cores()))
    original = list(write_original("gradescope", folder / "original"))
    subprocess.run([*_MLGRADE, "import", "a", *original], cwd=folder, capture_output=True, check=True)
    tool = Gradescope(folder / "original")
    # Only those for which the old runner gives a fair result: an endless loop would hold it for ever.
    kinds = [one for one in submissions("gradescope") if one.loses is None]
    uploads = [Path(shutil.copytree(tool.work, folder / f"class/s{number:04}")) for number in range(size)]
    for number, upload in enumerate(uploads):
        kind = kinds[number // 2 % len(kinds) if number % 2 else 0]
        kind.apply_to(upload / (kind.file or tool.main))
        with (upload / tool.main).open("a") as source:
            source.write(f"student = {number}\n")

    def with_mlgrade() -> Callable[[], list[float]]:
        out = Path(tempfile.mkdtemp(dir=folder))

        def totals() -> list[float]:
            with (out / "grades.csv").open(encoding="utf-8-sig") as sheet:
                return [round(float(row["total"]), 2) for row in csv.DictReader(sheet)]

        return Command(
            [*_MLGRADE, "batch", "a", folder / "class", "--out", out, "--jobs", str(jobs)], folder, totals
        ).run

    def with_its_own_runner() -> Callable[[], list[float]]:
        home = Path(tempfile.mkdtemp(dir=folder))
        commands = [tool.grading(upload, home / upload.name) for upload in uploads]

        def totals() -> list[float]:
            with ThreadPoolExecutor(jobs) as pool:
                results = list(pool.map(Command.run, commands))
            return [
                round(sum(points for name, points in one.items() if "leaderboard" not in name), 2) for one in results
            ]

        return totals

    tools = {"mlgrade": with_mlgrade, "its own runner": with_its_own_runner}
    compare(
        f"Class of {size}, an imported torch assignment, {jobs} at a time",
        tools,
        int(os.environ.get("CLASS_ROUNDS", 1)),
    )
