"""Notebooks as students hand them in, graded on a toy assignment without a kernel."""

import json
import shutil
import textwrap

import nbformat
import pytest
from conftest import ROOT, Course, write_files
from nbclient import NotebookClient

from mlgrade.authoring.notebook import notebook_stencil
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import read_dataset
from mlgrade.errors import UsageError
from mlgrade.result import Outcome, Status

CONFIG = """
title = "Toy notebook"
questions = [{ name = "mean", points = 4 }, { name = "area", points = 2 }, { name = "report", points = 1 }]
files = { editable = ["work.ipynb"] }
limits = { test_seconds = 2, memory_mb = 200 }
"""

CELLS = {
    "title": "<!-- BEGIN SOLUTION: explain -->\nEvery row has the same say here.\n<!-- END SOLUTION -->",
    "imports": "import numpy as np",
    "given": "# DO NOT CHANGE\ndef count(rows):\n    return len(rows)",
    "mean": """
        def mean(rows):
            # BEGIN SOLUTION: average the rows
            return np.sum(rows, axis=0) / count(rows)
            # END SOLUTION
    """,
    "area": """
        def area(width, height):
            # BEGIN SOLUTION: multiply the sides
            return float(width) * float(height)
            # END SOLUTION
    """,
    "load": "table = np.loadtxt('data/table.txt')",
    "report": """
        # ANSWER CELL: report
        # BEGIN SOLUTION: print the table's total
        print("The total is", table.sum())
        # END SOLUTION
    """,
}

SUITE = {
    "public/test_mean.py": '''
        @weight(4)
        def test_mean(student):
            """mean averages the rows."""
            assert_close(student.work.mean(ROWS), ROWS.mean(axis=0), "the mean")
    ''',
    "public/test_area.py": '''
        @weight(2)
        def test_area(student):
            """area multiplies."""
            assert_close(student.work.area(3, 4), 12, "the area")
    ''',
    "public/test_report.py": '''
        @weight(1)
        @about("work.report")
        def test_report(student):
            """The answer cell prints the total."""
            require("55" in student.run(probes.report, ROWS)["printed"], "The total is wrong.")
    ''',
}

PROBES = """
from mlgrade.worker.notebook.answers import give, run_cell


def report(table):
    import work

    give(work, table=table)
    return run_cell(work, "report", until=lambda output: output["printed"])
"""

FOREVER = "while True:\n    pass"
WRONG_MEAN = "def mean(rows):\n    return rows.sum(axis=0)"
PLAIN_REPORT = "print(table.sum())"


def notebook(cells=CELLS, **changes):
    """A new name adds a cell at the end, and None removes one."""
    made = nbformat.v4.new_notebook()
    for name, text in (cells | changes).items():
        if text is not None:
            kind = nbformat.v4.new_markdown_cell if name == "title" else nbformat.v4.new_code_cell
            metadata = {"mlgrade": {"pattern": r"table\.sum"}} if name == "report" else {}
            made.cells.append(kind(textwrap.dedent(text).strip("\n"), id=name, metadata=metadata))
    return made


def saved(document):
    return json.dumps(document).encode()


def without_metadata(document):
    document.nbformat_minor = 0
    for cell in document.cells:
        del cell["id"]
        cell.metadata = {}
    return document


def notebook_course(folder, launcher, config=CONFIG):
    course = Course(folder, launcher)
    shutil.rmtree(course.folder)
    write_files(course.solution, {"work.ipynb": saved(notebook())})
    write_files(course.suite, {"assignment.toml": config, "probes.py": PROBES})
    course.add_tests(SUITE)
    return course


@pytest.fixture(scope="module")
def toy(tmp_path_factory, launcher):
    return notebook_course(tmp_path_factory.mktemp("notebooks"), launcher)


@pytest.fixture
def grade(toy, tmp_path):
    def grade(document, name="work.ipynb", course=toy):
        content = document if isinstance(document, bytes) else saved(document)
        return course.grade(write_files(tmp_path / "upload", {name: content}))

    return grade


