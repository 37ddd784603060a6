"""Tensors, torch code in a test file, and the second example of the TA guide, taken from its page."""

import json
import re
import subprocess
import sys
import zipfile

import pytest
from conftest import ROOT, Course, mlgrade, write_files
from test_values import area_checks, area_tests

from mlgrade.sandbox.launcher import Launcher

WORK = """
import torch
from torch import nn
def area(width, height):
    # BEGIN SOLUTION
    return float(width) * float(height)
    # END SOLUTION
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
    def forward(self, x): return self.second(square(self.first(x)))
def square(x): return x * x
def cube(x): return x * x * x
def kind(value): return type(value).__name__
def halves(dtype): return torch.full((2,), 0.5, dtype=dtype)
def descend(weights):
    with torch.no_grad():
        for weight in weights: weight -= weight.grad
"""
PRELUDE = """
import sys, pytest, torch, numpy as np
import torch.nn.functional as F
from torch import nn
from mlgrade import *
"""
WITH_TORCH = {
    "dtypes": "assert m.halves(torch.bfloat16).dtype == torch.bfloat16 and m.kind(torch.ones(1)) == 'Tensor'",
    "gradients through two calls": """
        x = torch.tensor([3.0], requires_grad=True)
        m.cube(F.relu(m.square(2 * x))).sum().backward()
        assert x.grad.item() == 6 * 64 * 3**5
    """,
    "a module's gradients": """
        net = m.Net()
        with torch.no_grad(): net.second.bias.fill_(7)
        net(torch.ones(3, 2)).sum().backward()
        assert net.second.bias.tolist() == [7, 7] and net.second.bias.grad.tolist() == [3, 3]
        assert [tuple(weight.shape) for weight in net.parameters()] == [(2, 2), (2,)] * 2
    """,
    "a module of the test's": """
        layer = nn.Linear(1, 1)
        before = layer.bias.item()
        layer(torch.ones(1)).backward()
        m.descend([layer.bias])
        assert layer.bias.item() == pytest.approx(before - 1) and m.kind(layer) == "Linear"
    """,
    "known weights": """
        net = load_weights(m.Net(), [torch.eye(2), torch.zeros(2), 2 * torch.eye(2), torch.ones(2)])
        assert_close(net(torch.tensor([1.0, 3.0])), [3, 19])
        with pytest.raises(Failure, match="too many"): load_weights(m.Net(), [torch.eye(2)])
    """,
}
WITHOUT_TORCH = """
    m = student.shapes
    one, other = m.Net(), m.Net()
    other.load_state_dict(one.state_dict())
    assert_close(other.state_dict(), one.state_dict())
    halves = m.halves(None)
    assert isinstance(halves, np.ndarray) and round(halves.sum(), 1) == 1 and m.kind(halves[:1]) == "Tensor"
    def there(x): return F.relu(nn.Identity()(torch.tensor(x)))
    assert student.run(there, [-1, 2]).tolist() == [0, 2]
    assert "to" + "rch" not in sys.modules
"""


@pytest.fixture(scope="module")
def with_torch():
    with Launcher(["torch"]) as launcher:
        yield launcher


@pytest.fixture
def course(tmp_path, with_torch):
    course = Course(tmp_path, with_torch)
    course.configure('[environment]\npreload = ["torch"]', replace=("test_seconds = 1", "test_seconds = 30"))
    return course


def graded_apart(course):
    """In a process of its own, so that torch is imported by nothing else, and stays out of this one."""
    ran = course.run("grade", "toy", course.solution, "--only", "area")
    return ran.stdout + ran.stderr


def test_a_test_that_uses_torch_gets_tensors(course):
    bodies = [f"m = student.shapes\n{body.replace(chr(10) + 8 * ' ', chr(10))}" for body in WITH_TORCH.values()]
    area_tests(course, *bodies, work=WORK, prelude=PRELUDE)
    assert "area: 2/2" in graded_apart(course)


