"""Starting an assignment, packaging it, and running its zip."""

import json
import subprocess
import sys
import tarfile
import zipfile

import pytest
from conftest import ROOT, STATS, mlgrade, write_files

from mlgrade.files import read_tree


def rehearse(course, *arguments):
    run = course.run("rehearse", "toy", *arguments, "--no-setup", "--json", "results.json")
    return run, json.loads((course.folder / "results.json").read_bytes())


def test_new_assignment_works_at_once_and_is_never_overwritten(tmp_path):
    for command in ("new", "stencil", "verify", "package"):
        run = mlgrade(command, "hw1", cwd=tmp_path)
        assert run.returncode == 0, run.stdout + run.stderr
    assert "points, enter 10." in run.stdout
    assert "All 1 scored" in mlgrade("verify", "hw1", "--jobs", "1", "by_variance", cwd=tmp_path).stdout
    assert "Score: 10/10" in mlgrade("grade", "hw1", "solution/hw1", cwd=tmp_path).stdout
    assert b"torch" not in zipfile.ZipFile(tmp_path / "dist/hw1-autograder.zip").read("install/constraints.txt")
    assert "exists already" in mlgrade("new", "hw1", cwd=tmp_path).stderr


@pytest.mark.slow
def test_zips_are_reproducible_from_scratch(course):
    course.run("package", "toy", check=True)
    first = read_tree(course.folder / "dist")
    (course.folder / "data/toy/real/recorded.bin").unlink()
    course.folder = course.folder.rename(course.folder.with_name("elsewhere"))
    course.run("package", "toy", check=True)
    assert len(first) == 2 and read_tree(course.folder / "dist") == first


def test_package_refuses_stale_outputs_and_a_failing_verify(course):
    course.grader()
    write_files(course.solution, {"stats.py": STATS.replace("np.min", "np.max")})
    assert "stale" in course.run("package", "toy").stderr
    write_files(course.suite, {"wrong/harmless/variant.toml": 'loses = ["test_mean"]'})
    course.grader()
    assert "verification failed" in course.run("package", "toy").stderr
    assert not (course.folder / "dist").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope is Linux")
def test_zip_gives_the_same_results_as_grade_and_beats_the_timeout(course):
    course.configure(replace=("test_seconds = 1", "test_seconds = 30"))
    course.run("package", "toy", check=True)
    upload = course.upload(mean="return rows.sum(axis=0)")
    course.run("grade", "toy", upload, "--json", "direct.json")
    direct, (_, zipped) = json.loads((course.folder / "direct.json").read_bytes()), rehearse(course, upload)
    assert (zipped["score"], zipped["tests"]) == (5, direct["tests"])
    run, results = rehearse(course, course.upload(mean="while True: pass"), "--cpus", "1", "--minutes", "0.25")
    assert (run.returncode, results["score"], results["extra_data"]["status"]) == (1, 5, "unfinished")


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope is Linux")
def test_broken_container_still_reports_to_staff(course):
    course.run("package", "toy", check=True)
    with zipfile.ZipFile(course.folder / "dist/toy-autograder.zip", "a") as archive, pytest.warns(match="Duplicate"):
        archive.writestr("data/toy/real/recorded.bin", b"damaged")
    run, results = rehearse(course)
    assert (run.returncode, results["extra_data"]["status"]) == (1, "grader error")
    assert "no fault of yours" in results["output"]


def test_wheel_and_sdist_hold_only_the_harness(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-d", tmp_path], cwd=ROOT, check=True)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        sources = [name.partition("/")[2] for name in sdist.getnames()]
    assert {name.split("/")[0] for name in wheel if ".dist-info" not in name} == {"mlgrade"}
    assert {name.removeprefix("autograder/") for name in sources if "/" in name} == {
        name for name in wheel if name.startswith("mlgrade/")
    }
    assert "mlgrade/authoring/templates/new/solution/@@name@@/scaling.py.in" in wheel
