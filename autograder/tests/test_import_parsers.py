"""The readers and writers behind `mlgrade import`."""

import ast
import tomllib
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.errors import UsageError
from mlgrade.importing.classroom import read_awards
from mlgrade.importing.cutting import cut
from mlgrade.importing.draft import Draft, shares
from mlgrade.importing.draft import Test as OldTest
from mlgrade.importing.otter import points_of_cases
from mlgrade.importing.otter_markers import without_solutions
from mlgrade.importing.requirements import requirement_lines
from mlgrade.importing.scripts import read_scripts
from mlgrade.importing.source import read_files
from mlgrade.importing.writing import files_of, name_functions
from mlgrade.worker.imported.layout import with_our_paths
from mlgrade.worker.imported.messages import Found, Settings


@pytest.mark.parametrize(
    ("line", "copies"),
    [
        ("cp /autograder/submission/a.py /autograder/source/b.py", [("a.py", "b.py")]),
        ("cp submission/a.py submission/b.py source/src  # both", [("a.py", "src/a.py"), ("b.py", "src/b.py")]),
        ("cp -r /autograder/submission/* /autograder/source/hw 2>/dev/null || true", [(".", "hw")]),
        ("S=/autograder/submission; cd source && cp -r ${S}/hw/. \\\r\n  .", [("hw", ".")]),
        ('mv "/autograder/submission/my work" source/', [("my work", "my work")]),
    ],
)
def test_copies_are_read_from_the_script(line, copies):
    scripts = read_scripts({"run_autograder": f"\ufeff#!/bin/bash\r\n{line}\r\n".encode()})
    assert (scripts.copies, scripts.left_behind) == (copies, [])


@pytest.mark.parametrize(
    "line",
    [
        "wget example.org/data",
        "cp $(find . -name a.py) source/",
        "echo 'open",
        "python3 a.py | tee log",
        "cp a.py /opt",
    ],
)
def test_other_lines_are_listed(line):
    assert read_scripts({"run_autograder": f"\n{line}\n".encode()}).left_behind == [f"run_autograder, line 2: {line}"]


_SHELL = ["cp", "cd", "export", "sudo", "pip", "install", "-r", "python3", "-m", "pytest", "a.py", "X=1", "$X", "*"]


@given(st.lists(st.sampled_from([*_SHELL, "/autograder/submission/", ";", "&&", "'", "\n", "\\\n", ">"]) | st.text()))
def test_any_script_can_be_read_and_no_copy_leaves_the_folder(words):
    scripts = read_scripts(dict.fromkeys(["setup.sh", "run_autograder"], " ".join(words).encode(errors="replace")))
    assert not any(path.startswith(("/", "../")) for pair in scripts.copies for path in pair)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_requirements_as_people_save_them(encoding):
    text = "# ours\r\nnumpy>=1  # arrays\r\n\r\ntorch==2 \\\r\n  --hash=sha256:00\r\n"
    assert requirement_lines("r.txt", text.encode(encoding)) == ["numpy>=1", "torch==2"]
    with pytest.raises(UsageError, match="is not UTF-8"):
        requirement_lines("r.txt", text.encode("utf-16"))


def test_a_workflow_gives_points():
    workflow = b"""jobs: {grade: {steps: [
        {uses: classroom-resources/autograding-command-grader@v1,
         with: {test-name: A, command: pytest a.py, max-score: 4}},
        {uses: classroom-resources/autograding-python-grader@v1, name: B, with: {max-score: "9"}},
        {uses: classroom-resources/autograding-io-grader@v1, with: {test-name: C}},
        {uses: classroom-resources/autograding-grading-reporter@v1}]}}"""
    awards = read_awards({".github/workflows/classroom.yml": workflow}, left_behind := [])
    assert [(one.name, one.points, one.is_shared) for one in awards] == [("A", 4, False), ("B", 9, True)]
    assert len(left_behind) == 1 and "`C`" in left_behind[0]


@pytest.mark.parametrize(
    ("total", "own", "points"),
    [
        (None, [None, None], [0.5, 0.5]),
        (None, [2, None], [2, 0]),
        (None, [0, None], [0, 1]),
        (5, [2, None, None], [2, 1.5, 1.5]),
        ({"each": 2}, [None, None], [2, 2]),
        ([1, 3], [None, 9], [1, 3]),
    ],
)
def test_otters_rules_for_points(total, own, points):
    assert points_of_cases(total, own, "q") == points


@given(st.integers(0, 1000), st.integers(1, 200))
def test_shares_add_up(total, count):
    parts = shares([total / count] * count)
    assert round(sum(parts), 4) == total and all(0 <= part == round(part, 4) for part in parts)


