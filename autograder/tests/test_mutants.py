import ast
import json

import nbformat
import pytest
from conftest import STATS, write_files

from mlgrade.authoring.grade_mutants import Coverage
from mlgrade.authoring.mutants import find_mutants, mutate, read_survivors
from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError
from mlgrade.result import Check


def mutants_of(*body, before="pass"):
    lines = [before, "# BEGIN SOLUTION", *body, "# END SOLUTION"]
    text = "def f(x):\n" + "".join(f"    {line}\n" for line in lines)
    return list(mutate("f.py", text, text))


@pytest.mark.parametrize(
    ("line", "kind", "new"),
    [
        ("return x.sum(axis=0)", "wrong axis", "return x.sum(axis=1)"),
        ("return x.argmax(dim=1)", "dropped axis", "return x.argmax()"),
        ("return x @ w.T", "lost transpose", "return x @ w"),
        ("return x.transpose(1, 0)", "lost transpose", "return x"),
        ("return np.transpose(x)", "lost transpose", "return x"),
        ("return F.relu(x + b) * 2", "dropped relu", "return (x + b) * 2"),
        ("x -= rate * slope", "wrong sign", "x += rate * slope"),
        ("return -x", "wrong sign", "return x"),
        ("return np.max(x)", "min for max", "return np.min(x)"),
        ("return x[:k]", "off by one", "return x[:k - 1]"),
        ("return x[:k] if k > 0 else x", "wrong comparison", "return x[:k] if k >= 0 else x"),
        ("optimizer.zero_grad()", "dropped statement", "pass"),
        ("x = x - x.mean()", "dropped statement", "pass"),
        ("total += x", "overwritten total", "total = x"),
        ("return x / norm(x)", "dropped normalisation", "return x"),
        ("return f(X_train, X_test)", "wrong split", "return f(X_train, X_train)"),
        ("return (x - mean) * 2", "swapped operands", "return (mean - x) * 2"),
        ("return KeyPoint(x, y, size)", "swapped arguments", "return KeyPoint(y, x, size)"),
        ("height, width = x.shape", "swapped pair", "(width, height) = x.shape"),
        ("return g('é한', x.T)  # naïve", "lost transpose", "return g('é한', x)  # naïve"),
    ],
)
def test_typical_faults_are_made(line, kind, new):
    assert (kind, line, new) in [(mutant.kind, mutant.old, mutant.new) for mutant in mutants_of(line)]


def test_given_code_printing_and_looks_are_left_alone():
    body = ["print(x.T + 1)", "y: tuple[1] = plot(figsize=(2, 3), title=f'{x + 1}')", "assert x > 0"]
    assert mutants_of(*body, before="x = x.T + 1") == []


def test_swaps_that_nobody_makes_are_left_out():
    assert not [one for one in mutants_of("_, y = np.maximum(x, y) - 1") if one.kind.startswith("swapped")]


def test_mutants_differ_from_each_other_and_all_compile():
    mutants = mutants_of("x = (x.sum(", "    axis=0,", ") * x.T) / (x * x)", "return x")
    assert len({ast.dump(ast.parse(mutant.text)) for mutant in mutants}) == len(mutants) > 8
    assert all("# END SOLUTION" in mutant.text and mutant.scope == "f" for mutant in mutants)


def test_a_windows_file_has_the_same_mutants(course):
    plain = find_mutants(Assignment.find("toy", course.folder))
    write_files(course.solution, {"stats.py": STATS.replace("\n", "\r\n").encode("utf-8-sig")})
    assert find_mutants(Assignment.find("toy", course.folder)) == plain != []


def test_only_questions_that_reach_a_fault_are_graded():
    def check(name, question, seconds):
        return Check(name=name, title="", question=question, public=True, visibility="visible", seconds=seconds)

    checks = [check("trains", "a", 30), check("quick", "a", 0.1), check("beside", "a", 0.1), check("other", "b", 0.1)]
    lines = {"trains": {"return -x"}, "quick": {"return -x"}, "beside": {"y = 1"}, "other": {"y = 1"}}
    assert Coverage(checks, lines).questions(mutants_of("return -x")[0]) == ("a",)
    assert Coverage(checks, lines).questions(mutants_of("return -z")[0]) == ()


def test_the_report_gives_each_faults_share_and_what_it_costs_other_questions(course):
    tests = """
        @weight(1)
        @needs("test_centre")
        def test_area(student):
            assert student.shapes.area(3, 4) == 12

        @weight(1)
        @needs("test_centre")
        def test_target(student, grade):
            grade.at_least(student.shapes.area(3, 4), 12)
    """
    course.add_tests({"public/test_area.py": tests})
    done = course.run("verify", "toy", "centre", "--mutants", "--jobs", "1")
    assert "that still run, the median loses 100% of its question, and " in done.stdout, done.stdout
    assert (
        "  100% of centre, 1 behaviour and 1 target points elsewhere: stats.py, line 12: return rows +" in done.stdout
    )


