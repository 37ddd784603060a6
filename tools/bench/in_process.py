"""One of our suites under gradescope-utils: the same tests, with the student's code in the runner's own process.

Usage: python in_process.py NAME UPLOAD RESULTS, in the course folder. It has no limits, rules or isolation, and
borrows our intake and loader, so that a notebook's own training runs are skipped here too.
"""

import contextlib
import functools
import importlib
import inspect
import io
import itertools
import os
import random
import runpy
import sys
import tempfile
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
from mlgrade.worker.finder import Finder

from mlgrade import wire
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data, read_dataset
from mlgrade.course.suite import RECORDING, Recording
from mlgrade.files import write_tree
from mlgrade.intake.take_in import take_in
from mlgrade.judge import marks
from mlgrade.judge.grade import Grade
from mlgrade.judge.reference import replaying
from mlgrade.judge.student import Call, Student
from mlgrade.worker.protocol import Setup

assignment, upload, results = Assignment.find(sys.argv[1]), Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()
data = open_data(assignment, stand_in=False)
recording = Recording.read(data.home / RECORDING)
submission = take_in(upload, assignment.config, recording.stencil)
scratch = Path(tempfile.mkdtemp(dir=results.parent))
write_tree(scratch, submission.files)
os.chdir(scratch)
os.environ["MPLBACKEND"] = "Agg"
sys.path[:0] = [str(scratch), str(assignment.suite)]
own = {str(scratch / name): name for name in submission.own}
channel: Any = SimpleNamespace(own_name=own.get, report=id, place_among=id)
sys.meta_path.insert(0, Finder(Setup(scratch="", files=submission.files, seconds=600), scratch, channel))
probes = importlib.import_module("probes")


def send(call: Call) -> Any:
    if call.origin == "worker":
        return write_tree(scratch, *call.args)
    start, names = (probes, call.names) if call.origin == "probes" else (__import__(call.names[0]), call.names[1:])
    kept: list[Any] = []

    def keep(item: Any) -> wire.Token:
        kept.append(item)
        return wire.Token(len(kept) - 1, "")

    wire.dump(functools.reduce(getattr, names, start)(*call.args, **call.kwargs), value := io.BytesIO(), keep)
    return wire.load(io.BytesIO(value.getvalue()), lambda token: kept[token.index])


@contextlib.contextmanager
def start(seconds: float | None = None, seed: int | None = None) -> Iterator[Student]:
    for name in submission.own:
        sys.modules.pop(name.removesuffix(".py"), None)
    for seed_with in (random.seed, np.random.seed, torch.manual_seed):
        seed_with(seed or 0)
    yield Student(send)


def in_turn(work: Callable[..., Any], items: Any, seconds: float | None = None) -> list[Any]:
    return [work(start().__enter__(), item) for item in items]


shared = {
    "data": read_dataset(assignment.dataset)["load"](data.folder),
    "seed": 0,
    "workers": SimpleNamespace(start=start, map=in_turn, seconds_left=1e6),
}
made: dict[Any, Any] = {}


def call_with_fixtures(function: Any, names: dict[str, Any], given: dict[str, Any]) -> Any:
    def fixture(name: str) -> Any:
        if name in given:
            return given[name]
        maker = inspect.unwrap(names[name])
        if maker not in made or "grade" in inspect.signature(maker).parameters:
            made[maker] = call_with_fixtures(maker, names, given)
        return made[maker]

    return function(**{name: fixture(name) for name in inspect.signature(function).parameters})


def as_case(test: Any, key: str, names: dict[str, Any]) -> Callable[[Any], None]:
    def run(_: unittest.TestCase) -> None:
        grade = Grade(recording.baselines.get(key, {}), not recording.handout_thresholds, recording=False)
        given = {"student": start().__enter__(), "reference": replaying(recording.outputs.get(key, [])), "grade": grade}
        if work := marks.read(test, "head_start"):
            given["prepared"] = work(given["student"], shared["data"])
        call_with_fixtures(test, names, shared | given)
        vars(run)["__score__"] = getattr(test, "__weight__", 0) * grade.fraction

    vars(run)["__weight__"] = getattr(test, "__weight__", 0)
    return run


cases, numbers = {}, itertools.count()
conftest = runpy.run_path(str(path)) if (path := assignment.suite / "conftest.py").exists() else {}
for file in [*sorted(assignment.suite.glob("public/test_*.py")), *sorted(assignment.suite.glob("hidden/test_*.py"))]:
    names = conftest | runpy.run_path(str(file))
    for name in [name for name in names if name.startswith("test_")]:
        cases[f"test_{next(numbers):03}"] = as_case(names[name], f"{file.parent.name}/{file.name}::{name}", names)
with results.open("w") as stream:
    tests = type("Tests", (unittest.TestCase,), cases)
    JSONTestRunner(stream=stream).run(unittest.defaultTestLoader.loadTestsFromTestCase(tests))
