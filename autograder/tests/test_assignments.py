"""Each shipped assignment on its stand-in, from the two zips to a grade, as a student and Gradescope meet it."""

import json
import runpy
import shutil
import subprocess
import sys
import zipfile
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT, mlgrade, write_files
from filelock import FileLock
from installing import make_venv

from mlgrade.authoring.record import load_suite
from mlgrade.authoring.stencil import derive_stencil
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.files import read_tree
from mlgrade.gradescope.package import write_zips

NAMES = sorted(path.parent.name for path in ROOT.glob("autograder/suites/*/assignment.toml"))
VARIANTS = {
    "clustering": "plain_python pair_matrix_and_eigenvectors gmm_is_kmeans own_pca_test_mean pca_whitened",
    "digits": "other_neighbours other_plots confusion_transposed knn_cell_trains_on_test confusion_from_sklearn",
    "faces": "lagged_momentum start_behind_a_flag filter_not_flipped priors_left_out automatic_differentiation",
    "pytorch": "functional_with_helper unguarded_with_plots no_zero_grad item_transposed",
    "scenes": "cells_normalised raw_counts_and_search hog_stride_32 bag_l1",
}


@pytest.mark.parametrize("name", NAMES)
def test_committed_stencil_is_up_to_date(name):
    assignment = Assignment.find(name, ROOT)
    assert read_tree(assignment.stencil).items() >= derive_stencil(assignment)[0].items()


def build_zips(name, course):
    for folder in (f"solution/{name}", f"autograder/suites/{name}"):
        shutil.copytree(ROOT / folder, course / folder, ignore=shutil.ignore_patterns("data", "__pycache__"))
    write_files(course, {f"data/{name}/dataset.py": (ROOT / f"data/{name}/dataset.py").read_bytes()})
    assignment = Assignment.find(name, course)
    data = open_data(assignment, stand_in=True)
    write_zips(assignment, load_suite(assignment, data), data)
    return assignment


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Each assignment is recorded once, for all of pytest's processes."""
    base = tmp_path_factory.getbasetemp()
    home = base.parent if base.name.startswith("popen-") else base

    def built(name):
        with FileLock(home / f"{name}.lock"):
            return Assignment.find(name, home / name) if (home / name).exists() else build_zips(name, home / name)

    return built


def install(folder):
    run = make_venv(folder)
    subprocess.run([sys.executable, "checks/install.py"], cwd=folder, check=True, capture_output=True)
    assert run("python", "-c", "import mlgrade; print(mlgrade.__file__)").stdout.startswith(str(folder))
    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_from_the_student_zip_to_full_marks(name, built, tmp_path):
    assignment, folder = built(name), tmp_path / "my work" / name
    with zipfile.ZipFile(assignment.course / f"dist/{name}-student.zip") as archive:
        assert not {"hidden", "right", "wrong"} & {part for path in archive.namelist() for part in Path(path).parts}
        archive.extractall(folder.parent)
    run = install(folder)

    stencil = run("mlgrade", "check")
    assert (stencil.returncode, "Next TODO" in stencil.stdout) == (1, True), stencil.stdout + stencil.stderr
    assert stencil.stdout.count("not started") == len(assignment.config.autograded), stencil.stdout

    write_files(folder, read_tree(assignment.solution))
    solved = run("mlgrade", "check")
    assert solved.returncode == 0, solved.stdout + solved.stderr
    submitted = run("mlgrade", "submit", "--id", "20271234", "--name", "Min Kim")
    assert submitted.returncode == 0, submitted.stdout + submitted.stderr

    (hand_in,) = folder.glob("*.zip")
    options = ["--no-setup", "--cpus", "2", "--json", tmp_path / "results.json"]
    rehearsed = mlgrade("rehearse", name, hand_in, *options, cwd=assignment.course)
    points = sum(question.points for question in assignment.config.autograded)
    assert json.loads((tmp_path / "results.json").read_bytes())["score"] == points, rehearsed.stdout


@pytest.mark.parametrize(
    "name", [one if one == "pytorch" else pytest.param(one, marks=pytest.mark.slow) for one in NAMES]
)
def test_some_variants_score_as_stated(name, built):
    """`make verify` grades them all."""
    course = built(name).course
    verified = mlgrade("verify", name, *VARIANTS[name].split(), "--stand-in", "--jobs", "1", cwd=course)
    assert f"All {len(VARIANTS[name].split())} scored as expected" in verified.stdout, verified.stdout + verified.stderr


