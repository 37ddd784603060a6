"""Nothing secret leaves: not in the student zip, and not on Gradescope before grades are published."""

import json
import zipfile

import nbformat
import pytest
from conftest import write_files

from mlgrade.authoring.notebook import notebook_stencil
from mlgrade.errors import UsageError
from mlgrade.report.gradescope import to_gradescope

ANSWER = "<!-- BEGIN SOLUTION: explain -->\nSECRET\n<!-- END SOLUTION -->\n"
READS_A_FILE = """
    from pathlib import Path
    import cases
    @weight(2)
    def test_area(student):
        assert student.shapes.area(*cases.SIDES) == int((Path(__file__).parent / "area.txt").read_text())
"""


def test_only_what_is_known_to_be_for_students_ships(course):
    strays = ["hidden_old/test_mean.py", "backup.tar.gz", "grades.csv", "oracle.py", "probes.py", "public/notes.txt"]
    needed = {"cases.py": "from lib.sides import SIDES", "lib/sides.py": "SIDES = 3, 4", "public/area.txt": "12"}
    write_files(course.suite, dict.fromkeys(strays, "# SECRET") | needed | {"handout.md": f"Why?\n{ANSWER}"})
    course.add_tests({"public/test_area.py": READS_A_FILE})
    refused = course.run("package", "toy")
    assert refused.returncode == 2 and "files.public" in refused.stderr and "area.txt" in refused.stderr

    course.configure(replace=("[files]", '[files]\npublic = ["public/a*.txt"]'))
    course.grader()
    built = course.run("package", "toy", check=True)
    archive = zipfile.ZipFile(course.folder / "dist/toy-student.zip")
    assert not any(b"SECRET" in archive.read(name) for name in archive.namelist())
    assert {f"toy/checks/{name}" for name in needed} < set(archive.namelist())
    assert all(f"\n  {name.removeprefix('toy/')}\n" in built.stdout for name in [*archive.namelist(), *strays])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"hidden/oracle.py": "", "public/test_more.py": "from hidden import oracle"}, "imports hidden/oracle.py"),
        ({"handout.md": "BEGIN SOLUTION\nSECRET\nEND SOLUTION"}, "misspelt marker"),
    ],
)
def test_what_cannot_be_cut_out_stops_the_build(course, files, words):
    write_files(course.suite, files)
    assert words in course.run("package", "toy").stderr and not (course.folder / "dist").exists()


def stencil_with(kind, text, **metadata):
    cell = getattr(nbformat.v4, f"new_{kind}_cell")(text, metadata=metadata)
    return notebook_stencil(json.dumps(nbformat.v4.new_notebook(cells=[cell])).encode(), "hw.ipynb")[0]


@pytest.mark.parametrize(
    ("kind", "text", "metadata"),
    [
        ("markdown", "SECRET", {"nbgrader": {"solution": True, "grade": True}}),
        ("code", "def f():\n    return SECRET", {"nbgrader": {"solution": True}}),
        ("code", "assert shown\n### BEGIN HIDDEN TESTS\nassert SECRET\n### END HIDDEN TESTS", {}),
        ("markdown", "shown\n=== BEGIN MARK SCHEME ===\nSECRET\n=== END MARK SCHEME ===\n", {}),
        ("code", "shown\n### HASHED AUTOTEST f(SECRET)", {}),
    ],
)
def test_nbgraders_secrets_are_removed(kind, text, metadata):
    stencil = stencil_with(kind, text, **metadata)
    assert b"SECRET" not in stencil and (b"shown" in stencil) == ("shown" in text)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("code", "### BEGIN HIDDEN TESTS\nassert SECRET"),
        ("code", "# HIDDEN\nassert SECRET"),
        ("code", "## Hidden Test ##\nSECRET"),
        ("code", '""" # BEGIN TEST CONFIG\nhidden: true\n""" # END TEST CONFIG\nSECRET'),
        ("code", "x = SECRET # SOLUTION NO PROMPT"),
        ("raw", "# BEGIN SOLUTION"),
        ("raw", "# BEGIN TESTS"),
        ("markdown", "**Solution:** SECRET"),
    ],
)
def test_otters_secrets_stop_the_build(kind, text):
    with pytest.raises(UsageError, match="cell 1"):
        stencil_with(kind, text)


def test_otters_one_line_answer_is_ours_too():
    stencil = stencil_with("code", "x = SECRET # SOLUTION")
    assert b"SECRET" not in stencil and b"x = ..." in stencil


def shown_early(result):
    report = to_gradescope(result)
    return json.dumps([report["output"], [entry for entry in report["tests"] if entry["visibility"] == "visible"]])


@pytest.mark.parametrize("penalty", ["1", '"note"'])
@pytest.mark.parametrize(
    "deed", ["import os; os.chdir('/')", "np.average(rows)", "raise OSError(28, 'No space left on device')"]
)
def test_before_publication_nothing_shows_what_only_a_hidden_test_caused(course, penalty, deed):
    course.configure(f'[[rules]]\nname = "r"\nquestions = ["mean"]\nforbid = ["numpy.average"]\npenalty = {penalty}')
    innocent, result = (
        course.grade(course.upload(mean=f"if rows.max() > {bound}:\n    {deed}\nreturn rows.mean(axis=0)"))
        for bound in (1e9, 30000)
    )
    assert shown_early(result) == shown_early(innocent)
    assert to_gradescope(result)["tests"] != to_gradescope(innocent)["tests"]


def test_a_hidden_tests_title_is_not_named_by_a_visible_one(course):
    test = '@weight(2)\n@visibility("visible")\n@needs("test_mean_of_others")\ndef test_area(student): pass'
    course.add_tests({"public/test_area.py": None, "hidden/test_area.py": test})
    early = shown_early(course.grade(course.upload(mean="return 0")))
    assert "Not run" in early and "other rows" not in early


def test_a_standing_note_for_staff_does_not_hide_the_total(course):
    result = course.grade()
    result.staff_notes.append("The sandbox is incomplete here.")
    report = json.dumps(to_gradescope(result))
    assert '"visibility": "hidden"' not in report and "sandbox" not in report
