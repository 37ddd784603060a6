"""Markers, and the search for leaked solution text."""

import ast

import pytest
from conftest import STATS, write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.authoring.markers import find_regions, make_stencil
from mlgrade.errors import UsageError

BEGIN, END = "# BEGIN SOLUTION", "# END SOLUTION"
TASKS = st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=20)
BLOCKS = st.lists(st.tuples(st.booleans(), st.sampled_from(["    ", "\t", "  "]), TASKS), min_size=1, max_size=5)


def source_of(blocks):
    lines = []
    for number, (is_function, indent, task) in enumerate(blocks):
        region = [f"{BEGIN}: {task}", f"secret = {number}", END]
        lines += [f"def kept_{number}():", *(indent + line for line in region)] if is_function else region
    return lines


@given(BLOCKS)
def test_stencil_imports_hides_every_region_and_keeps_the_rest(blocks):
    stencil, regions = make_stencil("\n".join(source_of(blocks)), "a.py")
    exec(stencil, names := {})
    assert len(regions) == len(blocks)
    assert "secret" not in {node.id for node in ast.walk(ast.parse(stencil)) if isinstance(node, ast.Name)}
    for number in [number for number, block in enumerate(blocks) if block[0]]:
        with pytest.raises(NotImplementedError, match="TODO: "):
            names[f"kept_{number}"]()


@given(BLOCKS, st.data())
def test_losing_or_doubling_any_marker_stops_the_build(blocks, data):
    lines = source_of(blocks)
    index = data.draw(st.sampled_from([index for index, line in enumerate(lines) if "SOLUTION" in line]))
    lines[index : index + 1] = [lines[index]] * data.draw(st.sampled_from([0, 2]))
    with pytest.raises(UsageError, match=r"a\.py, line \d+"):
        find_regions("\n".join(lines), "a.py")


@given(st.data())
def test_the_same_typo_in_both_markers_stops_the_build(data):
    index, letter = data.draw(st.integers(0, 7)), data.draw(st.sampled_from(["", "X", "o", " "]))
    word = "SOLUTION"[:index] + letter + "SOLUTION"[index + 1 :]
    with pytest.raises(UsageError, match="misspelt"):
        find_regions(f"# BEGIN {word}\nsecret = 1\n# END {word}", "a.py")


@pytest.mark.parametrize("marker", ["# begin solution", "# BEGIN_SOLUTION", f"x = 1  {BEGIN}", "# START SOLUTION"])
def test_near_markers_stop_the_build(marker):
    with pytest.raises(UsageError, match="line 1: this looks like a misspelt marker"):
        find_regions(marker, "a.py")


def test_stencil_scores_zero_with_a_line_for_each_todo(course):
    course.run("stencil", "toy")
    printed = course.run("grade", "toy", "stencil/toy").stdout.splitlines()
    assert [line for line in printed if line.startswith(("TODO", "Score"))] == [
        "TODO stats.py, line 6: average the rows",
        "TODO stats.py, line 11: subtract each column's smallest value",
        "TODO shapes.py, line 3: multiply the sides",
        "Score: 0/9",
    ]


@pytest.mark.parametrize(
    "file", ["solution/toy/stats.py", "autograder/suites/toy/handout.md", "autograder/suites/toy/public/test_notes.py"]
)
def test_hidden_text_in_anything_for_students_stops_the_build(course, file):
    leak = "# return rows - np.min( rows, axis=0, keepdims=True )\n"
    write_files(course.folder, {file: leak + (STATS if file.startswith("solution") else "")})
    built = course.run("package", "toy")
    assert (built.returncode, "would reach students" in built.stderr) == (2, True)
    assert not (course.folder / "dist").exists()
