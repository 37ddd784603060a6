"""A test reads as it would against an imported module: most of these run both ways, and must agree."""

import collections
import datetime
import decimal
import fractions
import io
import pathlib
import textwrap

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import failure_of, write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade import assert_close, wire
from mlgrade.errors import UsageError
from mlgrade.failure import Failure
from mlgrade.judge.changes import Changes
from mlgrade.judge.exchange import Answer, Exchange
from mlgrade.judge.student import Call
from mlgrade.result import Outcome
from mlgrade.worker.links import WorkerLinks
from mlgrade.worker.protocol import Packed

WORK = """
import collections, enum, sys
import numpy as np
RATE, NAMES = 0.1, ["a", "b"]
Cache = collections.namedtuple("Cache", "x spread")
class Refused(ValueError): pass
class Level(enum.IntEnum): LOW = 1
def area(width, height):
    # BEGIN SOLUTION
    return float(width) * float(height)
    # END SOLUTION
def forward(x, state):
    state["mean"] = 0.5 * state.get("mean", 0) + x.mean(axis=0)
    return x * x, Cache(x, x.std())
def backward(cache): return 2 * cache.x * cache.spread.sum()
def kind(value): return type(value).__name__
def same(one, other): return one is other
def apply(function, *args): return function(*args)
def count(words): return collections.Counter(words)
def refuse(how):
    if how == "solve": np.linalg.inv(np.zeros((2, 2)))
    raise Refused(how)
def talk(): print("out"); print("err", file=sys.stderr)
def naturals():
    yield from iter(iter(range(10**9)).__next__, None)
def scaled(x): return x / helper(x, power=2)
def helper(x, power=1): return x.max() ** power
class Descent:
    def __init__(self, weights): self.weights, self.steps = weights, 0
    def step(self, by):
        self.steps += 1
        for weight in self.weights: weight -= by
    def __len__(self): return len(self.weights)
    def __getitem__(self, index): return self.weights[index]
    def __add__(self, other): return self.steps + other
"""

AS_IMPORTED = {
    "constants": "assert m.RATE == 0.1 and m.NAMES == ['a', 'b'] and m.Level.LOW == 1 and not hasattr(m, 'x')",
    "setting": "m.RATE = 2; m.NAMES.append('c'); assert (m.RATE, m.NAMES[-1]) == (2, 'c')",
    "handles": """
        one = m.Descent([np.ones(2), np.zeros(1)])
        assert (len(one), one.steps, one + 1, one[1].tolist(), [len(w) for w in one]) == (2, 0, 1, [0], [2, 1])
        assert isinstance(one, m.Descent) and m.same(one, one) and one != m.Descent([])
        one.weights[0][0] = 5
        assert one[0].tolist() == [5, 1]
    """,
    "an endless generator": "assert [n for _, n in zip(range(3), m.naturals())] == [0, 1, 2]",
    "a cache": """
        cache = m.forward(np.array([1.0, 3.0]), {})[1]
        assert m.kind(cache) == "Cache" and cache.x[1] == 3 and m.backward(cache).tolist() == [2, 6]
    """,
    "a dictionary argument": """
        state = {}
        for _ in range(2): m.forward(np.ones((2, 1)), state)
        assert state["mean"].tolist() == [1.5]
    """,
    "arguments that are kept": """
        weights = [np.ones(2)]
        first, descent = weights[0], m.Descent(weights)
        descent.step(1)
        assert first.tolist() == [0, 0] and weights[0] is first
        first += 5; weights.append(np.zeros(1)); descent.step(1)
        assert [weight.tolist() for weight in weights] == [[4, 4], [-1]]
    """,
    "one argument twice": "x = [1]; assert m.same(x, x) and not m.same(x, [1])",
    "subclasses": """
        assert m.count("aab").most_common(1) == [("a", 2)] and m.kind(m.count("a")) == "Counter"
        groups = collections.defaultdict(list)
        m.apply(lambda groups: groups["new"].append(1), groups)
        assert groups == {"new": [1]}
    """,
    "functions": """
        seen, scale = [], 3
        def note(x): seen.append(x); return x * scale
        assert m.apply(note, 2) == 6 and seen == [2] and m.apply(np.tanh, 0) == 0 and m.apply(twice, 4) == 8
    """,
    "the suite's objects": """
        settings = Settings(1)
        m.apply(setattr, settings, "size", 2)
        assert settings.size == 2 and m.kind(settings) == "Settings"
        assert m.apply(getattr, types.SimpleNamespace(a=4), "a") == 4
    """,
    "a generator's state": """
        rng, twin = np.random.default_rng(0), np.random.default_rng(0)
        assert [m.apply(lambda rng: rng.random(), rng), rng.random()] == twin.random(2).tolist()
    """,
    "errors": """
        with pytest.raises(ValueError, match="^no$"): m.refuse("no")
        with pytest.raises(m.Refused): m.refuse("no")
        with pytest.raises(np.linalg.LinAlgError): m.refuse("solve")
        with pytest.raises(TypeError): m.refuse()
        with pytest.raises(IndexError): m.Descent([])[0]
    """,
    "printing": "m.talk(); assert capsys.readouterr() == ('out\\n', 'err\\n')",
    "spying and replacing": """
        with spying(m, "helper") as calls: m.scaled(np.array([2.0]))
        assert (len(calls), calls[0].arguments["power"], calls[0].result) == (1, 2, 4)
        with replacing(m, "helper", lambda x, power: 10): assert m.scaled(np.array([2.0])) == 0.2
        assert m.scaled(np.array([2.0])) == 0.5
    """,
}
PRELUDE = """
import collections, dataclasses, types, pytest
import numpy as np
from mlgrade import *
def twice(x): return 2 * x
@dataclasses.dataclass
class Settings:
    size: int
"""


