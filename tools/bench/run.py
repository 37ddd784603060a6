"""mlgrade against its peers. Usage: python run.py [PART ...]; `make bench` installs the peers and runs every part."""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from again import again
from alone import MLGRADE, commands, container, large, packaging
from imported import imported_class
from light_course import SOLUTION, Light, json_score
from measure import PEERS, ROOT, ROUNDS, Command, compare
from overheads import calls, endless, loading, released

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.variants import build_variant, copy_solution, read_variant
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.sandbox.machine import cores

CLASS_ROUNDS = int(os.environ.get("CLASS_ROUNDS", 1))
CLASS_SIZE = int(os.environ.get("CLASS_SIZE", 100))
_FIRST_ANSWER = "return (rows - rows.mean(dim=0)) / rows.std(dim=0)"
_WRONG = SOLUTION.replace(_FIRST_ANSWER, "return rows")


def _in_function(mistake: str) -> tuple[str, int]:
    return SOLUTION.replace(_FIRST_ANSWER, mistake), 2


# Each source with its fair score out of 3.
MISTAKES = {
    "wrong shape": _in_function("return rows[0, 0]"),
    "returns None": _in_function("pass"),
    "endless recursion": _in_function("return standardise(rows)"),
    "endless loop": _in_function("while True: pass"),
    "input()": _in_function("return input()"),
    "sys.exit": _in_function("import sys; sys.exit()"),
    "os._exit": _in_function("import os; os._exit(0)"),
    "native crash": _in_function("import ctypes; ctypes.string_at(0)"),
    ".cuda()": _in_function("return rows.cuda()"),
    "100 MB of prints": (SOLUTION.replace(_FIRST_ANSWER, f"print(*['x' * 10**5] * 1000); {_FIRST_ANSWER}"), 3),
    "error after the definitions": (f"{SOLUTION}\n\nopen('/home/me/data.csv')\n", 3),
    "exit() after the definitions": (f"{SOLUTION}\n\nexit()\n", 3),
    "loop after the definitions": (f"{SOLUTION}\n\nwhile True: pass\n", 3),
}


def _each(tools: dict[str, Callable[[str], Command]], source: str) -> dict[str, Callable[[], Callable[[], Any]]]:
    return {name: partial(lambda tool: tool(source).run, tool) for name, tool in tools.items()}


def cold(folder: Path) -> None:
    light = Light(folder)
    tools = {"mlgrade": light.mlgrade, "gradescope-utils": light.gradescope_utils, "Otter-Grader": light.otter}
    compare("One cold submission, light assignment", _each(tools, _WRONG), ROUNDS)


def notebook(folder: Path) -> None:
    light = Light(folder, as_notebook=True)
    tools = {"mlgrade": light.mlgrade, "Otter-Grader": light.otter, "nbgrader": light.nbgrader}
    compare("One notebook, light assignment", _each(tools, _WRONG), ROUNDS)


def _batch(name: str, course: Path, export: Path) -> Callable[[], list[float]]:
    out = Path(tempfile.mkdtemp(dir=export.parent))

    def totals() -> list[float]:
        with (out / "grades.csv").open(encoding="utf-8-sig") as sheet:
            return [float(row["total"]) for row in csv.DictReader(sheet)]

    return Command([*MLGRADE, "batch", name, export, "--out", out], course, totals).run


def _on_all_cores(commands: Sequence[Command]) -> list[float]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(Command.run, commands))


def light_class(folder: Path) -> None:
    light = Light(folder)
    sources = [f"{SOLUTION if number % 4 else _WRONG}student = {number}\n" for number in range(CLASS_SIZE)]
    for number, source in enumerate(sources):
        light.upload(source, folder / f"class/s{number:04}")
    tools = {
        "mlgrade": partial(_batch, "light", folder, folder / "class"),
        "gradescope-utils": lambda: partial(_on_all_cores, list(map(light.gradescope_utils, sources))),
    }
    compare(f"Class of {CLASS_SIZE}, light assignment", tools, CLASS_ROUNDS)


def _by_peer(name: str, upload: Path, folder: Path) -> Command:
    results = Path(tempfile.mkdtemp(dir=folder), "results.json")
    script, data = Path(__file__).with_name("peer_suite.py"), ROOT / "data" / name / "real/files"
    arguments = [PEERS / "python", script, name, upload, data, results]
    return Command(arguments, ROOT, json_score(results))


def _graded(name: str, upload: Path, folder: Path) -> Command:
    results = Path(tempfile.mkdtemp(dir=folder), "results.json")
    return Command([*MLGRADE, "grade", name, upload, "--json", results], ROOT, json_score(results))


