"""The TA guide's example, taken from the page and run with an installed mlgrade, outside this checkout."""

import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT, write_files
from installing import make_venv

GUIDE = (ROOT / "docs/tas.md").read_text("utf-8")
FILES = dict(re.findall(r"```(?:python|toml)\n# (\S+/logistic/\S+)\n(.*?)```", GUIDE, re.DOTALL))
COMMANDS = re.findall(r"^mlgrade (\w+ logistic\b.*)$", GUIDE, re.MULTILINE)


def test_example_is_short():
    assert 0 < sum(len(text.splitlines()) for name, text in FILES.items() if name.startswith("autograder/")) < 60


@pytest.mark.slow
def test_example_works_as_written(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    course = tmp_path / "course"
    run = make_venv(course)
    wheel = next(tmp_path.glob("*.whl"))
    assert run("python", "-m", "pip", "install", "--no-deps", "--force-reinstall", wheel).returncode == 0
    assert run("python", "-m", "pip", "install", wheel).returncode == 0
    assert run("mlgrade", "new", "logistic").returncode == 0
    assert run("mlgrade", "verify", "logistic").returncode == 0
    for folder in ("solution", "autograder"):
        shutil.rmtree(course / folder)
    write_files(course, FILES)
    printed = ""
    for command in COMMANDS:
        ran = run("mlgrade", *command.split())
        assert ran.returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
        printed += ran.stdout
    assert "Score: 0/10" in printed and "Gradescope would record 10 points" in printed