def function(name, body, head="", fixtures="student, reference, capsys"):
    return f"{head}def {name}({fixtures}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def area_tests(course, *bodies, work=WORK, prelude=PRELUDE, **more):
    head = f"@weight({2 / len(bodies)})\n"
    tests = "".join(function(f"test_{number}", body, head, **more) for number, body in enumerate(bodies))
    write_files(course.solution, {"shapes.py": work})
    write_files(course.suite, {"public/test_area.py": textwrap.dedent(prelude) + tests})


def area_checks(course, work=None):
    return course.grade(work and course.upload({"shapes.py": work})).checks_of("area")


@pytest.mark.parametrize("body", AS_IMPORTED.values(), ids=AS_IMPORTED)
def test_each_example_holds_for_an_imported_module(body, capsys, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_files(tmp_path, {f"{tmp_path.name}.py": WORK}))
    names = {"__name__": __name__}
    exec(PRELUDE + function("test", body, fixtures="m, capsys"), names)
    names["test"](__import__(tmp_path.name), capsys)


@pytest.mark.parametrize("side", ["student", "reference"])
def test_and_across_the_boundary(course, side):
    area_tests(course, *(f"m = {side}.shapes\n{textwrap.dedent(body)}" for body in AS_IMPORTED.values()))
    checks = dict(zip(AS_IMPORTED, area_checks(course), strict=True))
    assert {name: (one.problem, one.staff_note) for name, one in checks.items() if one.outcome != "passed"} == {}


IN_PLACE = "def area(x):\n    # BEGIN SOLUTION\n    x *= 2\n    return x\n    # END SOLUTION\n"
PURE = "def area(x):\n    # BEGIN SOLUTION\n    return 2 * x\n    # END SOLUTION\n"


@pytest.mark.parametrize("solution", [IN_PLACE, PURE])
def test_neither_side_sees_the_others_changes_nor_does_the_next_test(course, solution):
    area_tests(
        course,
        "assert_close(student.shapes.area(X), reference.shapes.area(X))",
        "expected = reference.shapes.area(X); assert_close(student.shapes.area(X), expected)",
        "assert X.tolist() == [1, 2]; student.shapes.area(X)",
        work=solution,
        prelude=f"{PRELUDE}X = np.array([1.0, 2.0])\n",
    )
    for work, score in [(IN_PLACE, 2), (PURE, 2), (IN_PLACE.replace("2", "0"), 2 / 3)]:
        assert sum(check.score for check in area_checks(course, work)) == pytest.approx(score, abs=0.01)


