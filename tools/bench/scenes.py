"""Grading the scenes reference, against running its main.py for the eight combinations in turn.

Needs the real images: `mlgrade data scenes --from PATH`. Both sides get the same two cores. main.py builds each
vocabulary once and reuses it, as it does for a student.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from measure import ROOT, Run, timed

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.variants import copy_solution
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.errors import UsageError

CORES = 2
MOST_SHARE, MOST_MB = 0.25, 2048


def children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(title: str, arguments: list[str], folder: Path) -> tuple[Run, float]:
    """The run, whose score is what the command printed, and the CPU seconds of all its processes."""
    # On matrices this small, further BLAS threads mostly spin, which would flatter grading. OpenCV keeps its threads.
    environment, before = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}, children_cpu()
    command = [sys.executable, *arguments]
    run = timed(lambda: subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True))
    if run.score.returncode:
        raise SystemExit(f"{title} failed:\n{run.score.stdout}{run.score.stderr}")
    return Run(run.seconds, run.peak_mb, run.score.stdout), children_cpu() - before


def print_row(title: str, seconds: float, cpu: float, peak_mb: float, result: str = "") -> None:
    print(f"{title:30}{seconds:9.1f}{cpu:9.1f}{peak_mb:9.0f}  {result}", flush=True)


def run_main(code: Path) -> tuple[float, float]:
    """Wall and CPU seconds of all eight combinations."""
    runs = []
    for feature, representation, kernel in product(("HoG", "SIFT"), ("bag", "pyramid"), ("linear", "RBF")):
        title = f"main.py {feature} {representation} {kernel}"
        options = ["--feature", feature, "--representation", representation, "--kernel", kernel]
        run, cpu = measure(title, ["main.py", *options], code)
        print_row(title, run.seconds, cpu, run.peak_mb, re.findall(r"Accuracy: ([\d.]+%)", run.score)[0])
        runs.append((run.seconds, cpu, run.peak_mb))
    walls, cpus, peaks = zip(*runs, strict=True)
    print_row("main.py, all eight", sum(walls), sum(cpus), max(peaks))
    return sum(walls), sum(cpus)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stand-in", action="store_true", help="only try this script out, on the stand-in images")
    stand_in = parser.parse_args().stand_in
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    assignment = Assignment.find("scenes", ROOT)
    data = open_data(assignment, stand_in)
    load_suite(assignment, data)  # a TA records once, so it is not timed

    print(f"Data: {data.label}. Load average at the start: {os.getloadavg()[0]:.1f}.")
    print(f"{'':30}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}  result", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        upload, results = copy_solution(assignment, Path(scratch, "upload")), Path(scratch, "results.json")
        options = ["--json", str(results), *["--stand-in"] * stand_in]
        grading, grading_cpu = measure("Grading", ["-m", "mlgrade", "grade", "scenes", str(upload), *options], ROOT)
        score = json.loads(results.read_bytes())["score"]
        print_row("mlgrade grade", grading.seconds, grading_cpu, grading.peak_mb, f"{score:g} points")
        (upload / "data").symlink_to(data.folder)
        wall, cpu = run_main(upload / "code")

    share = grading.seconds / wall
    print(f"Grading takes {share:.1%} of main.py's wall time, and {grading_cpu / cpu:.1%} of its CPU time.")
    is_met = score == 100 and share <= MOST_SHARE and grading.peak_mb < MOST_MB
    print(f"Target, full marks in {MOST_SHARE:.0%} of the wall time and {MOST_MB} MB: {'met' if is_met else 'missed'}.")
    return int(not is_met)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except UsageError as error:
        sys.exit(str(error))