def _recorded(name: str) -> Assignment:
    """Recording the reference happens once for a course, so it is not timed."""
    assignment = Assignment.find(name, ROOT)
    load_suite(assignment, open_data(assignment, stand_in=False))
    return assignment


def pytorch_class(folder: Path) -> None:
    assignment = _recorded("pytorch")
    styles = [read_variant(style) for style in sorted(assignment.suite.glob("right/*"))]
    styles = [style for style in styles if "unguarded" not in style.name]  # the peer gives it no points
    uploads = [folder / f"class/s{number:04}" for number in range(CLASS_SIZE)]
    for number, upload in enumerate(uploads):
        if number % 4:
            copy_solution(assignment, upload)
        else:
            build_variant(assignment, styles[number // 4 % len(styles)], upload)
        with (upload / "models.py").open("a") as source:
            source.write(f"student = {number}\n")
    tools = {
        "mlgrade": partial(_batch, "pytorch", ROOT, folder / "class"),
        "gradescope-utils": lambda: partial(_on_all_cores, [_by_peer("pytorch", one, folder) for one in uploads]),
    }
    compare(f"Class of {CLASS_SIZE}, the pytorch suite", tools, CLASS_ROUNDS)
    script, data = Path(__file__).with_name("trainings_alone.py"), ROOT / "data/pytorch/real/files"
    with ThreadPoolExecutor(cores()) as pool:
        command = [sys.executable, script, assignment.solution, data]
        seconds = statistics.mean(map(float, pool.map(subprocess.check_output, [command] * cores())))
    print(f"  {'trainings alone':18}{seconds * CLASS_SIZE / cores():8.2f} s  ({seconds:.2f} s each)", flush=True)


def digits(folder: Path) -> None:
    upload = copy_solution(_recorded("digits"), folder / "upload")
    tools = {
        "mlgrade": lambda: _graded("digits", upload, folder).run,
        "gradescope-utils": lambda: _by_peer("digits", upload, folder).run,
        "  on all cores": lambda: partial(_by_peer("digits", upload, folder).run, threads=cores()),
    }
    compare("One cold submission, digits", tools, CLASS_ROUNDS)


def watch(folder: Path) -> None:
    light = Light(folder)
    subprocess.run([*MLGRADE, "package", "light"], cwd=folder, capture_output=True, check=True)
    zipfile.ZipFile(folder / "dist/light-student.zip").extractall(folder / "student")
    work = folder / "student/light"
    with subprocess.Popen([*MLGRADE, "check", "--watch"], cwd=work, stdout=subprocess.PIPE, text=True) as watcher:

        def read_until(words: str) -> str:
            return next(line for line in watcher.stdout or () if words in line)

        def prepare_watch() -> Callable[[], bool]:
            read_until("Waiting")
            light.upload(_WRONG, work)
            read_until("Waiting")
            return lambda: bool(light.upload(SOLUTION, work)) and "[ok" in read_until("test_standardise")

        def prepare_pytest() -> Callable[[], bool]:
            time.sleep(1)  # until the watcher is idle
            arguments = [sys.executable, "-m", "pytest", "checks/public/test_standardise.py"]
            return lambda: subprocess.run(arguments, cwd=work, capture_output=True).returncode == 0

        compare("Save to first verdict", {"check --watch": prepare_watch, "cold pytest": prepare_pytest}, ROUNDS)
        watcher.terminate()


def mistakes(folder: Path) -> None:
    """A run is given 40 s, standing for Gradescope's timeout. Notebook tools get the notebook, a cell a function."""
    script, cells = Light(folder / "script"), Light(folder / "cells", as_notebook=True)
    tools = {
        "mlgrade": script.mlgrade,
        "gradescope-utils": script.gradescope_utils,
        "Otter-Grader": cells.otter,
        "nbgrader": cells.nbgrader,
    }
    print("\nOrdinary mistakes that still get the fair score")
    for name, tool in tools.items():
        with ThreadPoolExecutor(cores()) as pool:
            scores = pool.map(lambda command: command.run(40), [tool(source) for source, _ in MISTAKES.values()])
        unfair = [mistake for mistake, score in zip(MISTAKES, scores, strict=True) if score != MISTAKES[mistake][1]]
        print(
            f"  {name:18}{len(MISTAKES) - len(unfair):3} of {len(MISTAKES)}  not: {', '.join(unfair) or '-'}",
            flush=True,
        )


def scenes(_: Path) -> None:
    print(flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name("scenes.py")], check=True)


_AGAINST_PEERS = (cold, notebook, watch, light_class, pytorch_class, imported_class, digits, mistakes)
_ALONE = (again, released, endless, loading, calls, container, commands, packaging, large, scenes)
PARTS = {part.__name__: part for part in (*_AGAINST_PEERS, *_ALONE)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