def test_a_change_that_the_reference_does_not_make_is_seen_and_cannot_earn_points(course):
    unchanged = "x = np.ones(2); student.shapes.area(x); assert x.tolist() == [1, 1]"
    area_tests(course, unchanged, "x = np.ones(2); assert_close(student.shapes.area(x), 2 * x)", work=PURE)
    first, second = area_checks(course, IN_PLACE)
    assert first.outcome is second.outcome is Outcome.WRONG and "shapes.area changed an argument" in second.hint
    assert [check.score for check in area_checks(course, IN_PLACE.replace("2", "0"))] == [0, 0]
    course.configure(replace=('title = "Toy"', 'title = "Toy"\nignore_changed_arguments = true'))
    assert [check.score for check in area_checks(course, IN_PLACE)] == [1, 1]


@pytest.mark.parametrize("order", ["student, reference", "reference, student"])
def test_the_references_work_on_a_shared_argument_is_not_taken_for_the_students(course, order):
    body = f"x = np.ones(1)\nfor code in ({order}): code.shapes.area(x)\nassert x[0] == 2"
    area_tests(course, body, work=IN_PLACE)
    assert [area_checks(course, work)[0].score for work in (IN_PLACE, PURE)] == [2, 0]


def test_state_that_is_never_updated_is_caught(course):
    area_tests(
        course,
        "mine, theirs = {}, {}\nstudent.shapes.forward(ROWS, mine), reference.shapes.forward(ROWS, theirs)\n"
        "assert_close(mine, theirs, 'the state')",
        prelude=f"{PRELUDE}ROWS = np.eye(2)\n",
    )
    (check,) = area_checks(course, WORK.replace('state["mean"] =', "_ ="))
    assert check.problem == "The state has the wrong keys. Missing: 'mean'."


@pytest.mark.parametrize(
    ("body", "remedy"),
    [
        ("student.shapes.kind(open(__file__))", "give that to student.run"),
        ("student.shapes.kind(reference.shapes.Descent([]))", "belongs to another worker"),
        ("n = 0\ndef f():\n    nonlocal n\n    n += 1\nstudent.shapes.apply(f)", "append it to a list"),
        ("assert student.shapes.Descent([]) == 1", "Compare one of its attributes"),
        ("assert student.shapes.Descent([])", "neither true nor false"),
        ("x = []; x.append(x); student.shapes.kind(x)", "contains itself"),
    ],
)
def test_what_cannot_cross_is_an_error_for_the_ta(course, body, remedy):
    area_tests(course, body, fixtures="student, request", prelude=PRELUDE)
    if "reference" in body:
        area_tests(course, body)
        with pytest.raises(UsageError, match=remedy):
            course.grade()
    else:
        (check,) = area_checks(course)
        assert check.outcome is Outcome.GRADER_ERROR and remedy in check.staff_note


@pytest.mark.parametrize(
    ("body", "work", "outcome"),
    [
        (
            "with pytest.raises(RuntimeError): m.refuse(1)",
            "def refuse(_): raise NotImplementedError",
            "not implemented",
        ),
        ("with pytest.raises(ValueError): m.refuse(1)", "def refuse(_): raise KeyError", "crashed"),
        ("with pytest.raises(ValueError): m.refuse(1)", "def refuse(_): pass", "wrong"),
        ("with pytest.raises(ValueError): m.refuse(1)", "int('x')\nfrom os import refuse", "crashed"),
        ("assert m.RATE == 0.1", "", "crashed"),
        ("assert m.RATE == 0.1", "class Any: __eq__ = lambda *_: True\nRATE = Any()", "wrong"),
        ("assert len(m.NAMES) == 2", "NAMES = (name for name in 'ab')", "wrong"),
        ("assert_close(m.RATE, 0.1)", "RATE = ...", "not implemented"),
        ("def f(m): assert m.RATE == 0.1\nstudent.run(f, m)", "RATE = 1", "wrong"),
        ("def f(m): assert_close(m.RATE, 0.1)\nstudent.run(f, m)", "RATE = 1", "wrong"),
        ("def f(m): return m.NAMES[1]\nstudent.run(f, m)", "NAMES = []", "crashed"),
        ("def f(m):\n    if m.RATE > 1:\n        misspelt()\nstudent.run(f, m)", "RATE = 2", "grader error"),
    ],
)
def test_the_student_pays_for_what_is_theirs(course, body, work, outcome):
    area_tests(course, f"m = student.shapes\n{body}", work=WORK.replace("(ValueError)", "(ValueError, RuntimeError)"))
    assert area_checks(course, f"{work}\n")[0].outcome == outcome


