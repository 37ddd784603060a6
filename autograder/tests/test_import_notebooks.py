"""`mlgrade import` of the source notebooks of Otter-Grader and nbgrader. `make imported` runs the real tools too."""

import json

import nbformat
import pytest
from conftest import write_files
from old_graders import Imported, originals

from mlgrade.errors import UsageError
from mlgrade.report.gradescope import to_gradescope

OTTER = {"sigmoid": 2, "gradient": 3.5, "training": 4, "penalty": 1}
NBGRADER = {"distances_shape": 1, "distances_values": 2, "update_means": 2, "update_empty": 1.5, "fit_score": 3}


def imported(kind, folder, launcher):
    (notebook,) = originals.write_original(kind, folder / "old")
    write_files(notebook.parent, {"solution.py": "TRUE_CENTRES = 4242\n", "grades.csv": "31337\n"})
    return Imported(folder, launcher, notebook)


@pytest.fixture(scope="module")
def otter(tmp_path_factory, launcher):
    return imported("otter", tmp_path_factory.mktemp("otter"), launcher)


@pytest.fixture(scope="module")
def nbgrader(tmp_path_factory, launcher):
    return imported("nbgrader", tmp_path_factory.mktemp("nbgrader"), launcher)


def graded(hw, kind, name):
    (submission,), (file,) = (one for one in originals.submissions(kind) if one.name == name), hw.config.files.editable
    upload = hw.upload({file: (hw.solution / file).read_bytes().replace(b"mlgrade.check", b"grader.check")})
    notebook = nbformat.read(upload / file, 4)
    if kind == "otter":  # as written on the notebook that Otter-Grader hands out
        notebook.cells[0].source = "import otter\ngrader = otter.Notebook('regression.ipynb')"
    nbformat.write(notebook, upload / file)
    submission.apply_to(upload / file)
    return hw.grade(upload)


def by_question(result):
    return {part.name: result.question_score(part.name) for part in result.parts if not part.manual}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("right", {}),
        ("sigmoid overflows", {"sigmoid": 1.3334}),
        ("its own start", {"training": 0}),
        ("a check is deleted", {"training": 0}),
        ("an endless loop", {"sigmoid": 1.3334}),
        ("a crash", {"penalty": 0}),
    ],
)
def test_otter_scores(otter, name, changes):
    assert by_question(graded(otter, "otter", name)) == OTTER | changes


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("right", {}),
        ("plain distances", {"distances_values": 0}),
        ("an empty cluster warns", {"update_empty": 0}),
        ("one centre is found", {"fit_score": 1}),
        ("a test is changed", {}),
        ("a test is deleted", {}),
        ("a locked cell is changed", {}),
        ("a crash", {"update_empty": 0}),
    ],
)
def test_nbgrader_scores(nbgrader, name, changes):
    assert by_question(graded(nbgrader, "nbgrader", name)) == NBGRADER | changes


def test_otters_markers_make_the_stencil(otter):
    text = otter.for_students()
    for given in ("errors = ...", "result = ...  # one number for each weight", "Type your answer here", "rings.csv"):
        assert given in text
    for secret in ("31337", "4242", "np.exp", "X.T @", "boundary between", "among the staff", "SOLUTION", "PROMPT"):
        assert secret not in text
    assert [(part.name, part.points) for part in otter.config.rubric if part.manual] == [("discussion", 3)]


def test_nbgraders_markers_make_the_stencil(nbgrader):
    text = nbgrader.for_students()
    assert text.count("raise NotImplementedError()") == 3 and "YOUR ANSWER HERE" in text
    for secret in ("4242", "kept", "argmin", "inertia", "Half a point", "HIDDEN", "SOLUTION"):
        assert secret not in text
    assert [(part.name, part.points) for part in nbgrader.config.rubric if part.manual] == [("why", 2), ("plot", 1)]


def test_feedback_has_the_authors_messages_and_no_hidden_text(otter, nbgrader):
    shown = json.dumps(to_gradescope(graded(otter, "otter", "a gradient of one number")))
    assert "gave (); expected (3,)" in shown and "There is one number for each weight." in shown
    assert "4242" not in shown and "0.25" not in shown
    shown = json.dumps(to_gradescope(graded(nbgrader, "nbgrader", "transposed")))
    assert "one row for each point" in shown and "17994573" not in shown


