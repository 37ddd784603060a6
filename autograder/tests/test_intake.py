"""Uploads as they really come."""

import io
import json
import tarfile
import tempfile
import unicodedata
import zipfile
from pathlib import Path, PurePosixPath

import pytest
from conftest import SHAPES, STATS, write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.authoring.markers import make_stencil
from mlgrade.course.config import Config, Files, HandInRules, Question
from mlgrade.files import zip_bytes
from mlgrade.intake import members, upload
from mlgrade.intake.members import Refusal
from mlgrade.intake.take_in import matches_pattern, take_in
from mlgrade.result import Status

CONFIG = Config("Toy", Files(["stats.py", "shapes.py"]), [Question("all", 1)])
STENCIL = {name: make_stencil(text, name)[0].encode() for name, text in [("stats.py", STATS), ("shapes.py", SHAPES)]}
WORK = {"stats.py": STATS.encode(), "shapes.py": SHAPES.encode()}
OTHER = STATS.replace("np.min", "np.max").encode()


def tar_bytes(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, Path):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, str(content), b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def inside(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def taken(files):
    with tempfile.TemporaryDirectory() as folder:
        return take_in(write_files(folder, files), CONFIG, STENCIL)


FOLDERS = st.sampled_from(["hw 1", "과제 5", unicodedata.normalize("NFD", "숙제"), "code", "final (2)", "a.b"])
CLUTTER = st.sampled_from(
    [
        {"__MACOSX/stats.py": OTHER, "._stats.py": b"\0\5\x16\7", ".DS_Store": b"\0"},
        {".ipynb_checkpoints/stats.py": OTHER, ".git/stats.py": OTHER},
        {"env/pyvenv.cfg": b"", "env/bin/stats.py": OTHER, "env/lib/site-packages/scipy/stats.py": OTHER},
        {"__pycache__/stats.cpython-311.pyc": b"old", "data/train.npy": b"stale", "vocab.pkl": b"stale"},
    ]
)
LAYERS = st.lists(st.tuples(FOLDERS, st.sampled_from(["folder", "zip", "tar"]), CLUTTER), max_size=3)


@given(LAYERS, CLUTTER)
def test_packing_and_clutter_change_nothing(layers, clutter):
    files = WORK | {"my_tools/helper.py": b"x = 1"} | clutter
    for name, kind, more in layers:
        packed = {"zip": {f"{name}.zip": zip_bytes(files)}, "tar": {f"{name}.tar.gz": tar_bytes(files)}}
        files = packed.get(kind, inside(name, files)) | more
    assert taken(files).files == WORK | {"my_tools/helper.py": b"x = 1"}


@given(st.sampled_from([("a.zip", zip_bytes(WORK)), ("a.tar.gz", tar_bytes(WORK))]), st.data())
def test_damaged_archive_is_read_or_refused(archive, data):
    name, content = archive[0], bytearray(archive[1])
    for position in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[position] = data.draw(st.integers(0, 255))
    cut = data.draw(st.none() | st.integers(0, len(content)))
    try:
        assert set(taken({name: bytes(content[:cut])}).files) >= set(WORK)
    except Refusal as refusal:
        assert str(refusal)


@pytest.mark.parametrize("name", ["stats (1).py", "Stats.py", "stats-2.py", "stats.py.txt", "doejane_12_345_stats.py"])
def test_one_clear_match_is_graded_and_noted(name):
    submission = taken({name: WORK["stats.py"], "shapes.py": WORK["shapes.py"]})
    assert submission.files == WORK
    assert name in submission.notes[0].text


@pytest.mark.parametrize("names", [("stats (1).py", "stats (2).py"), ("old/stats.py", "new/stats.py")])
def test_two_candidates_are_both_named_and_cost_only_that_file(course, names):
    result = course.grade(course.upload({"stats.py": None, names[0]: STATS, names[1]: OTHER}))
    assert result.score == 2
    assert all(name in result.checks_of("mean")[0].problem for name in names)


def test_untouched_stencil_beside_the_work_is_no_rival():
    assert taken(STENCIL | {"stats (1).py": WORK["stats.py"]}).files["stats.py"] == WORK["stats.py"]


def test_only_the_changed_file(course):
    result = course.grade(course.upload() / "shapes.py")
    assert (result.score, len(result.todos)) == (2, 2)
    assert "stats.py is not in the upload" in result.notes[0].text


@pytest.mark.parametrize(
    "content",
    [
        STATS.replace("\n", "\r\n").encode(),
        STATS.replace("\n", "\r").encode(),
        STATS.encode("utf-8-sig"),
        f"# -*- coding: cp949 -*-\n# 평균\n{STATS}".encode("cp949"),
    ],
)
def test_source_as_editors_save_it(course, content):
    assert course.grade(course.upload({"stats.py": content})).is_perfect


@pytest.mark.parametrize("name", ["../evil.py", "/tmp/evil.py", "a/../../evil.py", "..\\evil.py", "C:\\evil.py"])
@pytest.mark.parametrize("pack", [zip_bytes, tar_bytes])
def test_escaping_member_is_left_out(name, pack):
    assert taken({"a.zip": pack(WORK | {name: b""})}).files == WORK
    with pytest.raises(Refusal, match="outside its own folder"):
        taken({"a.zip": pack({name.replace("evil", "stats"): WORK["stats.py"]})})


def test_links_are_never_followed(course):
    target = course.solution / "stats.py"
    folder = course.upload({"stats.py": None})
    (folder / "stats.py").symlink_to(target)
    assert (course.grade(folder).status, course.grade(folder).score) == (Status.REFUSED, 0)
    with pytest.raises(Refusal, match="link"):
        taken({"a.tgz": tar_bytes({"stats.py": target})})
    assert "helper.py" not in taken({"a.tgz": tar_bytes(WORK | {"helper.py": target})}).files


def test_a_tar_is_refused_by_its_stated_size_and_a_zip_is_never_unpacked():
    (entry := tarfile.TarInfo("huge.bin")).size = upload.MAX_UNPACKED_BYTES + 1
    with pytest.raises(Refusal, match="more than 2 GB"):
        taken({"a.tar": entry.tobuf()})
    with zipfile.ZipFile(buffer := io.BytesIO(zip_bytes(WORK)), "a") as archive:
        archive.writestr("huge.bin", b"")
        archive.infolist()[-1].file_size = entry.size
    assert taken({"a.zip": buffer.getvalue()}).files == WORK


def test_other_limits(monkeypatch):
    nested = WORK
    for _ in range(upload.MAX_ARCHIVE_DEPTH + 1):
        nested = {"a.zip": zip_bytes(nested)}
    monkeypatch.setattr(upload, "MAX_ENTRIES", 100)
    for files, words in [
        (nested, "archives deep"),
        ({"a.zip": zip_bytes(inside("/".join("d" * 50), WORK))}, "nested more than"),
        ({"a.zip": zip_bytes({str(number): b"" for number in range(101)})}, "more than 100 files"),
        ({"stats.py": b"#" * (members.MAX_SOURCE_BYTES + 1)}, "larger than the limit"),
        ({"notes.txt": b""}, r"Found none of stats.py, shapes.py. The upload has: notes.txt"),
    ]:
        with pytest.raises(Refusal, match=words):
            taken(files)


@pytest.mark.parametrize(("folder", "is_zipped", "lost"), [("hw/code", True, []), ("hw", True, [5]), ("hw", False, [])])
def test_whole_project_keeps_its_folders(tmp_path, folder, is_zipped, lost):
    stencil, files = inside("code", STENCIL), inside(folder, WORK)
    config = Config("Toy", Files(list(stencil)), CONFIG.questions, hand_in=HandInRules(format_penalty=5, whole=True))
    submission = take_in(write_files(tmp_path, {"a.zip": zip_bytes(files)} if is_zipped else files), config, stencil)
    assert (submission.files, [one.points for one in submission.deductions]) == (inside("code", WORK), lost)


RAR, SEVEN_ZIP = b"Rar!\x1a\x07\x01\0" + bytes(40), b"7z\xbc\xaf\x27\x1c" + bytes(40)
CHECKPOINT = zip_bytes({"archive/data.pkl": b"\x80\x02", "archive/code/__torch__/stats.py": OTHER})
NOT_NEEDED = [
    {"checkpoint.pth.tar": zip_bytes({"archive/data.pkl": b"\x80\x02"})},
    {"checkpoint.pth.tar": b"\x80\x02\x8a\nl\xfc\x9cF" * 100},
    {"model.pt": CHECKPOINT},
    {"empty.zip": b"", "cut.zip": zip_bytes(WORK)[:99], "cut.tgz": tar_bytes(WORK)[:99], "none.zip": zip_bytes({})},
    {"data.rar": RAR, "data.7z": SEVEN_ZIP},
    {"a.zip": zip_bytes({"b.zip": zip_bytes({"c.zip": zip_bytes({"d.zip": zip_bytes({})})})})},
    {"pyvenv.cfg": b"", "bin/stats.py": OTHER, "Scripts/tool.py": OTHER, "lib/python3.11/os.py": b""},
    {"conda-meta/history": b"", "lib/python3.11/stats.py": OTHER},
    {"assignment.toml.bak": b"", "checks/assignment.toml": b"", "checks/public/stats.py": OTHER},
    {"Untitled.ipynb": b"", "stats.py.pdf": b"%PDF"},
]


@pytest.mark.parametrize("more", NOT_NEEDED)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_what_is_not_needed_changes_nothing(more, is_zipped):
    files = inside("hw", WORK | more)
    submission = taken({"hw.zip": zip_bytes(files)} if is_zipped else files)
    assert (submission.files, submission.notes) == (WORK, [])


def test_of_many_copies_the_nearest_is_graded():
    copies = {f"runs/{number}/stats.py": OTHER for number in range(60)}
    assert taken(WORK | copies).files["stats.py"] == WORK["stats.py"]


def test_a_data_set_cannot_use_up_the_limits(monkeypatch):
    monkeypatch.setattr(upload, "MAX_ENTRIES", 100)
    data = zip_bytes({f"{number}.png": b"" for number in range(200)})
    assert taken({"a_data.zip": data, "code.zip": zip_bytes(WORK)}).files == WORK


@pytest.mark.parametrize("name", ["hw.zip", "hw.tar", "hw.rar", "hw", "hw.tar-1.gz", "hw.zip.txt"])
@pytest.mark.parametrize("pack", [zip_bytes, tar_bytes])
def test_an_archive_is_told_by_its_content(name, pack):
    assert taken({name: pack(WORK)}).files == WORK


def test_an_archive_is_still_a_member(tmp_path):
    with upload.Upload() as opened:
        found = opened.members(write_files(tmp_path, {"a.zip": zip_bytes({"best.pth.tar": CHECKPOINT})}))
        assert [one.read() for one in found if one.path.name == "best.pth.tar"] == [CHECKPOINT]


@pytest.mark.parametrize(("name", "content", "kind"), [("a.rar", RAR, "RAR"), ("a.zip", SEVEN_ZIP, "7-Zip")])
def test_a_format_that_cannot_be_opened_is_named(name, content, kind):
    with pytest.raises(Refusal, match=f"{name} is a {kind} archive"):
        taken({name: content})
    notes = taken({name: content, "stats.py": WORK["stats.py"]}).notes
    assert [kind in note.text for note in notes if note.doubt == "hold"] == [True]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp949"])
def test_source_that_python_cannot_decode(course, encoding):
    result = course.grade(course.upload({"stats.py": f"{STATS}NAME = '평균'".encode(encoding)}))
    assert result.score == 2 and "save it as UTF-8" in result.checks_of("mean")[0].problem
    assert [note.doubt for note in result.notes if "save it as UTF-8" in note.text] == ["hold"]


@pytest.mark.parametrize(
    "name",
    [
        "stats-5d8f0c3e-7b1a-4c52-9e0d-2f6a1b3c4d5e.py",
        "stats - Kopie (2).py",
        "Copie de stats.py",
        "stats - 복사본.py",
        "stats.py의 사본",
        "stats のコピー.py",
        "kim_final.py",
        "my answer.txt",
    ],
)
def test_a_file_is_chosen_by_what_it_defines(name):
    submission = taken(STENCIL | {name: WORK["stats.py"], "shapes.py": WORK["shapes.py"], "plots.py": b"def plot(): 0"})
    assert submission.files == WORK | {"plots.py": b"def plot(): 0"}
    assert not any(note.doubt for note in submission.notes)


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source, "metadata": {}} for source in sources]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}).encode()


