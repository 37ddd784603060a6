"""Grading one submission with each real tool. A grading gives each test's score, or nothing if no result came."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import nbformat

sys.path.append(str(Path(__file__).parents[1] / "bench"))
from measure import PEERS, Command

Scores = dict[str, float]

# Nothing can be put at /autograder here, so the scripts and gradescope-utils are given another place.
_MOVED = """from gradescope_utils.autograder_utils import files
files.check_submitted_files.__defaults__ = ({!r},)
"""
_PYTEST_REPORT = """import json, pytest
scores = {}
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report, mark = (yield), item.get_closest_marker("points")
    if call.when == "call":
        scores[item.name] = report.passed * (mark.args[0] if mark else 1)
    return report
def pytest_sessionfinish():
    open("scores.json", "w").write(json.dumps(scores))
"""
_OTTER_REPORT = """import json, sys
from otter.api import grade_submission
scores = {}
for file in grade_submission(sys.argv[1], sys.argv[2], quiet=True).results.values():
    for number, result in enumerate(file.test_case_results, 1):
        scores[f"{file.name} - {number}"] = result.passed * result.test_case.points
    if file.all_or_nothing:
        scores.update({name: 0 for name in scores if name.startswith(f"{file.name} - ")})
        scores[f"{file.name} - {number}"] = file.score
open("scores.json", "w").write(json.dumps(scores))
"""


def _run(arguments: Sequence[str | Path], folder: Path) -> None:
    if Command(arguments, folder, lambda: True).run() is None:
        raise SystemExit(f"{arguments} failed.")


def _fill_in(released: Path, answered: Path, target: Path) -> None:
    """The notebook that the tool gave to students, with the right answers in it."""
    notebook, answers = nbformat.read(released, 4), {cell.id: cell for cell in nbformat.read(answered, 4).cells}
    for cell in notebook.cells:
        is_answer = cell.metadata.get("nbgrader", {}).get("solution") or "otter_answer_cell" in cell.metadata.get(
            "tags", ()
        )
        cell.source = answers[cell.id].source if is_answer and cell.id in answers else cell.source
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, target)


def _scores_in(path: Path) -> Callable[[], Scores]:
    return lambda: json.loads(path.read_text())


class Gradescope:
    """Each class is made from the original's folder. `work` is a right submission, whose main file is `main`."""

    main = "network.py"

    def __init__(self, home: Path) -> None:
        self._home, self.work = home, home / "solution"

    def grading(self, upload: Path, root: Path) -> Command:
        shutil.copytree(self._home / "autograder", root / "source")
        shutil.copytree(upload, root / "submission")
        (root / "results").mkdir()
        for path in [*root.glob("source/**/*.py"), root / "source/run_autograder"]:
            path.write_text(path.read_text().replace("/autograder/", f"{root}/"))
        (root / "source/tests/test_0_moved.py").write_text(_MOVED.format(str(root / "submission")))

        def scores() -> Scores:
            results = json.loads((root / "results/results.json").read_text())
            board = {f"leaderboard {entry['name']}": entry["value"] or 0 for entry in results["leaderboard"]}
            return {test["name"]: test["score"] for test in results["tests"] if "score" in test} | board

        return Command(["bash", "source/run_autograder"], root, scores)


class Pytest:
    main = "tiny_lm/layers.py"

    def __init__(self, home: Path) -> None:
        self.work = Path(shutil.copytree(home / "repository", home / "work"))
        shutil.copytree(home / "solution", self.work, dirs_exist_ok=True)

    def grading(self, upload: Path, root: Path) -> Command:
        shutil.copytree(upload, root)
        (root / "report.py").write_text(_PYTEST_REPORT)
        return Command([PEERS / "python", "-m", "pytest", "-p", "report"], root, _scores_in(root / "scores.json"))


class Otter:
    main = "regression.ipynb"

    def __init__(self, home: Path) -> None:
        self._built, self.work = home / "source/a/dist", home / "work"
        _run([PEERS / "otter", "assign", "--no-pdfs", self.main, "dist"], self._built.parent)
        _fill_in(self._built / "student" / self.main, self._built / "autograder" / self.main, self.work / self.main)

    def grading(self, upload: Path, root: Path) -> Command:
        shutil.copytree(upload, root)
        (autograder,) = self._built.glob("autograder/*.zip")
        arguments = [PEERS / "python", "-c", _OTTER_REPORT, root / self.main, autograder]
        return Command(arguments, root, _scores_in(root / "scores.json"))


class Nbgrader:
    main = "clusters.ipynb"

    def __init__(self, home: Path) -> None:
        self._course, self.work = home / "course", home / "work"
        shutil.copytree(home / "source", self._course / "source")
        _run([PEERS / "nbgrader", "generate_assignment", "a"], self._course)
        _fill_in(self._course / "release/a" / self.main, home / "source/a" / self.main, self.work / self.main)

    def grading(self, upload: Path, root: Path) -> Command:
        shutil.copytree(self._course, root)
        shutil.copytree(upload, root / "submitted/student/a")
        return Command([PEERS / "nbgrader", "autograde", "a"], root, partial(nbgrader_scores, root / "gradebook.db"))


def nbgrader_scores(gradebook: Path) -> Scores:
    query = "SELECT name, auto_score FROM grade JOIN base_cell ON cell_id = base_cell.id WHERE auto_score IS NOT NULL"
    with closing(sqlite3.connect(gradebook)) as grades:
        return dict(grades.execute(query))


TOOLS = {"gradescope": Gradescope, "pytest": Pytest, "otter": Otter, "nbgrader": Nbgrader}