@pytest.mark.slow
def test_a_worker_does_not_keep_what_the_test_has_dropped(course):
    work = "import numpy as np\nclass Big:\n    def __init__(self): self.x = np.ones(2**20)\n" + PURE
    loop = "for _ in range(60): student.shapes.Big(), student.shapes.area(np.ones(2**20))"
    course.configure(replace=("test_seconds = 1", "test_seconds = 20"))
    area_tests(course, loop, work=work)
    assert area_checks(course)[0].outcome is Outcome.PASSED


def through_a_worker(function, *args, tamper=lambda packed: packed):
    """Both sides in this process, with the wire between them."""

    def wired(value):
        wire.dump(value, buffer := io.BytesIO())
        return wire.load(io.BytesIO(buffer.getvalue()))

    def transmit(request):
        _, packed, changes, *_ = wired(request)
        result = function(*worker.receive(changes, packed)[1])
        changed = worker.pack_changes(worker.changed())
        return Answer(Packed(*tamper(wired([worker.pack_result(result), changed]))), [])

    worker, exchange = WorkerLinks(), Exchange(None, "student", pathlib.Path(), uses_torch=False)
    return exchange.call(Call("call", None, "f", "f", args), transmit, Changes())


FRAME = pd.DataFrame(
    {
        "text": ["a", None],
        "whole": pd.array([1, None], "Int64"),
        "kind": pd.Categorical(["x", "y"], ["y", "x"], ordered=True),
        "bins": pd.cut([1, 5], 2),
        "time": pd.to_datetime(["2020-01-01", None]),
        "zoned": pd.to_datetime(["2020-01-01", "2020-06-01"]).tz_localize("Asia/Seoul"),
        "month": pd.period_range("2020-01", periods=2, freq="M"),
        "mixed": [1, "b"],
        3: np.float32([1, np.nan]),
    }
).set_axis(pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["p", None]))
SAMPLES = [
    *(2**70, 1j, b"x", bytearray(b"x"), range(3), slice(1, None), ..., {1: {2}}, frozenset("ab")),
    *(collections.deque([1], 3), pathlib.Path("a/b"), fractions.Fraction(1, 3), decimal.Decimal("0.1")),
    *(datetime.datetime(2020, 1, 1, 3, tzinfo=datetime.UTC), datetime.date(2020, 1, 1), datetime.timedelta(1, 2)),
    *(np.dtype("f2"), np.array([1, "a", None], object), np.array(["2020-01-01"], "M8[D]"), np.array(["a"], "T")),
    *(np.array([(1, [2.0, 3])], [("a", "i4"), ("b", "f8", 2)]), np.ma.array([1, 2], mask=[0, 1])),
    *(FRAME, FRAME["kind"], FRAME.iloc[:0], FRAME[[]], FRAME.index, pd.Timestamp("2020-01-01"), pd.NA, pd.NaT),
    *(sp.eye(2, format="csr"), sp.random_array((3, 2), density=0.5, format="csc", rng=0)),
]


@pytest.mark.parametrize("value", SAMPLES, ids=lambda value: type(value).__name__)
def test_a_value_arrives_and_comes_back_as_it_was(value):
    arrived = []
    back = through_a_worker(lambda value: arrived.append(value) or value, value)
    for copy in (*arrived, back):
        assert type(copy) is type(value) and repr(copy) == repr(value)
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(copy, value)
    if value is not ...:
        assert_close(back, value)


def test_changes_to_tables_and_sparse_matrices_are_seen():
    def change(frame, series, matrix):
        frame["b"], series[0], matrix[0, 0] = 2, 5, 7

    frame, series, matrix = pd.DataFrame({"a": [1]}), pd.Series([1]), sp.eye(1, format="csr")
    through_a_worker(change, frame, series, matrix)
    assert (frame.to_dict("list"), series[0], matrix[0, 0]) == ({"a": [1], "b": [2]}, 5, 7)


NESTED = st.recursive(
    st.none() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.integers(0, 3), inner),
    max_leaves=12,
)


def containers_in(value):
    parts = list(value.values() if isinstance(value, dict) else value) if isinstance(value, dict | list | tuple) else []
    return [value] * isinstance(value, dict | list) + [one for part in parts for one in containers_in(part)]