@pytest.mark.parametrize("other", [b"", notebook(), notebook("print(1)")])
def test_a_scratch_notebook_is_no_rival_of_a_renamed_one(tmp_path, other):
    config = Config("Toy", Files(["hw.ipynb"]), CONFIG.questions)
    write_files(tmp_path, {"Untitled.ipynb": other, "Kim.ipynb": notebook("def mean(): return 7")})
    submission = take_in(tmp_path, config, {"hw.ipynb": notebook("def mean(): ...")})
    assert b"return 7" in submission.files["hw.py"] and not submission.unusable


@pytest.mark.parametrize("name", ["stats (1).py", "stats_old.py", "old/stats.py"])
def test_a_differing_version_that_is_passed_over_asks_for_a_look(name):
    submission = taken(WORK | {name: OTHER})
    assert submission.files["stats.py"] == WORK["stats.py"]
    assert [(note.doubt, name in note.text) for note in submission.notes] == [("look", True)]
    assert not taken(WORK | {name: b"# the same\n" + WORK["stats.py"]}).notes


def test_a_module_that_the_graded_file_imports_is_no_other_version():
    files = WORK | {"stats.py": b"from mine import *", "mine.py": WORK["stats.py"]}
    assert taken(files).files == files and not any(note.doubt for note in taken(files).notes)