def test_another_gets_arrays_and_the_judge_never_imports_torch(course):
    area_tests(course, WITHOUT_TORCH, work=WORK, prelude=PRELUDE)
    assert "area: 2/2" in graded_apart(course)


SAME = """
import random, pytest, torch, numpy as np
from mlgrade import *

@weight(1)
@same_as_reference
@pytest.mark.parametrize("rows", [3])
def test_net(rows):
    from shapes import Net
    net = load_weights(Net(), example=torch.ones(2))
    return {"the output": net(torch.randn(rows, 2) + np.random.rand() + random.random())}

@weight(1)
@same_as_reference(rtol=0.01)
def test_powers():
    import shapes
    x = torch.rand(5)
    assert x.ndim == 1
    return {"the square": shapes.square(x), "the cube": shapes.cube(x)}
"""


def same_checks(course, old, new):
    write_files(course.solution, {"shapes.py": WORK})
    write_files(course.suite, {"public/test_area.py": SAME})
    assert old in WORK
    return area_checks(course, WORK.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("self.first, self.second =", "self.second, self.first ="),
        ("class Net", "import random, numpy\nrandom.seed(1); numpy.random.seed(1); torch.manual_seed(1)\nclass Net"),
        ("super().__init__()", "super().__init__(); torch.rand(9); __import__('numpy').random.rand()"),
        ("return x * x * x", "return x.mul_(1) ** 3 * 1.001"),
    ],
)
def test_same_as_reference_accepts_other_styles(course, old, new):
    assert [check.score for check in same_checks(course, old, new)] == [1, 1]


def test_and_points_at_the_function_that_is_wrong(course):
    net, powers = same_checks(course, "square(x): return x * x", "square(x): return -x * x")
    assert (net.call, powers.call, powers.hint) == ("shapes.Net.forward", "shapes.square", "The sign is flipped.")
    assert powers.problem.startswith("The square is wrong") and powers.location.code.startswith("def square")


PAGE = (ROOT / "docs/torch.md").read_text("utf-8")
FILES = dict(re.findall(r"```(?:python|toml)\n# (\S+/tiny/\S+)\n(.*?)```", PAGE, re.DOTALL))


def test_the_guides_suite_is_short():
    suite = [text for name, text in FILES.items() if name.startswith("autograder/")]
    assert 0 < sum(len(text.splitlines()) for text in suite) < 120 and not any("probes" in name for name in FILES)


@pytest.mark.slow
def test_the_guides_example_works_as_written(tmp_path):
    course = write_files(tmp_path / "course", FILES)
    folder, script = re.search(r"^\(cd (\S+) && python (.*)\)$", PAGE, re.MULTILINE).groups()
    subprocess.run([sys.executable, *script.split()], cwd=course / folder, check=True)
    printed = ""
    for command in re.findall(r"^mlgrade (\w+ tiny\b.*)$", PAGE, re.MULTILINE):
        ran = mlgrade(*command.split(), cwd=course)
        assert ran.returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
        printed += ran.stdout
    assert "right/in_place" in printed and "right/other_names" in printed and "would record 20 points" in printed
    assert float(re.search(r"Caught: .*?\(([\d.]+)%\)", printed)[1]) >= 95
    with zipfile.ZipFile(course / "dist/tiny-student.zip") as archive:
        assert not any(name.endswith(".pt") or b"load_state_dict" in archive.read(name) for name in archive.namelist())

    checkpoint = course / folder / "checkpoint.pt"
    upload = write_files(tmp_path / "upload", {name.removeprefix(folder + "/"): FILES[name] for name in FILES})
    write_files(upload, {"checkpoint.pt": checkpoint.read_bytes()[:500]})
    mlgrade("grade", "tiny", upload, "--json", tmp_path / "results.json", cwd=course)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["score"] == 16 and "checkpoint.pt could not be used" in json.dumps(results)