QUESTION = """\
--- markdown
```otter
# ASSIGNMENT CONFIG
tests:
  ok_format: false
seed: {variable: seed, autograder_value: 5, student_value: 6}
plugins: [some.plugin]
autograder_files: [key.txt]
```
--- code
seed = 5
--- markdown
```otter
# BEGIN QUESTION
name: q1
points: [1, 2]
```
Double the seed.
--- raw
# BEGIN SOLUTION
--- code
twice = 2 * seed  # SOLUTION
--- raw
# END SOLUTION
--- raw
# BEGIN TESTS
--- code
def test_is_even(twice):
    assert twice % 2 == 0
test_is_even(twice)
--- code
def test_value(env):
    assert env["twice"] == int(open("key.txt").read())
--- raw
# END TESTS
--- raw
# END QUESTION
"""


def test_otters_functions_fences_seeds_and_private_files(tmp_path, launcher):
    old = write_files(tmp_path / "old", {"q.ipynb": originals.notebook_of(QUESTION), "key.txt": "00010"})
    hw = Imported(tmp_path, launcher, old)
    starter = (hw.suite / "starter/q.ipynb").read_text()
    assert "seed = 6" in starter and "00010" not in hw.for_students() and "setting `plugins`" in hw.report
    assert hw.scores({"q.ipynb": starter.replace("twice = ...", "twice = seed * 2")}) == {"q1 - 1": 1, "q1 - 2": 2}
    assert hw.scores({"q.ipynb": starter.replace("twice = ...", "twice = 12")}) == {"q1 - 1": 1, "q1 - 2": 0}


CELLS = """\
--- code id=answer solution
x = 1
--- code id=check grade points=2
assert x
# START SECRET
assert x != 31337
# STOP SECRET
--- code id=made grade points=5
### AUTOTEST x
"""


def test_nbgraders_settings_and_several_notebooks(tmp_path, launcher):
    settings = """
        c = get_config()
        c.ClearHiddenTests.begin_test_delimeter = "START SECRET"
        c.ClearHiddenTests.end_test_delimeter = "STOP SECRET"
        c.LateSubmissionPlugin.penalty_method = "zero"
    """
    notebooks = {f"source/ps1/{name}.ipynb": originals.notebook_of(CELLS) for name in ("part 1", "part.2")}
    old = write_files(tmp_path / "old", notebooks | {"nbgrader_config.py": settings})
    hw = Imported(tmp_path, launcher, old / "source/ps1")
    assert "31337" not in hw.for_students() and "AUTOTEST" in hw.report and "penalty_method" in hw.report
    result = hw.grade({"part.2.ipynb": (hw.solution / "part.2.ipynb").read_bytes()})
    assert by_question(result) == {"part 1 check": 0, "part.2 check": 2}


@pytest.mark.parametrize(
    ("text", "old", "new", "words"),
    [
        (QUESTION, b'"language": "python"', b'"language": "R"', "notebook in R"),
        (QUESTION, b"# END TESTS", b"", "cell 11: `# END QUESTION` does not fit"),
        (QUESTION, b"[1, 2]", b"[1]", "neither a number nor one number for each test"),
        (QUESTION, b"twice = 2", b"# BEGIN SOLUTION\\n2", "cell 5: `# BEGIN SOLUTION` is never followed"),
        (QUESTION, b'"cells"', b'"cells', "is damaged"),
        (CELLS, b"assert x\\n", b"### BEGIN HIDDEN TESTS\\n", "cell 2: `BEGIN HIDDEN TESTS` is never followed"),
        (CELLS, b'"schema_version"', b'"checksum"', "released or a submitted notebook"),
    ],
    ids=range(7),
)
def test_a_faulty_source_is_refused(tmp_path, launcher, text, old, new, words):
    path = write_files(tmp_path / "old", {"q.ipynb": originals.notebook_of(text).replace(old, new), "key.txt": ""})
    with pytest.raises(UsageError, match=words):
        Imported(tmp_path, launcher, path / "q.ipynb")
