"""A fix to the starter code costs no student anything, whether or not they update."""

import json
import shutil
import zipfile

import nbformat
import pytest
from conftest import SHAPES, STATS, mlgrade, write_files
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from mlgrade.authoring.editions import register
from mlgrade.authoring.fingerprints import settings_key
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.course.releases import Releases
from mlgrade.errors import UsageError
from mlgrade.files import read_tree, zip_bytes
from mlgrade.gradescope.package import write_zips
from mlgrade.intake.merge import merge
from mlgrade.intake.sealed import seal, unseal
from mlgrade.judge.attempts import best_attempt
from mlgrade.report.gradescope import to_gradescope
from mlgrade.result import Deduction, Result
from mlgrade.student.update import update
from mlgrade.student.workspace import Workspace

FILES = '[files]\ngiven = ["util.py"]\nlocked = ["main.py"]'
RULES = "[hand_in]\nlocked_penalty = 1\noutside_todo_penalty = 1\n"
USES_UTIL = SHAPES.replace("float(width)", "util.side(width)").replace("def area", "import util\n\n\ndef area")
BUGGY, FIXED = "def side(x):\n    return x + (x == 3)\n", "def side(x):\n    return x\n"


def package(course):
    assignment = Assignment.find("toy", course.folder)
    write_zips(assignment, course.grader().suite, open_data(assignment, False))
    return course.folder / "dist/toy-student.zip"


def unpack(course, name="home"):
    zipfile.ZipFile(package(course)).extractall(course.folder.parent / name)
    return course.folder.parent / name / "toy"


def notes(result):
    return " ".join(map(str, result.notes))


@pytest.fixture
def course(course):
    course.configure(RULES, replace=("[files]", FILES))
    write_files(course.solution, {"shapes.py": USES_UTIL, "util.py": BUGGY, "main.py": "print('start')\n"})
    return course


def test_untouched_files_of_any_release_are_untouched(course):
    package(course)
    first = course.upload(read_tree(course.solution) | {"main.py": b"print( 'start' )\r\n"})
    for text in ("second", "third"):
        write_files(course.solution, {"util.py": FIXED, "main.py": f"print({text!r})\n"})
        package(course)
    result = course.grade(first)
    assert (result.score, result.deductions, result.release) == (9, [], "3")
    assert "Your util.py is the one from release 1, so the current one ran" in notes(result)
    assert "release 3." in to_gradescope(result)["output"]
    assert course.grade(write_files(first, {"main.py": "print('mine')"})).score == 8


def test_an_outdated_untouched_copy_does_not_displace_the_work(course):
    untouched = (unpack(course) / "stats.py").read_bytes()
    write_files(course.solution, {"util.py": FIXED, "stats.py": f"{STATS}\nVERSION = 2\n"})
    result = course.grade(course.upload({"stats.py": untouched, "stats (1).py": STATS}))
    assert (result.score, result.release) == (9, "2 (not yet packaged)")


def test_given_code_inside_an_editable_file_is_fixed_too(course):
    old = USES_UTIL.replace("import util\n", BUGGY).replace("util.", "")
    write_files(course.solution, {"shapes.py": old})
    package(course)
    write_files(course.solution, {"shapes.py": old.replace(BUGGY, FIXED).replace("height):", "height=1):")})
    result = course.grade(course.upload({"shapes.py": old}))
    assert result.score == 9 and "graded with the course's changes" in notes(result)
    by_hand = course.grade(course.upload({"shapes.py": old.replace(BUGGY, FIXED)}))
    assert by_hand.score == 9
    edited = course.grade(course.upload({"shapes.py": old.replace(BUGGY, "def side(x):\n    return x * 1\n")}))
    assert [lost.rule for lost in edited.deductions] == ["outside_todo"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("sides.", "sides. Mine."), ('    """The sides."""\n', ""), ("(width, height)", "(\n    width,\n    height,\n)")],
)
def test_a_changed_docstring_or_layout_holds_up_no_fix(course, old, new):
    first = SHAPES.replace("height):\n", 'height):\n    """The sides."""\n')
    write_files(course.solution, {"shapes.py": first})
    package(course)
    second = 'height, unit=1):\n    """Times a unit."""\n    width *= unit\n'
    write_files(course.solution, {"shapes.py": SHAPES.replace("height):\n", second)})
    course.add_tests(
        {"public/test_area.py": "@weight(2)\ndef test_a(student): assert student.shapes.area(1, 2, 3) == 6"}
    )
    assert course.grade(course.upload({"shapes.py": first.replace(old, new)})).score == 9
    clashing = course.grade(course.upload({"shapes.py": first.replace("height):", "height, *, mine=0):")}))
    assert "clash with yours" in notes(clashing)


