"""Generated programs and notebooks give the values that a plain import and a real IPython shell give."""

import json
import random
import subprocess
import sys

import nbformat
import pytest
from conftest import Course, write_files

COUNT = 25
START = "import random, functools\nimport numpy as np\nimport helper\nrandom.seed(1); np.random.seed(1)"
HELPER = """
import random
STATE = {"calls": 0}
def bump(values):
    STATE["calls"] += 1
    values.append(STATE["calls"])
def pick(): return random.Random(STATE["calls"]).randrange(9)
START = pick()
"""
NUMBERS, LISTS = ["n", "k", "ord", "iter", "rate", "Out"], ["a", "b", "rows", "input"]
STEPS = [
    "{l} = {l2}",
    "{l} = list({l2})",
    "{l}.append({n})",
    "del {l}[1:2]",
    "{n} = {n2} + len({l})",
    "{n}, {n2} = {n2}, {n}",
    "for {n} in range({digit}):\n    {l}.append({n})",
    "for part in ({l}, {l2}):\n    part += [{digit}]",
    "while len({l}) < {digit}:\n    {l}.insert(0, {n})",
    "def fill(values):\n    values[0] = {n}\nfill({l})",
    "def step():\n    global {n}\n    {n} += {digit}\n    return {n2}\n{n2} = step()",
    "def scale(x, by={n}): return x * by % 7",
    "{n} = scale({n2})",
    "@register\ndef made_{digit}(): return {n}",
    "scale = functools.partial(lambda f, x: f(x) + 1, scale)",
    "class Box:\n    size = {n}\n    items = {l}\n{n2} = Box().size + len(Box.items)",
    "helper.bump({l})",
    "from helper import START as {n}",
    "{n} = helper.pick()",
    "np.random.seed({digit})",
    "random.shuffle({l})",
    "{n} = int(np.random.randint(99)) + random.randrange(9)",
    "grid[{digit} % 3] += {n}\nnp.fill_diagonal(grid[1:], {digit})",
    "try:\n    {n} = 12 // ({n2} % 2)\nexcept ZeroDivisionError:\n    {l}.append(-1)",
    "if __name__ == '__main__':\n    {n} += 1",
    "globals()['{n}'] = eval('{n2} + 1')",
    "with open('saved', 'w') as file:\n    file.write(str({n}))\n{n2} = int(open('saved').read())",
]
MAGICS = [
    "%%time\n{n} += 1\n{l}.append({n})",
    "%%capture said\n%%time\nprint({n})\n{n2} = {digit}",
    "%time {n} = len({l})",
    "{n} = %time {n2} + 1",
    "%env DIGIT={digit}\n{n} = int(__import__('os').environ['DIGIT'])",
    "%%writefile written_{place}.py\nVALUE = {digit}\n\x00%run written_{place}.py\n{n} = VALUE",
    "lines = !echo {digit}\n{n} = int(lines[0])",
    "import asyncio\n{n} = await asyncio.sleep(0, {digit})",
]
VALUES = f"""def values():
    found = {", ".join(NUMBERS + LISTS)}, grid.tolist(), scale(3), {{name: made() for name, made in MADE.items()}}
    return __import__("zlib").crc32(repr([found, helper.STATE, random.random()]).encode())"""
ORACLE = """
import json, os, sys
from IPython.core.interactiveshell import InteractiveShell
sys.path.insert(0, ".")
for folder in sys.argv[1:]:
    if not os.fork():
        os.chdir(folder)
        if os.path.exists("work.py"):
            from work import values
        else:
            shell = InteractiveShell.instance()
            for cell in json.load(open("work.ipynb"))["cells"]:
                shell.run_cell("".join(cell["source"])).raise_error()
            values = shell.user_ns["values"]
        with open(f"{folder}.expected", "w") as file:
            file.write(str(values()))
        os._exit(0)
    os.wait()
"""


def cells_for(seed, steps):
    dice = random.Random(seed)
    cells = [START, " = ".join(NUMBERS) + " = 2", *(f"{name} = [1]" for name in LISTS), "grid = np.zeros((3, 2), int)"]
    cells.append("MADE = {}\ndef register(made):\n    MADE[made.__name__] = made\n    return made\nscale = abs")
    for place in range(30):
        names = dict(zip(["n", "n2", "l", "l2"], dice.sample(NUMBERS, 2) + dice.sample(LISTS, 2), strict=True))
        cells += dice.choice(steps).format(digit=dice.randrange(1, 8), place=place, **names).split("\0")
    return [*cells, VALUES]


def saved(name, cells):
    if name.endswith(".py"):
        return "\n".join(cells).encode()
    return json.dumps(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="the oracle forks")
@pytest.mark.parametrize("name", ["work.py", "work.ipynb"])
def test_generated_work_has_the_same_values(tmp_path, launcher, name):
    course = Course(tmp_path, launcher)
    rule = '[[rules]]\nname = "r"\nquestions = ["area"]\nforbid = ["numpy.linalg"]\npenalty = 1'  # so calls are watched
    course.configure(rule, replace=('["stats.py", "shapes.py"]', f'["{name}"]'))
    write_files(
        course.solution, {name: saved(name, ["def values():\n    # BEGIN SOLUTION\n    return 0\n    # END SOLUTION"])}
    )
    nothing = dict.fromkeys(["public/test_mean.py", "hidden/test_mean.py", "public/test_centre.py"])
    course.add_tests(nothing | {"public/test_area.py": "def test_area(student): print(student.work.values())"})
    steps = STEPS + MAGICS * name.endswith(".ipynb")

    def write(kind):
        files = ({name: saved(name, cells_for(seed, steps)), "helper.py": HELPER} for seed in range(COUNT))
        return [write_files(tmp_path / f"{kind}{seed}", work) for seed, work in enumerate(files)]

    subprocess.run([sys.executable, "-c", ORACLE, *write("real")], env={"IPYTHONDIR": str(tmp_path)}, check=True)
    expected = [(tmp_path / f"real{seed}.expected").read_text() for seed in range(COUNT)]
    assert len(set(expected)) == COUNT
    assert [course.grade(upload).checks[0].output.strip() for upload in write("upload")] == expected