def note(new, verdict, old="return rows - np.min(rows, axis=0, keepdims=True)"):
    fields = {"where": "centre", "old": old, "new": new, "verdict": verdict, "why": "Because."}
    return "[[survivors]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())


def test_a_survivor_is_listed_until_its_reason_is_recorded(course):
    first = course.run("verify", "toy", "centre", "--mutants", "--jobs", "1")
    assert first.returncode == 1, first.stderr
    assert (
        "stats.py, line 12, in centre: wrong flag\n"
        "  - return rows - np.min(rows, axis=0, keepdims=True)\n"
        "  + return rows - np.min(rows, axis=0, keepdims=False)\n"
        "  SURPRISE: it keeps full marks\n"
    ) in first.stdout
    assert "Caught: 6 of 7 (85.7%) that change behaviour" in first.stdout

    offered = first.stdout[first.stdout.index("[[survivors]]") : first.stdout.rindex('why = ""')]
    write_files(course.suite, {"wrong/survivors.toml": offered.replace('""', '"same"') + 'why = "It broadcasts."'})
    second = course.run("verify", "toy", "centre", "--mutants", "--jobs", "1")
    assert second.returncode == 0, second.stdout
    assert "It behaves the same: It broadcasts." in second.stdout
    assert "Caught: 6 of 6 (100.0%) that change behaviour" in second.stdout
    assert "wrong/survivors.toml" not in Assignment.find("toy", course.folder).suite_files()


def test_false_and_stale_notes_are_surprises_and_a_known_miss_counts_against(course):
    notes = [
        note("return rows - np.min(rows, axis=1, keepdims=True)", "same"),
        note("return rows - np.min(rows, axis=0, keepdims=False)", "missed"),
        note("return 7", "same", old="return 6"),
    ]
    write_files(course.suite, {"wrong/survivors.toml": "".join(notes)})
    done = course.run("verify", "toy", "centre", "--mutants", "--jobs", "1")
    assert done.returncode == 1
    assert "says that it behaves the same, but it loses public/test_centre.py::test_centre" in done.stdout
    assert "no longer made: `return 7` in centre" in done.stdout
    assert "6 of 7 (85.7%) that are wrong answers" in done.stdout


def test_a_note_needs_its_reason(course):
    write_files(course.suite, {"wrong/survivors.toml": note("x", "same").replace("Because.", "")})
    with pytest.raises(UsageError, match=r"survivors\.toml, key survivors\[0\]\.why"):
        read_survivors(Assignment.find("toy", course.folder))


def test_a_required_call_in_a_slow_test_does_not_make_mutants_look_caught(course):
    source = (
        "import math\n\n\ndef area(width, height):\n    # BEGIN SOLUTION\n    return abs(width)\n    # END SOLUTION\n"
    )
    write_files(course.solution, {"shapes.py": source + "\n\ndef side(area):\n    return math.sqrt(area)\n"})
    course.configure('[[rules]]\nname = "root"\nquestions = ["area"]\nrequire = ["math.sqrt"]\npenalty = "zero"')
    tests = """
        @weight(1)
        def test_area(student):
            assert student.shapes.area(3, 4) == 3

        @weight(1)
        def test_side(student):
            assert student.shapes.side(9) == 3
    """
    course.add_tests({"public/test_area.py": tests})
    assert "Caught: 0 of 1" in course.run("verify", "toy", "shapes.py", "--mutants", "--jobs", "1").stdout


def test_notebook_mutants_are_graded_and_unreached_code_is_named(course):
    cells = [
        "%cd .\ndef area(width, height):\n    # BEGIN SOLUTION\n    return width * height\n    # END SOLUTION",
        "def flip(side):\n    # BEGIN SOLUTION\n    return -side\n    # END SOLUTION",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    write_files(course.solution, {"shapes.py": None, "shapes.ipynb": nbformat.writes(notebook).encode()})
    course.configure(replace=("shapes.py", "shapes.ipynb"))
    done = course.run("verify", "toy", "shapes.ipynb", "--mutants", "--jobs", "1")
    assert "shapes.ipynb, cell 2, line 3, in flip: wrong sign" in done.stdout, done.stderr
    assert "no test runs this line" in done.stdout
    assert "Caught: 3 of 4" in done.stdout
