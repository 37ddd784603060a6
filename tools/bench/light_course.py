"""A three-question torch assignment, set up for mlgrade and for each peer."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import nbformat
from measure import PEERS, Command

from mlgrade.files import write_tree, zip_bytes

QUESTIONS = ("standardise", "make_model", "fit")
SOLUTION = (Path(__file__).parent / "light/solution.py").read_text()
PROBES = (Path(__file__).parent / "light/probes.py").read_bytes()
_CLAIM = "assert abs(probes.{0}({1}) - 1) < 0.02"
_KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
_UNITTEST_RUN = """
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
with open(sys.argv[2], "w") as results:
    JSONTestRunner(stream=results).run(unittest.defaultTestLoader.loadTestsFromTestCase(Tests))
"""


def json_score(path: Path) -> Callable[[], float]:
    def score() -> float:
        results = json.loads(path.read_text())
        return float(results.get("score", sum(test.get("score", 0) for test in results.get("tests", []))))

    return score


def notebook(source: str, for_nbgrader: bool = False) -> bytes:
    cells = [nbformat.v4.new_code_cell(text) for text in source.split("\n\n\n")]
    for question in QUESTIONS if for_nbgrader else ():
        marks = {"grade": True, "grade_id": question, "points": 1, "locked": True, "solution": False, "task": False}
        test = f"import probes\n{_CLAIM.format(question, 'globals()')}"
        cells.append(nbformat.v4.new_code_cell(test, metadata={"nbgrader": marks | {"schema_version": 3}}))
    return str(nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata=_KERNEL))).encode()


@dataclass
class Light:
    """Each tool's method gives the command that grades a source text, with a way to read its score."""

    folder: Path
    as_notebook: bool = False

    def __post_init__(self) -> None:
        self.file = "light.ipynb" if self.as_notebook else "light.py"
        config = f'title = "Light"\nfiles.editable = ["{self.file}"]\n'
        config += 'environment = { packages = ["torch"], preload = ["torch", "torch._dynamo"] }\n'
        files = {f"solution/light/{self.file}": self._saved(SOLUTION), "autograder/suites/light/probes.py": PROBES}
        cases = "import sys, unittest\nfrom gradescope_utils.autograder_utils.decorators import weight\n"
        cases += "from timeout_decorator import timeout\n"
        cases += "sys.path.insert(0, sys.argv[1])\nimport probes\nclass Tests(unittest.TestCase):\n"
        otter = {"files/probes/__init__.py": PROBES, "otter_config.json": b'{"lang": "python"}'}
        for name in QUESTIONS:
            config += f'[[questions]]\nname = "{name}"\npoints = 1\n'
            test = f"from mlgrade import probes, weight\n@weight(1)\ndef test_{name}(student):\n"
            test += f"    assert abs(student.run(probes.observe, {name!r}) - 1) < 0.02\n"
            files[f"autograder/suites/light/public/test_{name}.py"] = test.encode()
            cases += f"    @weight(1)\n    @timeout(10)\n    def test_{name}(self):\n        import light\n"
            cases += f"        {_CLAIM.format(name, 'vars(light)')}\n"
            test = f"from otter.test_files import test_case\nOK_FORMAT = False\nname = {name!r}\n@test_case(points=1)\n"
            test += f"def test(env):\n    import probes\n    {_CLAIM.format(name, 'env')}\n"
            otter[f"tests/{name}.py"] = test.encode()
        files |= {
            "autograder/suites/light/assignment.toml": config.encode(),
            "unittest/run_tests.py": (cases + _UNITTEST_RUN).encode(),
            "unittest/probes.py": PROBES,
            "otter.zip": zip_bytes(otter),
        }
        write_tree(self.folder, files)
        self._uploads = 0
        subprocess.run(self.mlgrade(SOLUTION).arguments, cwd=self.folder, capture_output=True, check=True)

    def _saved(self, source: str) -> bytes:
        return notebook(source) if self.as_notebook else source.encode()

    def upload(self, source: str, folder: Path | None = None) -> Path:
        self._uploads += 1
        folder = folder or self.folder / f"uploads/{self._uploads}"
        write_tree(folder, {self.file: self._saved(source)})
        return folder

    def mlgrade(self, source: str) -> Command:
        results = (upload := self.upload(source)).with_suffix(".json")
        arguments = [sys.executable, "-m", "mlgrade", "grade", "light", upload, "--json", results]
        return Command(arguments, self.folder, json_score(results))

    def gradescope_utils(self, source: str) -> Command:
        results = (upload := self.upload(source)) / "results.json"
        return Command(
            [PEERS / "python", self.folder / "unittest/run_tests.py", upload, results], upload, json_score(results)
        )

    def otter(self, source: str) -> Command:
        upload = self.upload(source)
        arguments = [PEERS / "otter", "run", "--no-logo", "-a", self.folder / "otter.zip", self.file]
        return Command(arguments, upload, json_score(upload / "results.json"))

    def nbgrader(self, source: str) -> Command:
        course = self.upload(source)
        settings = b"c.ExecutePreprocessor.timeout = 10\nc.ClearSolutions.enforce_metadata = False\n"
        write_tree(course, {"nbgrader_config.py": settings, "source/a/probes.py": PROBES})
        write_tree(course, {"source/a/light.ipynb": notebook(SOLUTION, for_nbgrader=True)})
        Command([PEERS / "nbgrader", "generate_assignment", "a"], course).run()
        write_tree(course, {"submitted/s/a/light.ipynb": notebook(source, for_nbgrader=True)})

        def score() -> float:
            with sqlite3.connect(course / "gradebook.db") as grades:
                return float(grades.execute("SELECT TOTAL(auto_score) FROM grade").fetchone()[0])

        return Command([PEERS / "nbgrader", "autograde", "a"], course, score)