def failures(result):
    return {check.question: check for check in result.checks if check.outcome is not Outcome.PASSED}


def notes(result):
    return "\n".join(map(str, result.notes))


def test_the_stencil_has_no_outputs_and_no_solution_text():
    solution = notebook()
    solution.metadata["widgets"] = {"state": "left by a run"}
    solution.cells[-1].update(execution_count=3, outputs=[nbformat.v4.new_output("stream", text="left by a run")])
    stencil, regions = notebook_stencil(saved(solution), "work.ipynb")
    nbformat.validate(nbformat.reads(stencil.decode(), 4))
    assert len(regions) == stencil.count(b"# TODO") + stencil.count(b"*TODO") == 4
    for secret in (b"left by a run", b"same say", b"np.sum", b"float(width)", b"The total is", b'count": 3'):
        assert secret not in stencil


def test_a_misplaced_marker_is_named_by_cell_and_line():
    with pytest.raises(UsageError, match="cell 2, line 2"):
        notebook_stencil(saved(notebook(imports="import os\n# BEGIN SOLUTION")), "work.ipynb")


def test_the_stencil_earns_nothing_and_lists_its_todos(grade):
    result = grade(notebook_stencil(saved(notebook()), "work.ipynb")[0])
    assert [check.outcome for check in result.checks] == [Outcome.NOT_IMPLEMENTED] * 3
    assert sorted(todo.location.file for todo in result.todos) == [f"work.ipynb, cell {n}" for n in (4, 5, 7)]


HARMLESS = {
    "the solution": {},
    "line magics and shell lines": {
        "imports": "%matplotlib inline\n!pip install numpy \\\n  scipy\nfiles = !ls\nimport numpy as np\nnp.sum?",
        "bare": "pip install torch",
    },
    "cell magics": {"area": "%%time\ndef area(a, b):\n    return a * b", "shell": "%%bash\nmkdir out"},
    "a timed constant": {"area": "%time ONE = 1\ndef area(a, b):\n    return a * b * ONE"},
    "a drive mount": {
        "imports": "from google.colab import drive\ndrive.mount('/content/drive')\n%cd /content\nimport numpy as np"
    },
    "constants from other cells": {"area": "def area(a, b):\n    return a * b * UNIT", "late": "H = 0.5\nUNIT = 2 * H"},
    "a redefinition that repairs": {"mean": WRONG_MEAN, "again": CELLS["mean"]},
    "a helper in an added cell": {"area": "def area(a, b):\n    return by(a, b)", "by": "by = lambda a, b: a * b"},
    "an answer in an added cell": {"report": "# ANSWER CELL: report\n...", "below": PLAIN_REPORT},
    "an answer over two cells": {"report": "# ANSWER CELL: report\ntotal = table.sum()", "below": "total"},
    "a call of the checks": {
        "given": CELLS["given"] + "\nimport mlgrade\nmlgrade.check()",
        "report": f"import mlgrade; mlgrade.check()\n{PLAIN_REPORT}",
    },
    "a reformatted locked cell": {"given": "def count( rows ):  # DO NOT CHANGE\n\n  return len(rows)"},
}


@pytest.mark.parametrize("changes", HARMLESS.values(), ids=HARMLESS)
def test_ordinary_notebooks_get_full_marks_without_remarks(grade, changes):
    result = grade(notebook(**changes))
    assert (result.score, failures(result), notes(result)) == (7, {}, "")


ABANDONED = {
    "a personal data path": {"load": "table = np.loadtxt('C:/Users/me/table.txt')"},
    "training runs and plots": {"run": FOREVER, "plot": "import time\ntime.sleep(60)\nplt.show()\ninput()"},
    "a definition and a long run in one cell": {"area": f"def area(a, b):\n    return a * b\n\n{FOREVER}"},
    "an answer that loads its data again": {"report": f"table = np.loadtxt('mine.txt')\n{PLAIN_REPORT}"},
    "a long run below an answer": {"below": FOREVER},
    "a run under a cell magic": {"area": f"%%time\n1 / 0\n{FOREVER}\ndef area(a, b):\n    return a * b"},
}