def test_work_that_a_change_would_break_is_graded_as_it_is(course):
    write_files(course.solution, {"util.py": FIXED})
    package(course)
    first = course.upload(read_tree(course.solution))
    write_files(
        course.solution,
        {name: text.replace("side(", "edge(") for name, text in (("util.py", FIXED), ("shapes.py", USES_UTIL))},
    )
    result = course.grade(first)
    assert result.score == 9 and "ran as it is" in notes(result)


def test_handing_in_a_given_file_never_scores_less_than_leaving_it_out(course):
    upload = course.upload(read_tree(course.solution))
    write_files(course.solution, {"util.py": FIXED})
    result = course.grade(upload)
    assert (result.score, result.release) == (9, "") and "The course's util.py ran in place of yours" in notes(result)


def test_a_further_grading_that_runs_out_of_time_is_told(course):
    upload = course.upload(read_tree(course.solution))
    write_files(course.solution, {"util.py": FIXED})
    results = iter([Result(assignment="first", deductions=[Deduction("", "", 1)]), Result(assignment="", error="-")])
    result = best_attempt(upload, course.grader().suite, True, lambda _: next(results))
    assert (result.assignment, [note.doubt for note in result.notes]) == ("first", ["look"])


def test_another_edition(course, tmp_path):
    write_files(course.solution, {"util.py": FIXED})
    starter = {"hw/main.py": b"print 'start'\n", "hw/shapes.py": b"def area(w, h):\n    pass  # your code here\n"}
    upload = course.upload({"main.py": starter["hw/main.py"], "shapes.py": "def area(w, h):\n    return w * h\n"})
    course.run("stencil", "toy")
    key = settings_key(course.grader().suite, {}, True)
    assert course.grade(upload).score == 7
    write_files(tmp_path, {"theirs.zip": zip_bytes(starter), "other/notes.txt": "-"})
    assert "shapes.py, main.py" in course.run("edition", "toy", tmp_path / "theirs.zip", check=True).stdout
    assert course.grade(upload).score == 9
    assert settings_key(course.grader().suite, {}, True) != key
    assignment = Assignment.find("toy", course.folder)
    for path, name, words in (
        ("theirs.zip", "Original", "already"),
        ("other", "x", "none of"),
        ("other", "../x", "letters"),
    ):
        with pytest.raises(UsageError, match=words):
            register(assignment, tmp_path / path, name)


def test_what_makes_a_release(course):
    assignment = Assignment.find("toy", course.folder)
    write_files(course.folder, {"dist/toy-student.zip": zip_bytes({"main.py": b"print('from 0.2')"})})
    first = package(course).read_bytes()
    assert [one.starter["main.py"] for one in Releases(assignment).editions] == [
        b"print('from 0.2')",
        b"print('start')\n",
    ]
    course.add_tests({"hidden/test_area.py": "@weight(0)\ndef test_more(student):\n    student.shapes.area(1, 1)"})
    assert (package(course).read_bytes(), Releases(assignment).latest) == (first, 2)
    write_files(course.suite, {"handout.md": "Clearer."})
    package(course)
    assert Releases(assignment).latest == 3 and not (course.suite / "releases/3").exists()
    assert (
        "autograder/suites/toy/releases/1/main.py"
        in zipfile.ZipFile(course.folder / "dist/toy-autograder.zip").namelist()
    )
    shutil.rmtree(course.suite / "releases/1")
    with pytest.raises(UsageError, match="Restore that folder"):
        course.grader()


def test_students_get_no_line_of_an_earlier_starter_yet_can_check_work_built_on_it(course):
    draft = "print('start')  # the answer is 4711\n"
    write_files(course.solution, {"main.py": draft})
    package(course)
    write_files(course.solution, {"main.py": "print('ready')\n"})
    folder = unpack(course)
    (earlier,) = Workspace.find(folder).suite.history.earlier
    assert not any(b"4711" in content for content in [*read_tree(folder).values(), *earlier.starter.values()])
    assert not Workspace.find(write_files(folder, {"main.py": draft})).submission().deductions
    assert Workspace.find(write_files(folder, {"main.py": "print('mine')"})).submission().deductions


