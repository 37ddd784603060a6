"""Uploads as they really come."""

import io
import tarfile
import tempfile
import unicodedata
import zipfile
from pathlib import Path

import pytest
from conftest import SHAPES, STATS, write_files
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.course.config import Config, Files, HandInRules, Question
from mlgrade.files import zip_bytes
from mlgrade.intake import members, upload
from mlgrade.intake.members import Refusal
from mlgrade.intake.take_in import take_in
from mlgrade.result import Status

CONFIG = Config("Toy", Files(["stats.py", "shapes.py"]), [Question("all", 1)])
STENCIL = {"stats.py": b"def mean(): ...\n", "shapes.py": b"def area(): ...\n"}
WORK = {"stats.py": STATS.encode(), "shapes.py": SHAPES.encode()}
OTHER = b"def mean(): return 'another version'\n"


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
def test_escaping_member_is_refused(name, pack):
    with pytest.raises(Refusal, match="outside its own folder"):
        taken({"a.zip" if pack is zip_bytes else "a.tgz": pack(WORK | {name: b""})})


def test_links_are_never_followed(course):
    target = course.solution / "stats.py"
    folder = course.upload({"stats.py": None})
    (folder / "stats.py").symlink_to(target)
    assert (course.grade(folder).status, course.grade(folder).score) == (Status.REFUSED, 0)
    with pytest.raises(Refusal, match="link"):
        taken({"a.tgz": tar_bytes({"stats.py": target})})
    assert "helper.py" not in taken({"a.tgz": tar_bytes(WORK | {"helper.py": target})}).files


def test_archive_is_refused_by_its_stated_size_without_unpacking():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("huge.bin", b"")
        archive.infolist()[0].file_size = upload.MAX_UNPACKED_BYTES + 1
    with pytest.raises(Refusal, match="more than 2 GB"):
        taken({"a.zip": buffer.getvalue()})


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
