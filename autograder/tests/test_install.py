"""The installer against an index of small made-up packages, and what the student zip tells its reader to type."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml
from conftest import ROOT, SHAPES, STATS, mlgrade, write_files
from installing import make_venv

from mlgrade.authoring.templates import TEMPLATES, fill_templates
from mlgrade.files import zip_bytes

INSTALL = runpy.run_path(str(TEMPLATES / "install.py"))
PYTHON = "{}.{}".format(*sys.version_info)
OTHER_PYTHON = "3.13" if PYTHON != "3.13" else "3.12"


def wheel(name, version, *needs, tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {n}" for n in needs)]
    files = {
        f"made_up_{name}/__init__.py": b"",
        f"{info}/METADATA": "\n".join(headers).encode(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n".encode(),
        f"{info}/RECORD": b"",
    }
    return {f"{name}-{version}-{tag}.whl": zip_bytes(files)}


@pytest.fixture
def install(tmp_path):
    """Runs `install.py --here` for the package `alpha`, which the autograder has at 2.5."""
    run = make_venv(tmp_path)
    pins = {"requirements.txt": "alpha==2.5  # import made_up_alpha\n", "constraints.txt": "alpha==2.5\nbeta==1.0\n"}
    write_files(tmp_path / "checks", pins | wheel("mlgrade", "9", "beta>=1.0"))
    shutil.copy(TEMPLATES / "install.py", tmp_path / "checks")

    def install(index, has=None):
        if has:
            run("python", "-m", "pip", "install", write_files(tmp_path, has) / next(iter(has)))
        folder = write_files(tmp_path / "index", index | {"README": ""})
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder), "PIP_CONFIG_FILE": os.devnull}
        command = [tmp_path / ".venv/bin/python", "checks/install.py", "--here"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | offline, capture_output=True, text=True)
        return done.stdout + done.stderr

    return install


INDEX = wheel("pytest", "8") | wheel("beta", "1.0") | wheel("beta", "1.1")


@pytest.mark.slow
def test_nearest_build_is_taken_and_named_and_nothing_is_compiled(install, tmp_path):
    alphas = wheel("alpha", "1.0") | wheel("alpha", "2.6") | wheel("alpha", "3.0") | {"alpha-2.5.tar.gz": b"source"}
    assert "alpha 2.6 (autograder: 2.5)" in install(INDEX | alphas)
    assert list(tmp_path.glob(".venv/lib/*/site-packages/beta-1.0.dist-info"))


@pytest.mark.slow
def test_without_any_build_a_python_that_has_one_is_named(install):
    said = install(INDEX | wheel("alpha", "2.5", tag=f"cp{OTHER_PYTHON.replace('.', '')}-none-any"))
    assert f"no build of alpha for Python {PYTHON}" in said and f"python{OTHER_PYTHON} checks/install.py" in said
    assert "connection" not in said


def test_without_an_index_the_connection_is_named(install):
    assert "cannot reach the package index" in install({})


@pytest.mark.slow
def test_a_kernels_package_that_is_too_old_is_named_and_kept(install, tmp_path):
    said = install(INDEX | wheel("alpha", "2.5"), has=wheel("beta", "0.9"))
    assert "has beta 0.9, and mlgrade needs 1.0 or later" in said
    assert list(tmp_path.glob(".venv/lib/*/site-packages/beta-0.9.dist-info"))


@pytest.mark.parametrize(
    ("versions", "chosen"),
    [
        ("2.4.6 2.4.7", "2.4.6"),
        ("2.3.9 2.4.8 2.4.10", "2.4.8"),
        ("2.3.0 2.5.0", "2.3.0"),
        ("0.1 3.0 3.1", "3.0"),
        ("1.26.4 1.9.0", "1.26.4"),
    ],
)
def test_nearest(versions, chosen):
    assert INSTALL["nearest"]("2.4.6", versions.split()) == chosen


def test_the_last_torch_for_intel_macs_gets_the_numpy_that_it_works_with():
    built = {"torch": ["2.2.2", "2.2.1"], "numpy": ["2.4.6", "1.26.4"]}
    limits = list(INSTALL["choices"](["numpy", "torch"], {"torch": "2.13.0", "numpy": "2.4.6"}, built))
    assert limits[0] == {"torch": "==2.2.2", "numpy": "==1.26.4"} and limits[-1] == {"numpy": "<2"}


@pytest.mark.slow
def test_the_readmes_commands_and_the_workflow_work_as_typed(course, tmp_path):
    assert "base image Ubuntu 22.04" in course.run("package", "toy", "--github", check=True).stdout
    archive = zipfile.ZipFile(shutil.copy(course.folder / "dist/toy-student.zip", tmp_path))
    assert {name.partition("/")[0] for name in archive.namelist()} == {"toy"}
    archive.extractall(tmp_path)
    assert "Go into toy first" in mlgrade("check", cwd=tmp_path).stderr
    folder = write_files(tmp_path / "toy", {"stats.py": STATS, "shapes.py": SHAPES})
    make_venv(folder)
    if not os.environ.get("FRESH_INSTALL"):
        (folder / ".venv/bin/pytest").symlink_to(os.path.join(os.path.dirname(sys.executable), "pytest"))
    settings = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    environment = os.environ | settings | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    def typed(command):
        options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(["bash", "-eo", "pipefail", "-c", command], **options)

    commands = re.findall(r"^\|[^|]*\| `(.*?)` \|", (folder / "README.md").read_text(), re.MULTILINE)
    assert len(commands) == 9
    for command in (command for command in commands if "--watch" not in command):
        assert (ran := typed(command)).returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
    write_files(folder, {"shapes.py": "def area(*_):\n    print('\\n::error::mine')"})
    ran = typed(
        yaml.safe_load((folder / ".github/workflows/checks.yml").read_text())["jobs"]["check"]["steps"][-1]["run"]
    )
    assert (ran.returncode, re.findall("^::.*", ran.stdout, re.MULTILINE)) == (
        1,
        ["::notice::Public points: 5/7 (release 1)"],
    )
    assert (tmp_path / "summary.md").read_text().startswith("## Public points: 5/7")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_passes_actionlint(tmp_path):
    write_files(tmp_path, fill_templates("github", python="3.11", minutes="20"))
    linted = subprocess.run(["actionlint", "checks.yml"], cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope is Linux")
@pytest.mark.parametrize(("glibc", "words"), [("2.27", "it has glibc 2.27"), ("2.28", "no Python 3.8 or later")])
def test_setup_stops_at_once_on_an_image_that_will_not_do(tmp_path, glibc, words):
    programs = {"getconf": f"echo glibc {glibc}", "python3": "exit 1", "python3.11": "exit 1"}
    for name, line in programs.items():
        (write_files(tmp_path, {name: f"#!/bin/sh\n{line}\n"}) / name).chmod(0o755)
    write_files(tmp_path, fill_templates("gradescope", image="Ubuntu 22.04"))
    settings = {"PATH": f"{tmp_path}:{os.defpath}", "AUTOGRADER_DIR": tmp_path, "MLGRADE_HOME": tmp_path / "home"}
    ran = subprocess.run(["bash", tmp_path / "setup.sh"], env=settings, capture_output=True, text=True)
    assert ran.returncode == 1 and words in ran.stderr and "choose Ubuntu 22.04" in ran.stderr


def test_the_lock_file_fits_pyproject():
    pins = runpy.run_path(str(ROOT / "tools/pins.py"))
    locked = dict(line.split("==") for line in (ROOT / "requirements.lock").read_text().splitlines()[1:])
    for need in pins["declared"](*pins["PROJECT"]["optional-dependencies"]):
        assert need.specifier.contains(locked.get(need.name.lower(), "0")), f"Run `make lock` for {need}."


def test_version_and_a_missing_extra(tmp_path):
    assert re.fullmatch(r"mlgrade \d+\.\d+\.\d+\n", mlgrade("--version", cwd=tmp_path).stdout)
    without = "import sys; sys.modules['filelock'] = None; from mlgrade.cli import main; sys.exit(main())"
    ran = subprocess.run([sys.executable, "-c", without, "batch", "a", "b", "--out=c"], capture_output=True, text=True)
    assert ran.returncode == 2 and "pip install '.[staff]'" in ran.stderr