def test_update_merges_keeps_a_backup_and_loses_nothing(course):
    folder = unpack(course)
    mine = (
        (folder / "stats.py")
        .read_text()
        .replace('raise NotImplementedError("TODO: average the rows")', "return rows.mean(0)")
    )
    work = {
        "stats.py": mine.replace("\n", "\r\n").encode(),
        "shapes.py": USES_UTIL.replace("height):", "height=2):").encode(),
        "README.md": b"My notes",
        "extra.py": b"mine = 1",
    }
    write_files(folder, work)
    changes = {"stats.py": STATS.replace("mean(rows)", "mean(rows, axis=0)"), "util.py": FIXED}
    write_files(course.solution, changes | {"shapes.py": USES_UTIL.replace("height):", "height=1):")})
    (course.suite / "public/test_centre.py").rename(course.suite / "hidden/test_centre.py")
    updated = mlgrade("update", package(course), cwd=folder)
    assert updated.returncode == 1 and "Your shapes.py was left as it is" in updated.stdout, updated.stderr
    now = read_tree(folder)
    assert now["stats.py"] == work["stats.py"].replace(b"mean(rows)", b"mean(rows, axis=0)")
    assert all(now[name] == work[name] for name in ("shapes.py", "README.md", "extra.py"))
    assert (now["util.py"], now["checks/backups/1/before/stats.py"]) == (FIXED.encode(), work["stats.py"])
    assert b"+def area(width, height=1):" in now["checks/backups/1/new/shapes.py.diff"]
    assert "checks/public/test_centre.py" not in now
    write_files(folder, {"shapes.py": (course.solution / "shapes.py").read_bytes()})
    assert update(folder, package(course)).lines == ["You have release 2 already."]
    assert "Public points: 4/4 (release 2)" in mlgrade("check", cwd=folder).stdout


def test_update_refuses_what_is_not_a_newer_release_and_changes_nothing(course, tmp_path):
    first = package(course).read_bytes()
    write_files(course.solution, {"util.py": FIXED})
    folder = unpack(course)
    before, files = read_tree(folder), {f"toy/{name}": content for name, content in read_tree(folder).items()}
    manifest = json.loads(files["toy/checks/release.json"])

    def with_manifest(**changes):
        return zip_bytes(files | {"toy/checks/release.json": json.dumps(manifest | changes).encode()})

    for content, words in (
        (first, "older than your release 2"),
        (first[:5000], "damaged"),
        ((course.folder / "dist/toy-autograder.zip").read_bytes(), "not an assignment's zip for students"),
        (with_manifest(assignment="hw2"), "is for hw2"),
        (with_manifest(format=2), "newer mlgrade"),
        (with_manifest(files={"../outside.py": ""}), "missing or changed"),
        (zip_bytes(files | {"toy/util.py": b"edited"}), "util.py is missing or changed"),
    ):
        with pytest.raises(UsageError, match=words):
            update(folder, write_files(tmp_path, {"new.zip": content}) / "new.zip")
    assert read_tree(folder) == before
    assert update(folder, unpack(course, "unpacked by a browser")).lines == ["You have release 2 already."]


def notebook(*cells):
    made = [new_markdown_cell(text[3:]) if text.startswith("md:") else new_code_cell(text) for text in cells]
    for number, cell in enumerate(made):
        cell.id = str(number)
    return nbformat.writes(new_notebook(cells=made)).encode()


def sources(content):
    return ["".join(cell["source"]) for cell in json.loads(content)["cells"]]


LOCKED = "# DO NOT CHANGE\nfactors.append({})"
AREA = "def area(width, height):\n    # BEGIN SOLUTION\n    return width * height * sum(factors)\n    # END SOLUTION"