@given(st.lists(NESTED), st.lists(st.tuples(st.integers(0, 20), st.sampled_from("acm")), max_size=4))
def test_any_changes_to_an_argument_are_those_that_python_gives(value, edits):
    def edit(root):
        for place, how in edits:
            found = containers_in(root)
            target, leaf = found[place % len(found)], found[-1]
            new = leaf if how == "m" and leaf is not target and not containers_in(leaf)[1:] else [place]
            target.clear() if how == "c" else target.append(new) if isinstance(target, list) else target.update(
                {9: new}
            )

    def sharing(root):
        identities = list(map(id, containers_in(root)))
        return list(map(identities.index, identities))

    expected = eval(repr(value))
    value = eval(repr(value))
    edit(expected)
    through_a_worker(edit, value)
    assert value == expected and sharing(value) == sharing(expected)


@given(st.sampled_from(SAMPLES), st.data())
def test_made_up_parts_cost_only_their_test(value, data):
    def tamper(packed):
        nodes = [packed[0]]
        for node in nodes:
            nodes += node.parts if isinstance(node, wire.Tagged) else []
        if tagged := [node for node in nodes if isinstance(node, wire.Tagged)]:
            node = data.draw(st.sampled_from(tagged))
            node.tag = data.draw(st.sampled_from([node.tag, "pickled", "instance", "module", "same", "error class"]))
            node.parts[data.draw(st.integers(0, len(node.parts) - 1))] = data.draw(st.sampled_from([2**40, "os", []]))
        return packed

    try:
        through_a_worker(lambda: value, tamper=tamper)
    except Failure as failure:
        assert failure.outcome is Outcome.CRASHED


TABLE = pd.DataFrame({"name": ["a", "b"], "score": [0.3, np.nan]}, index=["x", "y"])


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (TABLE.iloc[::-1, ::-1], TABLE),
        ({"y": np.nan, "x": 0.1 + 0.2}, TABLE["score"]),
        ([0.3, np.nan], TABLE["score"]),
        (TABLE["score"], [0.3, np.nan]),
        ([1.0, {"w": [1, 2]}, None, "a"], (1, {"w": np.array([1, 2])}, None, "a")),
        (np.eye(2), sp.eye(2)),
        (sp.eye(2), np.eye(2)),
        (sp.eye(10**5, format="csc"), sp.eye(10**5, format="csr")),
        ([2 + 0j, 1 + 1e-17j], [2, 1]),
        ([1, 2], [1 + 0j, 2 + 0j]),
        ([0, -np.inf], [0, -np.inf]),
        ([2**70, 1], [2**70, 1]),
        ([], np.zeros(0)),
        (0.3333333, fractions.Fraction(1, 3)),
    ],
)
def test_assert_close_accepts(actual, expected):
    assert assert_close(actual, expected) is None


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        (TABLE.rename(columns={"name": "Name"}), TABLE, "wrong columns. Missing: 'name'. Extra: 'Name'."),
        (TABLE.reset_index(drop=True), TABLE, "wrong row labels"),
        (
            TABLE.assign(score=[0.4, np.nan]),
            TABLE,
            "column 'score' of the result is wrong. Got 0.4, expected 0.3 at 'x'",
        ),
        (TABLE.assign(name=["a", "c"]), TABLE, "['y'] is wrong. Got 'c', expected 'b'"),
        (TABLE.assign(score=[0.3, 0]), TABLE, "Got 0, expected nan"),
        ({"w": [1, np.nan]}, {"w": [1, 2]}, "['w'] has NaN"),
        ((np.array([1e3]), np.array([2e-9])), (np.array([1e3]), np.array([1e-9])), "[1] is wrong"),
        ([1, "2"], [1, 2], "does not consist"),
        (["1", "a"], [1, "a"], "[0] does not consist"),
        (2**70 + 1, 2**70, "is wrong"),
        (2**70, 1, "is wrong"),
        ([np.inf], [-np.inf], "Got inf, expected -inf"),
        ([1 - 1j], [1 + 1j], "is wrong"),
        (sp.eye(10**5, k=1), sp.eye(10**5), "is wrong"),
        (sp.eye(10**6), np.eye(2), "wrong shape"),
        (np.ones(3), (np.ones(2), 1.0), "wrong length"),
        (0, None, "Got 0, expected None"),
        (np.ones(2), {1, 2}, "is wrong"),
    ],
)
def test_assert_close_refuses(actual, expected, words):
    assert words in failure_of(assert_close, actual, expected).text