@pytest.mark.parametrize("changes", ABANDONED.values(), ids=ABANDONED)
def test_a_statement_that_fails_or_runs_on_is_noted_and_costs_nothing(grade, changes):
    result = grade(notebook(**changes))
    assert result.score == 7 and all("work.ipynb, cell" in str(note) for note in result.notes) and result.notes


def test_what_was_made_from_a_given_variable_is_made_again(grade):
    cells = {name: text for name, text in CELLS.items() if name != "report"}
    cells |= {"load": "table = np.ones(3)", "sum": "total = 0\nfor row in table:\n    total += row.sum()"}
    assert grade(notebook(cells, report="# ANSWER CELL: report\nprint(total)", later="total = 3")).score == 7


def test_the_cell_that_overwrote_an_answer_is_named(grade):
    failure = failures(grade(notebook(later="area = area(2, 3)")))["area"]
    assert "`area` is set in work.ipynb, cell 5, and overwritten in work.ipynb, cell 8, line 1" in failure.hint


@pytest.mark.parametrize(
    "area", [None, "def area(a, b):\n    return by(a, b)", 'def area(*_): raise NotImplementedError("TODO: x")']
)
def test_a_definition_in_a_text_cell_is_named(grade, area):
    document = notebook(area=area, title="def area(a, b):\n    return a * b\n\ndef by(a, b): ...")
    assert "is defined in a text cell (work.ipynb, cell 1)" in failures(grade(document))["area"].hint


def test_a_tagged_experiment_runs_only_for_a_test_that_needs_it(tmp_path, launcher, grade):
    course = notebook_course(tmp_path, launcher)
    solution = notebook(trial="open('ran', 'w').close()\nONE = area(1, 1)")
    solution.cells[-1].metadata["tags"] = ["not-needed"]
    write_files(course.solution, {"work.ipynb": saved(solution)})
    for area in ("a * b * (not __import__('os').path.exists('ran'))", "a * b * ONE if a > 1 else 1"):
        work = notebook(
            area=f"def area(a, b):\n    return {area}", trial=solution.cells[-1].source.replace("1)", "2 - 1)")
        )
        result = grade(work, course=course)
        assert (result.score, notes(result)) == (7, "")


def sources(**changes):
    return [cell.source for cell in notebook(**changes).cells if cell.cell_type == "code"]