@pytest.fixture
def scenes(monkeypatch):
    """Loads a hidden module of that suite, and forgets the suite's modules afterwards."""
    folder = ROOT / "autograder/suites/scenes"
    monkeypatch.syspath_prepend(folder)
    yield lambda name: runpy.run_path(folder / f"hidden/{name}.py")
    for name in ("hidden", "hidden.pipeline", "hidden.shortcuts", "marked", "grids"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("first", "retried", "runs"),
    [
        ((0.66, 0.67, 0.68, 0.69), 0, ["HoG linear 0"]),
        ((0.58, 0.60, 0.62, 0.64), 0.655, ["HoG linear 0", "SIFT RBF 0", "SIFT RBF 1"]),
        ((0.64, 0.60, 0.62, 0.66), 0, ["HoG linear 0", "SIFT RBF 0"]),
        ((0.50, 0.66, 0.52, 0.53), 0, ["HoG linear 0", "SIFT RBF 0", "SIFT linear 0", "HoG RBF 0"]),
        (
            (0.58, 0.66, 0.62, 0.64),
            0.64,
            ["HoG linear 0", "SIFT RBF 0", "SIFT RBF 1", "SIFT RBF 2", "SIFT linear 0", "HoG RBF 0"],
        ),
    ],
)
def test_scenes_tries_the_most_promising_pyramid_and_retries_only_that(scenes, first, retried, runs):
    settings, seen = [(feature, kernel) for feature in ("HoG", "SIFT") for kernel in ("linear", "RBF")], []

    def accuracy(combination, attempt):
        seen.append(f"{combination.feature} {combination.kernel} {attempt}")
        return retried if attempt else first[settings.index(combination[1:])]

    bags = dict(zip(settings, (0.55, 0.57, 0.60, 0.62), strict=True))
    pipeline = SimpleNamespace(accuracy=accuracy, is_calibrating=False)
    scores = scenes("targets")["search"](pipeline, "pyramid", [0.65], 0.02, bags)
    assert seen == runs and max(scores) >= 0.65


def test_scenes_looks_past_its_target_to_calibrate_but_makes_no_retry_for_that(scenes):
    first = iter((0.66, 0.68, 0.67, 0.66))
    pipeline = SimpleNamespace(accuracy=lambda *_: next(first), is_calibrating=True)
    assert scenes("targets")["search"](pipeline, "pyramid", [0.65], 0.02) == [0.68]


def test_scenes_calibrates_on_the_most_promising_pyramid_although_the_cheapest_is_enough(scenes):
    pipeline = SimpleNamespace(accuracy=lambda one, _: 0.73 if one.feature == "SIFT" else 0.7, is_calibrating=True)
    bags = {("HoG", "linear"): 0.55, ("HoG", "RBF"): 0.57, ("SIFT", "linear"): 0.6, ("SIFT", "RBF"): 0.62}
    assert scenes("targets")["search"](pipeline, "pyramid", [0.65], 0.02, bags) == [0.73]


@pytest.mark.parametrize(("workload_seconds", "minutes"), [(0.1, 20), (1.5, 60)])
def test_scenes_time_limit_grows_on_a_slow_machine_and_never_shrinks(scenes, workload_seconds, minutes):
    pipeline = scenes("pipeline")
    workers = SimpleNamespace(map=lambda work, items: [workload_seconds for _ in items])
    split = SimpleNamespace(files=range(1500))
    assert pipeline["time_limit_here"](workers, SimpleNamespace(train=split, test=split)) == 60 * minutes


PICTURES = [np.full((4, 5), shade, np.uint8) for shade in (1, 2, 3)]


@pytest.fixture
def describe_again(scenes, monkeypatch):
    """Describes the pictures as one stage does, with what the stages before it remembered."""
    shortcuts, calls = scenes("shortcuts"), []
    memories = shortcuts["Memories"]()

    def describe_again(extract):
        def feature_extraction(img, feature):
            calls.append(feature)
            return extract(img)

        calls.clear()
        module = SimpleNamespace(feature_extraction=feature_extraction)
        monkeypatch.setitem(sys.modules, "feature_extraction", module)
        finish = shortcuts["remember_features"](memories.read("part"))
        rows = [module.feature_extraction(picture.copy(), "SIFT") for picture in PICTURES]
        memory, saved = finish()
        memories.write("part", memory)
        return np.array(rows), len(calls), saved

    idle_machine = SimpleNamespace(perf_counter=count().__next__, process_time=count().__next__)
    monkeypatch.setitem(shortcuts["remember_features"].__globals__, "time", idle_machine)
    return describe_again


@pytest.mark.parametrize("scale", [1, 0.3, -1, 1000])
def test_scenes_describes_a_picture_once_and_charges_its_time_again(describe_again, scale):
    first, calls, saved = describe_again(lambda img: np.float32(img) * scale)
    assert (calls, saved) == (3, 0)
    second, calls, saved = describe_again(lambda img: np.float32(img) * scale)
    assert (calls, second.dtype) == (1, np.float32) and saved > 0 and np.array_equal(first, second)


def test_scenes_does_not_repeat_descriptors_that_depend_on_more_than_the_picture(describe_again):
    first, *_ = describe_again(np.float32)
    second, calls, saved = describe_again(lambda img: np.float32(img) + 1)
    assert (calls, saved) == (3, 0) and np.array_equal(first + 1, second)


def test_scenes_always_calls_an_extraction_that_draws_on_its_picture(describe_again):
    assert [describe_again(lambda img: np.add(img, 1, out=img))[1] for _ in range(2)] == [3, 3]


@pytest.mark.parametrize("gamma", ["scale", "auto", 0.7])
def test_scenes_matrix_kernel_gives_the_same_decisions(scenes, monkeypatch, gamma):
    from sklearn.svm import SVC

    train, test = np.random.default_rng(0).random((2, 60, 5))
    labels = train[:, 0] > train[:, 1]
    plain = SVC(gamma=gamma).fit(train, labels).decision_function(test)
    monkeypatch.setattr(SVC, "fit", SVC.fit)  # puts it back afterwards
    scenes("shortcuts")["use_matrix_kernels"]()
    quick = SVC(gamma=gamma).fit(train, labels)
    assert callable(quick.kernel) and np.allclose(quick.decision_function(test), plain, atol=1e-6)
