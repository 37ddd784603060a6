"""The parts of the benchmark on what mlgrade itself costs: loading, calls, and now against the last release."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from light_course import SOLUTION, Light, json_score, notebook
from measure import ROOT, ROUNDS, Command, compare

from mlgrade.course.assignment import SUITES
from mlgrade.files import write_tree

RELEASE = "ca94f73"
_ENDLESS = """
model = make_model(4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
while True:
    optimizer.zero_grad()
    sum(weight.square().sum() for weight in model.parameters()).backward()
    optimizer.step()
"""
_EXPERIMENT = """trial = MLPClassifier(hidden={0})
trial.train_net(X_train, y_train, epochs=10)
print(test(X_test, y_test, trial))"""
_WORK = "RATE = 0.1\n\n\ndef same(x):\n    # BEGIN SOLUTION\n    return x\n    # END SOLUTION\n"
_CALLS = """
import json, time, torch
from mlgrade import time_limit, weight

def seconds(work, times=1):
    work()
    started = time.perf_counter()
    for _ in range(times):
        work()
    return time.perf_counter() - started

@weight(1)
@time_limit(120)
def test_calls(student):
    work, large = student.work, torch.ones(50_000_000)
    same = work.same
    found = {
        "1,000 calls": seconds(lambda: same(1), 1000),
        "1,000 calls, each by its name": seconds(lambda: student.work.same(1), 1000),
        "10,000 attribute reads": seconds(lambda: work.RATE, 10_000),
        "a 200 MB tensor, there and back": seconds(lambda: same(large)),
    }
    assert torch.equal(same(large), large)
    open(REPORT, "w").write(json.dumps(found))
"""


def _graded(course: Path, name: str, upload: Path, python: Path | None = None) -> Callable[[], Callable[[], Any]]:
    """Run once now, so that recording the reference is not timed."""
    results = upload.parent / f"{upload.name}-results.json"
    arguments = [python or sys.executable, "-m", "mlgrade", "grade", name, upload, "--json", results]
    command = Command(arguments, course, json_score(results))
    command.run()
    return lambda: command.run


def _one_question(course: Path, file: str, solution: bytes, test: str, more: str = "") -> None:
    config = f'title = "One"\nfiles.editable = ["{file}"]\nquestions = [{{ name = "q", points = 1 }}]\n{more}'
    write_tree(course / SUITES / "one", {"assignment.toml": config.encode(), "public/test_q.py": test.encode()})
    write_tree(course / "solution/one", {file: solution})


def released(folder: Path) -> None:
    """Each version with its own suite and its own reference. NAMES narrows it to some assignments."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    venv.create(folder / "env", symlinks=True)  # with that version's harness, and our packages
    paths = f"{folder / 'autograder'}\n{sysconfig.get_path('purelib')}\n"
    (next(folder.glob("env/lib/*/site-packages")) / "release.pth").write_text(paths)
    for name in os.environ.get("NAMES", "").split() or sorted(path.name for path in (ROOT / SUITES).iterdir()):
        write_tree(folder / "data" / name / "real", {"made": b""})
        (folder / "data" / name / "real/files").symlink_to(ROOT / "data" / name / "real/files")
        uploads = {course: folder / f"{label}-{name}" for label, course in (("old", folder), ("new", ROOT))}
        for course, upload in uploads.items():
            upload.symlink_to(course / "solution" / name)
        old = _graded(folder, name, uploads[folder], folder / "env/bin/python")
        tools = {"0.2.0": old, "now": _graded(ROOT, name, uploads[ROOT])}
        compare(f"The reference of {name}", tools, min(ROUNDS, 3))


def endless(folder: Path) -> None:
    light = Light(folder / "light")
    sources = {"as it should be": SOLUTION, "with the run": SOLUTION + _ENDLESS}
    tools = {title: _graded(light.folder, "light", light.upload(source)) for title, source in sources.items()}
    compare("A .py file that ends in an endless training run", tools, ROUNDS)


def loading(folder: Path) -> None:
    digits, tools = nbformat.read(ROOT / "solution/digits/digits.ipynb", 4), {}
    for title, more in (("the reference", 0), ("with ten more", 10)):
        digits.cells += [nbformat.v4.new_code_cell(_EXPERIMENT.format(20 + 10 * number)) for number in range(more)]
        write_tree(folder / title, {"digits.ipynb": nbformat.writes(digits).encode()})
        tools[title] = _graded(ROOT, "digits", folder / title)
    compare("Experiment cells in digits, each a whole training", tools, min(ROUNDS, 3))

    test = "from mlgrade import weight\n@weight(1)\ndef test_q(student):\n    assert student.work.same(1) == 1\n"
    _one_question(folder / "cells", "work.ipynb", notebook(_WORK), test)
    tools = {}
    for count in (3, 300, 3000):
        cells = [
            f"def f{number}(x):\n    return x + {number}\nv{number} = f{number}(RATE)" for number in range(count - 2)
        ]
        write_tree(folder / str(count), {"work.ipynb": notebook("\n\n\n".join([_WORK, *cells]))})
        tools[f"{count} cells"] = _graded(folder / "cells", "one", folder / str(count))
    compare("A long notebook", tools, ROUNDS)


def calls(folder: Path) -> None:
    test = f"REPORT = {str(folder / 'report.json')!r}\n{_CALLS}"
    _one_question(folder, "work.py", _WORK.encode(), test, 'environment.preload = ["torch"]\nlimits.memory_mb = 2000')
    write_tree(folder / "upload", {"work.py": _WORK.encode()})
    if _graded(folder, "one", folder / "upload")()() != 1:
        sys.exit("The test of calls failed.")
    print("\nAcross the boundary")
    for title, seconds in json.loads((folder / "report.json").read_text()).items():
        print(f"  {title:34}{seconds:6.2f} s", flush=True)