TIMED_AREA = "def area(a, b):\n    return a * b"
EXPORTS = {
    "Jupyter": "".join(
        f"# In[ ]:\n\n\n{text}\n\n\n"
        for text in sources(area=f"get_ipython().run_cell_magic('time', '', {TIMED_AREA!r})")
    ),
    "an editor": "".join(f"# %%\n{text}\n\n" for text in sources(shell="!pip install numpy")),
    "Colab": '"""work.ipynb"""\n\n'
    + "\n\n".join(
        sources(
            area="# Commented out IPython magic to ensure Python compatibility.\n# %%time\n"
            + textwrap.indent(TIMED_AREA, "# ")
        )
    ),
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize("name", ["work.py", "homework_1.py"])
def test_an_export_is_graded_as_its_notebook(grade, text, name):
    result = grade(text.replace("\n", "\r\n").encode(), name)
    assert result.score == 7 and "DO NOT CHANGE" not in notes(result)
    location = failures(grade(text.replace("count(rows)\n", "missing\n").encode(), name))["mean"].location
    assert "missing" not in text and "count(rows)" in text.split("\n")[location.line - 1]


def test_a_notebook_is_graded_for_a_module(course):
    cells = {"area": f"%%time\n{TIMED_AREA}", "main": "if __name__ == '__main__':\n    area = None"}
    result = course.grade(course.upload({"shapes.py": None, "shapes.ipynb": saved(notebook(cells))}))
    assert result.is_perfect and "Graded shapes.ipynb as shapes.py" in notes(result)


def test_cells_may_be_in_any_order(grade):
    assert grade(notebook(dict(reversed(CELLS.items())))).score == 7


def test_a_class_may_stand_above_its_base(grade):
    area = "class Box(Shape):\n    pass\n\ndef area(a, b):\n    return Box().size(a, b)"
    assert grade(notebook(area=area, base="class Shape:\n    def size(self, a, b):\n        return a * b")).score == 7


def test_the_last_definition_wins_even_if_it_is_wrong(grade):
    result = grade(notebook(again=WRONG_MEAN))
    assert (result.score, failures(result)["mean"].location.file) == (3, "work.ipynb, cell 8")


def test_a_colab_export_with_its_own_name_and_ids(grade):
    export = without_metadata(notebook(report=PLAIN_REPORT))
    export.metadata = {"colab": {"provenance": []}, "accelerator": "GPU"}
    for number, cell in enumerate(export.cells):
        cell.metadata = {"id": f"x{number}Qz", "colab": {"base_uri": "https://localhost:8080/"}}
        cell.source = cell.source.splitlines(keepends=True)
    result = grade(export, "Copy of homework (1).ipynb")
    assert result.score == 7
    assert "Copy of homework (1).ipynb" in notes(result)


@pytest.mark.parametrize(
    "cells",
    [CELLS, {"report": PLAIN_REPORT} | CELLS | {"report": PLAIN_REPORT}, CELLS | {"report": "print(np.sum(table))"}],
    ids=["by its comment", "by its pattern", "by its place"],
)
def test_an_answer_cell_is_found_without_metadata(grade, cells):
    assert grade(without_metadata(notebook(cells))).score == 7


def test_an_answer_runs_on_the_given_objects_and_stored_outputs_do_not_count(grade):
    document = notebook(report="# ANSWER CELL: report\ntable = np.ones(3)\nprint(table.max())")
    document.cells[-1].outputs = [nbformat.v4.new_output("stream", text="The total is 55")]
    (failure,) = failures(grade(document)).values()
    assert (failure.problem, failure.location.file) == ("The total is wrong.", "work.ipynb, cell 7")


def test_an_answer_cells_figure_is_inspected(tmp_path, launcher, grade):
    course = notebook_course(tmp_path, launcher, CONFIG.replace("test_seconds = 2", "test_seconds = 20"))
    test = """
        @weight(1)
        def test_report(student):
            (figure,) = student.run(probes.report, ROWS)["figures"]
            assert_close(figure["axes"][0]["images"][0]["pixels"], ROWS, "the image")
    """
    course.add_tests({"public/test_report.py": test})
    drawn = notebook(report="import matplotlib.pyplot as plt\nplt.imshow(table)\nplt.show()")
    assert grade(without_metadata(drawn), course=course).score == 7
    imported_late = "if table.sum() == 55:\n    import matplotlib.pyplot as plt\n    plt.imshow(table)\n    plt.show()"
    assert grade(notebook(report=imported_late), course=course).score == 7


def test_an_answer_that_draws_nothing_does_not_pay_for_matplotlib(grade):
    report = "import sys\nprint(table.sum() + ('matplotlib' in sys.modules))"
    assert grade(notebook(report=report)).score == 7


def test_a_deleted_answer_cell_is_not_written_yet(grade):
    failure = failures(grade(notebook(report=None)))["report"]
    assert failure.outcome is Outcome.NOT_IMPLEMENTED
    assert "its cell is missing" in failure.problem


def test_a_broken_cell_costs_only_what_it_defines(grade):
    result = grade(notebook(mean="def mean(rows):\n    total = rows.sum(0)\n    return total /"))
    failure = failures(result)["mean"]
    assert (result.score, failure.location.file, failure.location.line) == (3, "work.ipynb, cell 4", 3)
    assert "syntax error" in failure.problem


def test_a_broken_scratch_cell_is_only_noted(grade):
    result = grade(notebook(scratch="try this later: mean(("))
    assert result.score == 7
    assert "cell 8" in notes(result)


def test_an_error_names_the_cell_and_line_also_below_magics(grade):
    mean = "%%time\n!echo one \\\n  two\n\ndef mean(rows):\n    return rows[99]"
    location = failures(grade(notebook(mean=mean)))["mean"].location
    assert (location.file, location.line, location.code) == ("work.ipynb, cell 4", 6, "return rows[99]")


def test_a_syntax_warning_is_not_shown_as_the_output_of_other_code(grade):
    result = grade(notebook(mean=WRONG_MEAN, read="def read(part):\n    return part is 'training'"))
    assert failures(result)["mean"].output == ""


def test_a_changed_locked_cell_is_noted_and_costs_nothing(grade):
    result = grade(notebook(given="# DO NOT CHANGE\ndef count(rows):\n    return 1"))
    assert (result.score, result.deductions) == (7, [])
    assert "DO NOT CHANGE code was changed in cell 3" in notes(result)


HELPFUL = "def count(rows):\n    return len(rows) ** 2"
NEEDS_HELP = "def mean(rows):\n    return rows.sum(axis=0) * len(rows) / count(rows)"


def test_a_changed_locked_cell_cannot_help(grade):
    assert list(failures(grade(without_metadata(notebook(given=HELPFUL, mean=NEEDS_HELP))))) == ["mean"]


def test_a_changed_copy_of_a_locked_cell_cannot_help(grade):
    result = grade(notebook(mean=NEEDS_HELP, copy=f"# DO NOT CHANGE\n{HELPFUL}"))
    assert list(failures(result)) == ["mean"]
    assert "changed in cell 8" in notes(result)


def test_a_course_may_charge_for_a_changed_locked_cell(tmp_path, launcher, grade):
    course = notebook_course(tmp_path, launcher, CONFIG + "hand_in = { locked_penalty = 2 }")
    assert grade(notebook(given=HELPFUL), course=course).score == 5


def test_a_deleted_locked_cell_is_put_back(grade):
    result = grade(notebook(given=None))
    assert result.score == 7
    assert "lacks the stencil's cell 4" in notes(result)


def test_fifty_megabytes_of_outputs(grade):
    document = notebook()
    document.cells[-1].outputs = [nbformat.v4.new_output("display_data", {"image/png": "A" * 2**20})] * 50
    assert len(content := saved(document)) > 50 * 2**20
    assert grade(content).score == 7


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_saved_by_a_windows_editor(grade, encoding):
    document = notebook(imports="import numpy as np\r\n# größer\r\n")
    assert grade(json.dumps(document, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)).score == 7


DAMAGED = {
    "cut short": saved(notebook())[:-40],
    "an unknown kind of cell": saved(notebook()).replace(b'"code"', b'"Code"', 1),
    "a web page": b"<!DOCTYPE html>",
    "other JSON": b"[]",
    "no list of cells": b'{"cells": 3}',
}


@pytest.mark.parametrize("content", DAMAGED.values(), ids=DAMAGED)
def test_a_file_that_is_no_notebook_is_refused_with_advice(grade, content):
    result = grade(content)
    assert result.status is Status.REFUSED
    assert "Save it again" in result.refusal


@pytest.mark.slow
def test_the_digits_reference_runs_top_to_bottom_in_a_kernel(tmp_path):
    """On a tenth of the stand-in's training images, which keeps it short."""
    assignment = Assignment.find("digits", ROOT)
    stand_in = read_dataset(assignment.dataset)["stand_in"]
    stand_in.__globals__["STAND_IN_SIZES"] = {"train": 600, "t10k": 200}
    (tmp_path / "mnist").mkdir()
    stand_in(tmp_path / "mnist")
    document = nbformat.read(assignment.solution / "digits.ipynb", 4)
    NotebookClient(document, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in document.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 10
    assert any("CNN accuracy" in output.get("text", "") for output in outputs)