_LINES = [
    "x = SECRET # SOLUTION",
    "a[0], b.c = f(d[1], e=SECRET) # SOLUTION",
    "  f(g=SECRET) #SOLUTION",
    "x == SECRET # SOLUTION",
]
_BLOCKS = [
    "SECRET # SOLUTION NO PROMPT",
    "  # BEGIN SOLUTION\nSECRET\n# END SOLUTION",
    "# BEGIN SOLUTION NO PROMPT\nSECRET\n# END SOLUTION",
]


@given(st.lists(st.sampled_from([*_LINES, *_BLOCKS, "given", "# BEGIN SOLUTION", "# END SOLUTION"])))
def test_no_answer_outlives_otters_markers(lines):
    with suppress(UsageError):
        shown = without_solutions("\n".join(lines), "cell")
        assert "SECRET" not in shown and "f(" not in shown
        assert "# BEGIN SOLUTION" in lines or shown.count("given") == lines.count("given")


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=6))
def test_cutting_leaves_the_public_tests_working_and_nothing_that_only_hidden_ones_use(tests):
    """Each test is hidden or not, is in one of three classes, and reaches one of four constants through a helper."""
    lines = [f"VALUE_{n} = [\n    {n}]\n# About {n}.\ndef helper_{n}():\n    return VALUE_{n}" for n in range(4)]
    places = {True: [], False: []}
    for group in sorted({group for _, group, _ in tests}):
        lines.append(f"class Group{group}:\n    def setUp(self):\n        self.kept_{group} = 1")
        for index, (is_hidden, _, n) in ((index, test) for index, test in enumerate(tests) if test[1] == group):
            places[is_hidden].append(("t.py", "\n".join(lines).count("\n") + 2))
            lines.append(f"    @staticmethod\n    def test_{index}():\n        return helper_{n}()")
    files, stuck = cut({"t.py": "\n".join(lines).encode()}, places[True], places[False], {})
    text, names = files["t.py"].decode(), {}
    exec(text, names)
    public = {n for is_hidden, _, n in tests if not is_hidden}
    for index, (is_hidden, group, n) in enumerate(tests):
        if is_hidden:
            assert f"test_{index}" not in text and (n in public or not (f"VALUE_{n}" in text or f"About {n}" in text))
        else:
            assert getattr(names[f"Group{group}"], f"test_{index}")() == [n]
    assert not stuck


def test_a_definition_that_makes_both_kinds_of_test_cannot_be_cut():
    assert cut({"t.py": b"def test_cases(case):\n    pass\n"}, [("t.py", 1)], [("t.py", 1)], {})[1] == {"t.py"}


@given(st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=4))
def test_any_names_and_titles_stay_text(names):
    draft = Draft("hw", names[0][0] or "hw", Settings("pytest", variables={"A": names[0][1]}), editable=["a.py"])
    for name, title in names:
        found = Found(name=name, title=title, file="", weight=1, hide_errors=title)
        draft.add_test(OldTest(found, draft.add_question(title), 1, True))
    name_functions(draft)
    files = {name.removeprefix("autograder/suites/hw/"): text.decode() for name, text in files_of(draft).items()}
    functions = ast.parse(files["public/test_imported.py"]).body[2:]
    assert [ast.literal_eval(one.decorator_list[-1].args[0]) for one in functions] == [name for name, _ in names]
    assert len({one.name for one in functions}) == len(names) and all(map(ast.get_docstring, functions))
    assert [one["name"] for one in tomllib.loads(files["assignment.toml"])["questions"]] == list(draft.questions)
    assert tomllib.loads(files["imported/settings.toml"])["variables"] == {"A": names[0][1]}


def test_only_gradescopes_own_paths_are_moved():
    text = b"'/autograder/source/a' '/autograder/submission' '/autograder/results' 'my/autograder/x' '/autograders'"
    moved = b"'/w/s/a' '/w/s/.submission' '/w/results' 'my/autograder/x' '/autograders'"
    assert with_our_paths(text, Path("/w/s")) == moved


def test_a_zip_loses_its_wrapping_and_clutter_and_cannot_reach_outside(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "old.ZIP", "w") as archive:
        for name in ("hw\\run_autograder", "hw/tests/test_a.py", "hw/.DS_Store", "__MACOSX/hw/._run_autograder"):
            archive.writestr(name, "")
    assert list(read_files(path, [])) == ["run_autograder", "tests/test_a.py"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("hw/../../a.py", "")
    with pytest.raises(UsageError, match="outside its own folder"):
        read_files(path, [])
    path.write_bytes(b"PK")
    with pytest.raises(UsageError, match="damaged"):
        read_files(path, [])
