"""Checks `mlgrade batch` at the size of a real class. Run it in the repository, on Linux.

scores: a mixed class of `pytorch` submissions, a tenth of them misbehaving, is graded on this machine and on a
        Dask cluster. Each run is killed and restarted, and the cluster also loses a worker. Both must give
        everybody what `mlgrade grade` gives their program alone. Students who share a program differ in a comment.
scale:  ten times as many light submissions must take about ten times as long, in about the same memory.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from mlgrade.authoring.markers import make_stencil
from mlgrade.authoring.variants import build_variant, copy_solution, read_variant, variant_folders
from mlgrade.course.assignment import Assignment
from mlgrade.gradescope.rehearse import memory_mb
from mlgrade.judge.pool import default_jobs

MLGRADE = [sys.executable, "-m", "mlgrade"]
Scores = dict[str, float]

# Each goes at the top of TwoLayerNN.forward.
MISBEHAVIOUR = {
    "endless_loop": "while True: pass",
    "memory_hog": "hoard = [bytearray(b'x') * 2**26 for _ in range(10**4)]",
    "exit": "import os; os._exit(0)",
    "segfault": "import ctypes; ctypes.string_at(0)",
    "kills_its_group": "import os; os.killpg(0, 9)",
    "many_processes": "import subprocess; [subprocess.Popen(['sleep', '60']) for _ in range(50)][0].wait()",
    "print_flood": "print('x' * 10**4)",
    "breaks_torch": "torch.relu = torch.sigmoid = torch.zeros_like",
    "deletes_the_class": "import shutil; shutil.rmtree({export!r})",
    "syntax_error": "return (",
}


def partly_done(assignment: Assignment, target: Path, regions_done: int) -> None:
    """The solution's first few regions, and the stencil's TODOs for the rest."""
    copy_solution(assignment, target)
    for name in ("utils.py", "models.py", "main.py"):
        text = (target / name).read_text()
        if regions_done > 0:
            text, markers = re.subn(r".*# (BEGIN|END) SOLUTION.*\n", "", text, count=2 * regions_done)
            regions_done -= markers // 2
        (target / name).write_text(make_stencil(text, name)[0])


def misbehaving(assignment: Assignment, target: Path, kind: str) -> None:
    copy_solution(assignment, target)
    line = MISBEHAVIOUR[kind].format(export=str(target.parent))
    source = (target / "models.py").read_text()
    before, marker, after = source.partition("# BEGIN SOLUTION: write the forward pass of Two")
    assert marker, "the solution's TwoLayerNN has changed"
    (target / "models.py").write_text(f"{before}{line}  #{after}")


def make_class(assignment: Assignment, export: Path, size: int) -> None:
    """A tenth misbehave, a tenth are right, a fifth have one mistake, and the rest are partly done.

    Each is named sNUMBER-PROGRAM.
    """
    chance = random.Random(0)
    variants = [read_variant(folder) for folder in variant_folders(assignment)]
    right = [variant for variant in variants if variant.is_right]
    wrong = chance.sample([variant for variant in variants if not variant.is_right], 10)
    for number in range(size):
        if number % 10 == 0:
            kind = list(MISBEHAVIOUR)[number // 10 % len(MISBEHAVIOUR)]
            misbehaving(assignment, target := export / f"s{number:04}-{kind}", kind)
        elif number % 10 < 4:
            variant = chance.choice(right if number % 10 == 1 else wrong)
            build_variant(assignment, variant, target := export / f"s{number:04}-{variant.folder.name}")
        else:
            done = chance.choice([0, 1, 3, 5, 7, 8, 10, 12])
            partly_done(assignment, target := export / f"s{number:04}-did_{done}", done)
        with (target / "models.py").open("a") as file:  # identical work would be graded only once
            file.write(f"\n# by student {number}\n")
        if number % 7 == 3:
            shutil.make_archive(str(target), "zip", target)
            shutil.rmtree(target)


def wait_until(condition: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
    while not condition():
        assert process.poll() is None, f"{process.args!r} ended too early"
        time.sleep(0.1)


@contextmanager
def dask_cluster(folder: Path) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """The address; and a scheduler and two workers on loopback, which start far from the course."""
    folder.mkdir()
    card = folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card]
    worker = ["worker", "--nthreads", "1", "--local-directory", folder]
    with (folder / "log").open("wb") as log:
        processes = [
            psutil.Popen([sys.executable, "-m", "dask", *role, *local], cwd=folder, stdout=log, stderr=log)
            for role in (["scheduler", "--port", "0"], worker, worker)
        ]
    try:
        wait_until(lambda: (folder / "log").read_text().count("Registered to:") >= 2, processes[0])
        yield json.loads(card.read_text())["address"], processes
    finally:
        for process in processes:
            kill_tree(process)


def kill_tree(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def stored(out: Path) -> dict[str, int]:
    return {path.name: path.stat().st_mtime_ns for path in out.glob("results/*.json")}


def interrupted_batch(command: list[str], out: Path, size: int, midway: Callable[[], None] = lambda: None) -> None:
    """Killed without warning after a third of the class; `midway` happens after two thirds."""
    command = [*command, "--out", str(out)]
    with subprocess.Popen(command) as first:
        wait_until(lambda: len(stored(out)) >= size // 3, first)
        first.kill()
    before = stored(out)
    print(f"\nKilled with {len(before)} results stored.")
    with subprocess.Popen(command) as second:
        wait_until(lambda: len(stored(out)) >= 2 * size // 3, second)
        midway()
    assert second.returncode == 0, "the restarted batch failed"
    assert before.items() <= stored(out).items(), "a finished result was lost or made again"
    assert len(stored(out)) == size, "not everybody was graded exactly once"


def batch_scores(out: Path) -> dict[str, Scores]:
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {
            row["id"]: {name: float(cell) for name, cell in row.items() if re.fullmatch(r"[\d.]+", cell)}
            for row in csv.DictReader(file)
        }


def alone(assignment: Assignment, data: list[str], reports: Path, upload: Path) -> Scores:
    report = reports / f"{upload.stem}.json"
    subprocess.run([*MLGRADE, "grade", "pytorch", upload, "--json", report, *data], check=True, capture_output=True)
    results = json.loads(report.read_text())
    assert results["extra_data"]["status"] == "graded", f"{upload.name}: {results['output']}"
    scores = {question.name: 0.0 for question in assignment.config.autograded} | {"total": results["score"]}
    for test in results["tests"]:
        if "score" in test:
            scores[test["extra_data"]["question"]] += test["score"]
        elif (question := test["name"].removeprefix("Zero for ")) in scores:
            scores[question] = -float("inf")
    return {name: round(max(0, score), 2) for name, score in scores.items()}


def compare_with_alone(work: Path, size: int, data: list[str]) -> None:
    assignment, uploads = Assignment.find("pytorch"), sorted((work / "class").iterdir())
    runs = {place: batch_scores(work / place) for place in ("local", "dask")}
    assert len(uploads) == size and all(len(scores) == size for scores in runs.values()), "somebody is missing"
    programs = {upload.stem.partition("-")[2]: upload for upload in uploads}
    print(f"Grading each of the {len(programs)} programs alone...")
    with ThreadPoolExecutor(default_jobs(assignment.config)) as pool:
        graded = pool.map(partial(alone, assignment, data, work / "alone"), programs.values())
        expected = dict(zip(programs, graded, strict=True))
    differences = [
        f"{id}: alone {wanted}, {place} {scores}"
        for place, run in runs.items()
        for id, scores in run.items()
        if not (wanted := expected[id.partition("-")[2]]).items() <= scores.items()
    ]
    assert not differences, "\n".join(differences)
    totals = {scores["total"] for scores in expected.values()}
    print(f"All {size} agree alone, locally and on Dask: {len(totals)} totals from {min(totals)} to {max(totals)}.")


def check_scores(work: Path, size: int, data: list[str]) -> None:
    make_class(Assignment.find("pytorch"), work / "class", size)
    command = [*MLGRADE, "batch", "pytorch", str(work / "class"), "--lms", "folder", *data]
    interrupted_batch(command, work / "local", size)
    with dask_cluster(work / "cluster") as (address, (_, worker, _)):
        interrupted_batch([*command, "--scheduler", address], work / "dask", size, partial(kill_tree, worker))
    compare_with_alone(work, size, data)


def light_batch(course: Path, size: int) -> tuple[float, float]:
    """CPU seconds, which other work on the machine disturbs less than the clock, and the peak memory."""
    assignment, export, out = Assignment.find("light", course), course / f"class-{size}", course / f"out-{size}"
    solution = (assignment.solution / "scaling.py").read_text()
    for number in range(size):
        (folder := export / f"s{number:04}").mkdir(parents=True)
        work = solution if number % 3 else solution.replace("train.std(axis=0)", "train.std()")
        (folder / "scaling.py").write_text(f"{work}\n# by student {number}\n")
    started, cpu, peak_mb = time.monotonic(), 0.0, 0.0
    run = psutil.Popen([*MLGRADE, "batch", "light", export, "--out", out], cwd=course, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            family = [run, *run.children(recursive=True)]
            cpu = max(cpu, sum(sum(process.cpu_times()[:4]) for process in family))
            peak_mb = max(peak_mb, sum(map(memory_mb, family)))
        time.sleep(0.25)
    seconds = time.monotonic() - started
    assert run.wait() == 0 and len(stored(out)) == size
    full = [id for id, scores in batch_scores(out).items() if scores["total"] == 10]
    assert sorted(full) == [f"s{number:04}" for number in range(size) if number % 3], "wrong scores"
    print(f"{size} light: {seconds:.0f} s, {cpu:.1f} CPU s, peak {peak_mb:.0f} MB (load {os.getloadavg()[0]:.1f}).")
    return cpu, peak_mb


def check_scale(work: Path, size: int) -> None:
    (course := work / "light").mkdir()
    for command in ("new", "verify"):
        subprocess.run([*MLGRADE, command, "light"], cwd=course, check=True, capture_output=True)
    (seconds, memory), (more_seconds, more_memory) = light_batch(course, size), light_batch(course, 10 * size)
    print(f"Ten times the class: {more_seconds / seconds:.1f} times the CPU, {more_memory / memory:.2f} the memory.")
    assert more_memory < 1.25 * memory, "memory grows with the class"
    assert more_seconds < 12 * seconds, "time grows faster than the class"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["scores", "scale"])
    parser.add_argument("--size", type=int, default=300, help="students in the class (default: 300)")
    parser.add_argument("--real-data", action="store_true", help="use the handout's data, not the stand-in")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="work in this new folder, and leave it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := (arguments.keep or Path(scratch, "work")).resolve()).mkdir()
        if arguments.only != "scale":
            check_scores(work, arguments.size, [] if arguments.real_data else ["--stand-in"])
        if arguments.only != "scores":
            check_scale(work, arguments.size)


if __name__ == "__main__":
    main()
