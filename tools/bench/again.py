"""The part of the benchmark on doing things a second time: a regrade, `verify` and `package` after a small edit."""

import os
import shutil
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

from alone import MLGRADE
from measure import ROOT

from mlgrade.authoring.variants import copy_solution
from mlgrade.course.assignment import SUITES, Assignment


def _course(folder: Path) -> Path:
    for part in (SUITES / "pytorch", "solution/pytorch", "data/pytorch"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("verified", "__pycache__"))
    return folder


def _edit(file: Path, old: str, new: str) -> None:
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def _round(course: Path, seconds: dict[str, list[float]]) -> None:
    def run(title: str, arguments: str) -> None:
        started = time.perf_counter()
        subprocess.run([*MLGRADE, *arguments.split()], cwd=course, capture_output=True, check=True)
        seconds[title].append(time.perf_counter() - started)

    assignment = Assignment.find("pytorch", course)
    for number in range(int(os.environ.get("CLASS_SIZE", 100))):
        with (copy_solution(assignment, course / f"class/s{number:04}") / "models.py").open("a") as source:
            source.write(f"student = {number}\n")
    test = assignment.suite / "hidden/test_mnistdataset.py"
    run("batch", "batch pytorch class --out out")
    _edit(test, "seed=11", "seed=12")
    run("batch, after a test changed", "batch pytorch class --out out")
    run("verify", "verify pytorch")
    _edit(test, "seed=12", "seed=13")
    run("verify, after a test changed", "verify pytorch")
    _edit(assignment.suite / "wrong/item_transposed/variant.toml", ".copy()", ".copy() + 0")
    run("verify, after a variant changed", "verify pytorch")
    run("verify, then package", "package pytorch")


def again(folder: Path) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    for number in range(int(os.environ.get("CLASS_ROUNDS", 1))):
        _round(_course(folder / str(number)), seconds)
    print("\nA second time, on pytorch")
    for title, times in seconds.items():
        first, median = statistics.median(seconds[title.partition(",")[0]]), statistics.median(times)
        print(f"  {title:34}{median:8.2f} s  {first / median:5.1f}x", flush=True)
