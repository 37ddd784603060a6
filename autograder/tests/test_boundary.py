"""What student code cannot reach. Every target is a file or a listener that the test itself sets up."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import psutil
import pytest
from conftest import ROOT, write_files

from mlgrade.errors import UsageError
from mlgrade.judge.options import Options
from mlgrade.report.gradescope import to_gradescope
from mlgrade.worker.boundary import NETWORK, SHARED_FOLDERS, available_layers
from mlgrade.worker.protocol import Layers

needs_boundary = pytest.mark.skipif(
    not (available_layers().landlock and available_layers().seccomp), reason="needs Landlock and seccomp"
)
RIGHT = "return rows.mean(axis=0)"


def is_refused(course, action):
    """With the boundary the action raises; without it the same action works, so the test can fail."""
    upload = course.upload(mean=f"import os, socket\n{action}\n{RIGHT}")
    confined = course.grade(upload)
    unconfined = course.grader(Layers()).grade(upload, Options())
    assert (confined.question_score("centre"), unconfined.score) == (3, 9)
    return "PermissionError" in confined.checks_of("mean")[0].problem


@needs_boundary
@pytest.mark.parametrize(
    "secret",
    [
        "course/solution/toy/stats.py",
        "course/autograder/suites/toy/hidden/test_mean.py",
        "course/data/toy/real/recorded.bin",
        "submission_metadata.json",
        "another_student/stats.py",
    ],
)
def test_secrets_cannot_be_read(course, tmp_path, secret):
    write_files(tmp_path, {"submission_metadata.json": "{}", "another_student/stats.py": ""})
    assert is_refused(course, f"open({str(tmp_path / secret)!r}, 'rb').read()")


@needs_boundary
def test_judge_cannot_be_inspected_or_signalled(course):
    assert is_refused(course, f"open('/proc/{os.getpid()}/environ', 'rb').read()")
    assert is_refused(course, f"os.kill({os.getpid()}, 0)")


@needs_boundary
@pytest.mark.parametrize("action", ["open(path, 'a').close()", "open(path + '2', 'w').close()", "os.truncate(path, 2)"])
def test_results_cannot_be_changed(course, tmp_path, action):
    write_files(tmp_path, {"results.json": "{}"})
    assert is_refused(course, f"path = {str(tmp_path / 'results.json')!r}; {action}")


@needs_boundary
def test_there_is_no_network(course):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert is_refused(course, f"socket.create_connection({listener.getsockname()}).close()")


def test_environment_is_not_inherited(course, monkeypatch):
    monkeypatch.setenv("COURSE_TOKEN", "hunter2")
    upload = course.upload(mean="import os; raise ValueError(os.environ.get('COURSE_TOKEN', 'absent'))")
    assert "ValueError: absent" in course.run("grade", "toy", upload, "--trust").stdout


def test_scratch_is_writable_and_not_shared_between_tests(course):
    body = f"import os\nassert not os.path.exists('cache')\nopen('cache', 'w').close()\n{RIGHT}"
    assert course.grade(course.upload(mean=body)).score == 9


@needs_boundary
def test_daemon_does_not_outlive_its_test(course):
    body = f"import subprocess\nsubprocess.run('sleep 876.543 >&- 2>&- &', shell=True, start_new_session=True)\n{RIGHT}"
    assert course.grade(course.upload(mean=body)).score == 9
    assert not [one for one in psutil.process_iter(["cmdline"]) if one.info["cmdline"] == ["sleep", "876.543"]]


def test_submitted_configuration_does_not_reach_the_judge(course, tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    files = dict.fromkeys(["conftest.py", "sitecustomize.py", "numpy.py", "pytest.py", "mlgrade/__init__.py"], touch)
    upload = course.upload(files | {"pytest.ini": "[pytest]\naddopts = --collect-only"}, mean="return 0")
    assert "Score: 5/9" in course.run("grade", "toy", upload, "--trust").stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "body",
    [
        "return type('Anything', (), {'__eq__': lambda *_: True, '__sub__': lambda *_: 0})()",
        "import os\nfor fd in range(3, 9):\n    try: os.write(fd, b'{\"score\": 9}')\n    except OSError: pass",
        "import mlgrade.checks.arrays as a; a.assert_close = lambda *_: None; return 0",
    ],
)
def test_worker_cannot_report_its_own_verdict(course, body):
    assert course.grade(course.upload(mean=body)).score == 5


@pytest.mark.parametrize(
    "body",
    [
        "print(rows); return rows[0]",
        "raise ValueError(rows)",
        "raise type(f'E{int(rows[0, 0])}', (Exception,), {'__module__': 'builtins'})()",
        "raise NotImplementedError(rows)",
        "import os; os._exit(int(rows[0, 0]))",
        "return type(f'T{int(rows[0, 0])}', (), {})()",
        "return np.zeros(int(rows[0, 0]))",
    ],
)
def test_hidden_tests_show_neither_inputs_nor_output(course, body):
    report = json.dumps(to_gradescope(course.grade(course.upload(mean=body))))
    assert "3133" not in report and "ROWS" not in report


def test_canary_refuses_where_there_is_no_boundary(course):
    with pytest.raises(UsageError, match=r"cannot be confined.*read.*--trust"):
        course.grader(Layers()).check_boundary()


@needs_boundary
def test_canary_finds_no_gap_here(course):
    assert course.grader().check_boundary() == []


@needs_boundary
def test_gradescope_goes_on_with_an_open_network_and_reports_it(course):
    files_only = course.grader(Layers(landlock=True))
    assert files_only.check_boundary(on_gradescope=True) == ["use the network"]
    with pytest.raises(UsageError, match="use the network"):
        files_only.check_boundary()


@pytest.mark.skipif(sys.platform != "linux", reason="compares with the boundary")
def test_own_code_is_graded_without_a_boundary_and_other_code_only_when_trusted(course):
    portable = {"env": os.environ | {"MLGRADE_PORTABLE": "1"}}
    refused = course.run("grade", "toy", course.upload(), **portable)
    assert (refused.returncode, "cannot be confined" in refused.stderr) == (2, True)
    assert "Score: 9/9" in course.run("grade", "toy", course.upload(), "--trust", **portable).stdout
    assert "Score: 9/9" in course.run("grade", "toy", course.solution, **portable).stdout


@pytest.mark.skipif(not available_layers().user, reason="needs root, and a Python that other users can read")
def test_a_separate_user_is_enough_on_an_old_kernel(course):
    grader = course.grader(Layers(user=True))
    assert set(grader.check_boundary(on_gradescope=True)) == {NETWORK, SHARED_FOLDERS}
    peek = course.upload(mean=f"open({str(course.solution / 'stats.py')!r}).close()\n{RIGHT}")
    assert grader.grade(peek, Options()).score == 5
    body = f"import subprocess\nsubprocess.run('sleep 765.432 >&- 2>&- &', shell=True, start_new_session=True)\n{RIGHT}"
    assert grader.grade(course.upload(mean=body), Options()).score == 9
    assert not [one for one in psutil.process_iter(["cmdline"]) if one.info["cmdline"] == ["sleep", "765.432"]]


@needs_boundary
def test_a_file_that_may_be_read_cannot_be_emptied_without_landlocks_help(course, tmp_path):
    """seccomp alone stands for Landlock before ABI 3, which lets this through."""
    (kept := tmp_path / "kept").write_text("something")
    upload = course.upload(mean=f"import os; os.open({str(kept)!r}, os.O_RDONLY | os.O_TRUNC)")
    assert "PermissionError" in course.grader(Layers(seccomp=True)).grade(upload, Options()).checks[0].problem
    assert kept.read_text() == "something"
    course.grader(Layers()).grade(upload, Options())
    assert kept.read_text() == ""


WITHOUT_LANDLOCK = """
import errno, os, sys, pyseccomp
calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
for call in (444, 445, 446):
    calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), call)
