"""From the student zip to a hand-in, inside a real Jupyter kernel. `make oldest` gives it Colab's older packages."""

import json
import os
import subprocess
import sys
import zipfile

import nbformat
import pytest
from conftest import ROOT, write_files
from installing import make_venv
from jupyter_client import BlockingKernelClient
from test_releases import notebook, package, sources

AREA = "def area(width, height):\n    # BEGIN SOLUTION\n    return width * height\n    # END SOLUTION"
OLDER = """numpy==2.0.2 pytest==8.3.5 ipykernel==6.17.1 ipython==7.34.0
psutil==5.9.5 rich==13.9.4 traitlets==5.7.1 jupyter_client==7.4.9"""
# The names and arguments are those of googlecolab/colabtools.
COLAB = {
    "google/colab/__init__.py": "from google.colab import _message, files",
    "google/colab/_message.py": """
        import json, os
        def blocking_request(request_type, request='', timeout_sec=5, parent=None):
            path = os.path.join(os.environ["BROWSER"], "open.ipynb")
            return {"ipynb": json.load(open(path))} if request_type == "get_ipynb" and os.path.exists(path) else None
    """,
    "google/colab/files.py": """
        import os, shutil
        def upload():
            shutil.copy(os.path.join(os.environ["BROWSER"], "toy-student.zip"), "toy-student (1).zip")
            return {"toy-student (1).zip": b""}
        def download(filename):
            shutil.copy(filename, os.environ["BROWSER"])
    """,
}


class Kernel:
    def __init__(self, home, cwd, **environment):
        from jupyter_client.connect import write_connection_file

        file, _ = write_connection_file(str(home / "kernel.json"), ip="127.0.0.1", key=b"test")
        command = [home / ".venv/bin/python", "-m", "ipykernel_launcher", "-f", file]
        self.process = subprocess.Popen(command, cwd=cwd, env=os.environ | environment)
        self.client = BlockingKernelClient(connection_file=file)
        self.client.load_connection_file()
        self.client.start_channels()

    def __enter__(self):
        self.client.kernel_info(reply=True, timeout=60)
        self.client.wait_for_ready(60)
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        self.process.kill()
        self.process.wait()

    def run(self, code, **metadata):
        """All that the cell shows. `metadata` is what JupyterLab sends with it."""
        request = self.client.session.msg("execute_request", {"code": code, "silent": False}, metadata=metadata)
        self.client.shell_channel.send(request)
        shown = []
        while True:
            message = self.client.get_iopub_msg(timeout=400)
            content = message["content"] if message["parent_header"].get("msg_id") == request["msg_id"] else {}
            if content.get("execution_state") == "idle":
                return "".join(shown)
            shown += [content.get("text", ""), *content.get("data", {}).values(), *content.get("traceback", [])]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With the environment that the kernels run in, in which nothing may be upgraded."""
    run = make_venv(folder := tmp_path_factory.mktemp("kernel"))
    if os.environ.get("FRESH_INSTALL"):
        assert run("python", "-m", "pip", "install", *OLDER.split()).returncode == 0

    def packages():
        return set(run("python", "-m", "pip", "freeze", "--exclude", "mlgrade").stdout.splitlines())

    before = packages()
    yield folder
    assert before <= packages()


@pytest.fixture
def course(course):
    course.configure('[hand_in]\narchive = ["{id}.zip"]', replace=('"shapes.py"]', '"shapes.ipynb"]'))
    write_files(course.solution, {"shapes.py": None, "shapes.ipynb": notebook("md:Task", AREA)})
    return course


def test_colab(course, home, tmp_path):
    browser = write_files(tmp_path / "browser", {"toy-student.zip": package(course).read_bytes()})
    set_up = sources(zipfile.ZipFile(browser / "toy-student.zip").read("toy/shapes.ipynb"))[0]
    (content := tmp_path / "content").mkdir()
    settings = {"BROWSER": str(browser), "PYTHONPATH": str(write_files(tmp_path / "colab", COLAB))}
    with Kernel(home, content, **settings) as kernel:
        assert "Ready, in" in kernel.run(f"import google.colab\n{set_up}")
        where = kernel.run("import mlgrade; print(mlgrade.__file__)")
        assert where.startswith(str(home)) and not where.startswith(str(ROOT / "autograder"))
        assert "Keep its tab open" in kernel.run("mlgrade.check()")
        cells = [set_up, AREA.replace("*", "+"), "import mlgrade\nmlgrade.check()\nmlgrade.submit(id=1)"]
        write_files(browser, {"open.ipynb": notebook(*cells)})
        shown = kernel.run("mlgrade.check('area')")
        assert '<div class="mlgrade in-cell">' in shown and "Got 7, expected 12" in shown and "centre" not in shown
        write_files(browser, {"open.ipynb": notebook(cells[0], AREA, cells[2])})
        assert "The questions are: mean" in kernel.run("mlgrade.check('volume')")
        assert "Wrote" in kernel.run(f"%cd /\nmlgrade.submit(id=77, folder={str(content / 'toy')!r})")
    result = course.grade(browser / "77.zip")
    assert (result.question_score("area"), result.notes) == (2, [])


def test_jupyter(course, home, tmp_path):
    zipfile.ZipFile(package(course)).extractall(tmp_path)
    path = tmp_path / "toy/shapes.ipynb"
    saved = nbformat.read(path, 4)
    with Kernel(home, path.parent, JPY_SESSION_NAME=str(path)) as kernel:
        assert "Ready, in" in kernel.run(saved.cells[0].source, cellId=saved.cells[0].id)
        kernel.run(AREA, cellId=saved.cells[2].id)
        kernel.run("area = None", cellId="scratch")
        shown = kernel.run("import mlgrade; mlgrade.check('area')", cellId="new", deletedCells=["scratch"])
        assert "cells that you have run since" in shown and "Public points: 2/2" in shown
        assert "Save the notebook" in kernel.run("mlgrade.submit(id=77)")
        saved.cells[2].source = AREA
        nbformat.write(saved, path)
        assert "Wrote" in kernel.run("mlgrade.submit(id=77)")
    assert zipfile.ZipFile(tmp_path / "toy/77.zip").read("shapes.ipynb") == path.read_bytes()


def test_without_the_zip_the_cell_says_so_and_with_it_overwrites_nothing(course, tmp_path):
    course.configure()
    write_files(course.solution, {"shapes.py": AREA})
    cells = json.loads(zipfile.ZipFile(package(course)).read("toy/checks/toy.ipynb"))["cells"]
    command = [sys.executable, "-c", f"import runpy; runpy.run_path = print\n{''.join(cells[0]['source'])}"]
    folder = write_files(tmp_path / "mine", {"toy/stats.py": "my work"})
    assert "Put toy-student.zip into" in subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
    write_files(folder, {"toy-student.zip": package(course).read_bytes()})
    assert "toy/checks/install.py" in subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert (folder / "toy/stats.py").read_text() == "my work"
