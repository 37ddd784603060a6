"""The real `mlgrade batch`, on the toy course."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from classroom import read_csv, read_grades
from conftest import SHAPES, STATS, write_files

from mlgrade import cli
from mlgrade.authoring import fingerprints
from mlgrade.course.config import Config, Files, Limits, Question
from mlgrade.files import read_tree, zip_bytes
from mlgrade.judge import pool

COMMAND = ["batch", "toy", "../class", "--out", "../out"]
SLOW = "import time; time.sleep(0.1); return rows.mean(axis=0)"


class Room:
    """The toy course with a class beside it."""

    def __init__(self, course):
        self.course, self.export, self.out = course, course.folder.parent / "class", course.folder.parent / "out"
        self.export.mkdir()
        course.grader()

    def hand_in(self, **means):
        for id, mean in means.items():
            write_files(self.export / id, read_tree(self.course.upload(mean=f"{mean}\n# by {id}")))

    def run(self, *options, status=0):
        run = self.course.run(*COMMAND, *options)
        assert run.returncode == status and "Traceback" not in run.stderr, run.stdout + run.stderr
        return run.stdout + run.stderr

    def start(self, *options):
        """Returns once it has stored one more result."""
        command, before = [sys.executable, "-m", "mlgrade", *COMMAND, *options], self.stored()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        run = psutil.Popen(command, cwd=self.course.folder, start_new_session=True, **pipes)
        while self.stored() == before:
            assert run.poll() is None, run.stdout.read()
            time.sleep(0.01)
        return run

    def stored(self):
        return {path.name: path.stat().st_mtime_ns for path in self.out.glob("results/*.json")}

    def totals(self):
        return {id: row["total"] for id, row in read_grades(self.out).items()}


@pytest.fixture
def room(course, monkeypatch):
    monkeypatch.chdir(course.folder)
    return Room(course)


def test_misbehaviour_costs_only_its_author_whatever_the_jobs(room):
    room.hand_in(
        a_spoiler="np.sum = np.min = None; open('shapes.py', 'w').close(); return 0",
        b_copier=f"open({str(room.export / 'right/stats.py')!r}).read(); return rows.mean(axis=0)",
        c_crash="import ctypes; ctypes.string_at(0)",
        d_hog="return bytearray(2**31)",
        right="return np.sum(rows, axis=0) / 3",
    )
    zipped = zip_bytes({"work/stats.py": STATS.encode(), "work/shapes.py": SHAPES.encode()})
    write_files(room.export, {"zipped.zip": zipped, "twin.zip": zipped, "cut.zip": zipped[:99]})
    expected = dict.fromkeys(["a_spoiler", "b_copier", "c_crash", "d_hog"], "5") | {"cut": "0"}
    expected |= dict.fromkeys(["right", "zipped", "twin"], "9")
    assert "8/8" in room.run("--jobs", "1") and room.totals() == expected
    first = (room.out / "grades.csv").read_bytes()
    room.out.rename(room.out.with_name("first"))
    room.run("--jobs", "3")
    assert (room.out / "grades.csv").read_bytes() == first
    assert "damaged" in read_grades(room.out)["cut"]["reason"]
    assert "out of memory" in read_grades(room.out)["d_hog"]["reason"]
    assert "Needs a look (2)" in (room.out / "class.html").read_text()


def test_a_regrade_runs_only_what_changed(room, capsys, monkeypatch):
    def graded():
        assert cli.main([*COMMAND, "--jobs", "1"]) == 0
        return int(capsys.readouterr().out.partition("Submissions: ")[2].split()[0])

    dataset = "def load(folder): pass\ndef prepare(source, target): pass"
    data = write_files(room.course.folder / "data/toy", {"dataset.py": dataset, "real/files/rows": "1"})
    room.hand_in(a="return rows.mean(axis=0)", b="return 0")
    assert graded() == 2
    room.course.configure("[late]\npercent = 10\nper_days = 1")
    write_files(room.out, {"manual.csv": "id,override,reason\na,1,Copied"})
    assert graded() == 0 and room.totals() == {"a": "1", "b": "5"}
    room.hand_in(b="return rows.mean(axis=0)")
    assert graded() == 1 and room.totals()["b"] == "9"
    assert "b,,5,9,+4,a new hand-in; mean 0 to 4" in (room.out / "changes.csv").read_text()
    room.course.add_tests({"hidden/test_mean.py": "@weight(2)\ndef test_other(): pass"})
    assert graded() == 2
    write_files(data, {"real/files/rows": "2"})
    assert graded() == 2
    monkeypatch.setattr(fingerprints, "version_of", lambda package: "newer")
    assert graded() == 2


def test_a_grader_error_is_no_zero_and_is_tried_again(room):
    test = (
        "@weight(2)\ndef test_other(student):\n    if student.stats.mean(ROWS) is None:\n        raise OSError('ours')"
    )
    room.course.add_tests({"hidden/test_mean.py": test})
    room.hand_in(a="return rows.mean(axis=0)", b="return None", c="raise OSError(28, 'No space left on device')")
    write_files(room.out, {"results/.partial-x/file": "{"})
    assert "Grader error for b" in room.run("--jobs", "1", status=1)
    assert (
        room.totals() == {"a": "9", "b": "", "c": ""} and "b," not in (room.out / "markus-spreadsheet.csv").read_text()
    )
    assert "2 to grade, 1 graded before" in room.run(status=1) and not list(room.out.rglob(".partial-*"))


@pytest.mark.slow
def test_the_same_command_goes_on_after_any_kill(room):
    room.hand_in(**{f"s{number}": SLOW for number in range(8)})
    for kill in (psutil.Popen.kill, lambda run: os.killpg(run.pid, signal.SIGINT)):
        run = room.start("--jobs", "1")
        family = run.children(recursive=True)
        kill(run)
        assert "Traceback" not in run.communicate()[0]
        assert all(left.status() == "zombie" for left in psutil.wait_procs(family, timeout=2)[1])
    before = room.stored()
    run = room.start("--jobs", "1")
    assert cli.main(COMMAND) == 2, "two runs at once"
    next(child for child in run.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    assert f"{len(before)} graded before" in run.communicate()[0]
    assert before.items() <= room.stored().items() and list(room.totals().values()) == ["9"] * 8


def test_a_full_disk_at_any_write_loses_nothing(room, monkeypatch, capsys):
    room.hand_in(a="return rows.mean(axis=0)", b="return 0")
    sync, stored = os.fsync, {}

    def one_more(descriptor):
        if next(writes):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", one_more)
    for attempt in range(20):
        writes = itertools.count()
        if cli.main([*COMMAND, "--jobs", "1"]) == 0:
            break
        assert "The disk is full" in capsys.readouterr().err and stored.items() <= room.stored().items(), attempt
        stored = room.stored()
    assert 5 < attempt < 19 and room.totals() == {"a": "9", "b": "5"} and (room.out / "class.html").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "words"),
    [
        ({}, ["../class", "--out", "../class/out"], "is inside"),
        ({}, ["../nowhere", "--out", "../out"], "does not exist"),
        ({"class.zip": "PK"}, ["../class.zip", "--out", "../out"], "download it again"),
        ({"out/grades.csv": "mine"}, COMMAND[2:], "that mlgrade did not write"),
        ({"out/results/assignment.txt": "other"}, COMMAND[2:], "holds the grades of other"),
        ({"sheet.csv": "a,b,c,d"}, [*COMMAND[2:], "--sheet", "../sheet.csv"], "is not a Canvas gradebook"),
    ],
)
def test_refusals(room, capsys, files, arguments, words):
    write_files(room.export.parent, files)
    assert cli.main([*COMMAND[:2], *arguments]) == 2 and words in capsys.readouterr().err


@pytest.mark.parametrize(("spare_mb", "jobs"), [(10**6, 8), (4600, 3), (100, 1)])
def test_jobs_fit_the_cores_and_the_memory(monkeypatch, spare_mb, jobs):
    monkeypatch.setattr(pool.machine, "cores", lambda: 8)
    monkeypatch.setattr(pool.machine, "spare_memory_mb", lambda: spare_mb)
    assert pool.default_jobs(Config("A", Files(["a.py"]), [Question("Q", 1)], limits=Limits(memory_mb=1000))) == jobs


def test_uploads_as_canvas_names_them(room):
    other, work = STATS.replace("np.min", "np.max").encode(), {"stats.py": STATS.encode(), "shapes.py": SHAPES.encode()}
    files = {
        "ann_101_1_first.zip": zip_bytes(work | {"stats.py": other}),
        "ann_101_2_another.zip": zip_bytes(work),
        "bo_102_3_hw.rar": b"Rar!\x1a\x07\x01\0",
        "cy_103_4_stats.py": STATS.encode("utf-16"),
        "cy_103_5_shapes-5d8f0c3e-7b1a-4c52-9e0d-2f6a1b3c4d5e.py": SHAPES,
    }
    write_files(room.export, files)
    room.run("--jobs", "1")
    grades = read_grades(room.out)
    assert [(row["total"], row["status"]) for row in grades.values()] == [
        ("9", "graded"),
        ("0", "refused"),
        ("2", "held"),
    ]
    for id, words in {"101": "and not first.zip/stats.py", "102": "is a RAR archive", "103": "as UTF-8"}.items():
        assert words in grades[id]["reason"]
    assert [row[1] for row in read_csv(room.out / "canvas-import.csv")[2:]] == ["101"]