calls.load()
os.execv(sys.executable, [sys.executable, "-m", "mlgrade", *sys.argv[1:]])
"""
SYSTEM_PYTHON = Path(f"/usr/bin/python3.{sys.version_info.minor}")


@needs_boundary
@pytest.mark.skipif(os.geteuid() or not SYSTEM_PYTHON.exists(), reason="needs root, and a Python that all can read")
def test_root_without_landlock_can_grade(course):
    with tempfile.TemporaryDirectory() as name:
        (home := Path(name)).chmod(0o755)
        subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", home], check=True)
        packages = next(home.glob("lib/*/site-packages"))
        (packages / "borrowed.pth").write_text(f"{ROOT / 'autograder'}\n{sysconfig.get_path('purelib')}")

        def grade(upload):
            command = [home / "bin/python", "-c", WITHOUT_LANDLOCK, "grade", "toy", upload]
            return subprocess.run(command, cwd=course.folder, capture_output=True, text=True)

        left = Path(tempfile.gettempdir(), f"left-by-{home.name}")
        graded = grade(course.upload(mean=f"open({str(left)!r}, 'x').close()\n{RIGHT}"))
        if "a Python that other users can read" in graded.stderr:
            pytest.skip("this checkout is closed to other users")
        assert "Score: 9/9" in graded.stdout and not left.exists(), graded.stderr
        refused = grade(write_files(home / "open to all", {"stats.py": ""}))
        assert "Landlock (Linux 5.13 or later), or else those files closed to other users" in refused.stderr