@pytest.mark.parametrize("name", ["report - Kopie.pdf", "Report (2).PDF", "kim_1_2_report-1.pdf"])
def test_a_required_file_is_found_under_a_copys_name(name):
    assert matches_pattern(PurePosixPath(name), "report.pdf")
    assert not matches_pattern(PurePosixPath(name), "port.pdf") and not matches_pattern(PurePosixPath(name), "*.png")


def test_a_file_with_a_similar_name_is_not_a_locked_file(tmp_path):
    config = Config("Toy", Files(["stats.py"], locked=["shapes.py"]), CONFIG.questions)
    write_files(tmp_path, {"stats.py": WORK["stats.py"], "shapes-plots.py": b"def plot(): 0"})
    assert not take_in(tmp_path, config, STENCIL).notes
    write_files(tmp_path, {"shapes - Kopie.py": WORK["shapes.py"] + b"x = 1"})
    assert "shapes.py was modified" in take_in(tmp_path, config, STENCIL).notes[-1].text


@pytest.mark.parametrize(("late", "is_graded"), [(OTHER, True), (b"def plot(): 0", False)])
def test_the_latest_version_counts_where_the_order_is_known(late, is_graded):
    order = json.dumps({"stats.py": 1, "stats - Kopie.py": 2})
    submission = taken(WORK | {"stats - Kopie.py": late, members.ORDER: order})
    assert submission.files["stats.py"] == (late if is_graded else WORK["stats.py"])