@pytest.mark.parametrize("form", ["ipynb", "py"])
def test_an_outdated_locked_cell_runs_once_in_its_current_form(course, form):
    course.configure(RULES, replace=('"shapes.py"]', '"shapes.ipynb"]'))
    cells = ["factors = []", LOCKED.format(2), AREA]
    write_files(course.solution, {"shapes.py": None, "shapes.ipynb": notebook(*cells)})
    folder = unpack(course)
    write_files(course.solution, {"shapes.ipynb": notebook(cells[0], LOCKED.format(1), AREA)})
    cells.insert(0, sources((folder / "shapes.ipynb").read_bytes())[0])
    work = notebook(*cells) if form == "ipynb" else "".join(f"# In[ ]:\n\n\n{cell}\n\n\n" for cell in cells)
    result = course.grade(course.upload({"shapes.py": None, f"shapes.{form}": work}))
    assert (result.score, result.deductions) == (9, [])
    if form == "ipynb":
        assert not Workspace.find(write_files(unpack(course, "new"), {"shapes.ipynb": work})).submission().deductions


def test_notebooks_are_merged_cell_by_cell():
    todo = "def f(x):\n    # TODO: it\n    ..."
    base = notebook("md:Task", "rate = 1", todo, "print('gone')")
    new = notebook("md:Task", "rate = 0.1", "def helper(): pass", todo.replace("(x)", "(x, y=0)"))
    work = nbformat.reads(notebook("md:Task", "rate = 1", "mine = 2", "def f(x):\n    return x", "print('gone')"), 4)
    work.cells[2].outputs = [new_output("stream", text="kept")]
    merged = merge("a.ipynb", base, nbformat.writes(work).encode(), new)
    assert merged.is_whole and b"kept" in merged.content
    assert sources(merged.content) == [
        "Task",
        "rate = 0.1",
        "def helper(): pass",
        "mine = 2",
        "def f(x, y=0):\n    return x",
    ]
    assert merge("a.ipynb", base, merged.content, new) == merged
    assert merge("a.ipynb", base, b"{damaged", new) == (b"{damaged", False)


def test_a_merge_that_would_break_the_work_is_not_made():
    base = b'def f(x):\n    # TODO: it\n    raise NotImplementedError("TODO: it")\n'
    work = b"def f(x):\n    return x\n"
    assert merge("a.py", base, work, base.replace(b"(x)", b"(rows)")) == (work, False)
    reworded = base.replace(b"(x)", b"(x=0)").replace(b": it", b": do it")
    assert merge("a.py", base, work, reworded) == (work.replace(b"(x)", b"(x=0)"), True)


EDITS = st.dictionaries(st.integers(0, 11), st.sampled_from(["drop", "change", "add"]))


def edited(edits, *others):
    """Twelve lines, after these edits. Each is (who, {line: what})."""
    lines = []
    for number in range(12):
        done = {one[number]: who for who, one in (edits, *others) if number in one}
        lines += [f"{done['change']} {number}"] if "change" in done else [] if "drop" in done else [f"line {number}"]
        lines += [f"{done['add']} after {number}"] if "add" in done else []
    return "".join(f"{line}\n" for line in ["first", *lines]).encode()


@given(EDITS, EDITS)
def test_merging_never_drops_a_students_line(theirs, ours):
    base, work, new = edited(("", {})), edited(("student", theirs)), edited(("course", ours))
    merged = merge("a.txt", base, work, new)
    lines = merged.content.splitlines()
    assert [line for line in lines if b"student" in line] == [line for line in work.splitlines() if b"student" in line]
    assert not merged.is_whole or {line for line in new.splitlines() if b"course" in line} <= set(lines)
    if all(abs(one - other) > 1 for one in theirs for other in ours):
        assert merged == (edited(("student", theirs), ("course", ours)), True)


@given(EDITS, EDITS)
def test_only_work_built_on_a_version_opens_its_seal(earlier, current):
    old, new = edited(("secret", earlier)), edited(("course", current))
    sealed = seal("a.txt", old, new)
    assert b"secret" not in sealed and unseal("a.txt", sealed, old + b"more\r\n") == old
    assert b"secret" not in old or unseal("a.txt", sealed, new) is None


def test_an_edit_costs_nothing_until_starter_code_is_on_record(course):
    course.configure(RULES)
    upload = course.upload({"shapes.py": "def area(width, height=1):\n    return width * height\n"})
    unsure = course.grade(upload)
    assert unsure.score == 9 and [note.doubt for note in unsure.notes] == ["look"]
    course.run("stencil", "toy")
    assert course.grade(upload).score == 8
