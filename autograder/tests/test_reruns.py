"""Running a batch again into the same folder: nothing is forgotten, and every change of a total is told."""

import shutil

import pytest
from classroom import LATE, Batch, check, result_of
from test_lms import GRADEBOOK, MOODLE, WORKSHEET

from mlgrade.batch.folder import claimed
from mlgrade.errors import UsageError
from mlgrade.result import Result

FIRST = {"ann_101_1_hw.py": "6", "bo_102_2_hw.py": "1"}
SECOND = {"bo_LATE_102_3_hw.py": "5", "cy_LATE_103_4_hw.py": "2"}
MANUAL = "id,Report\n101,10\n102,10\n103,10"


def exported(batch):
    return {row[1]: row[-1] for row in batch.rows("canvas-import.csv")[2:]}


@pytest.mark.parametrize("name", ["export", "late.zip"])
def test_a_download_of_the_late_students_adds_to_the_class(tmp_path, name):
    batch = Batch(tmp_path, FIRST, GRADEBOOK, MANUAL)
    assert exported(batch) == {"101": "100", "102": "75"} and batch.grades["103"]["status"] == "held"
    shutil.rmtree(tmp_path / "export")
    batch = Batch(tmp_path, SECOND, name=name, zipped=name != "export")
    assert exported(batch) == {"101": "100", "102": "95", "103": "80"} and "hand-ins count: 101" in batch.notices
    assert batch.changes.keys() == {"102", "103"} and batch.changes["102"] == "15 to 19 (+4): a new hand-in; Q1 1 to 5."


def test_the_first_download_does_not_undo_the_second(tmp_path):
    Batch(tmp_path, FIRST)
    Batch(tmp_path, SECOND, name="late")
    batch = Batch(tmp_path, FIRST)
    assert batch.totals == {"101": "10", "102": "9", "103": "6"} and "later hand-in" in batch.grades["102"]["reason"]
    (batch.out / batch.grades["102"]["reason"].rpartition(" ")[2].rstrip(".")).unlink()
    next(batch.out.glob("hand-ins/103-*")).unlink()
    batch = Batch(tmp_path, FIRST)
    assert batch.totals == {"101": "10", "102": "5"} and batch.changes["103"] == "6 to none: no longer in the class."


def test_a_download_of_another_assignment_is_undone_by_the_right_one(tmp_path):
    Batch(tmp_path, FIRST)
    assert exported(Batch(tmp_path, {"ann_101_7_other.py": "", "bo_102_8_other.py": ""}, name="wrong")) == {}
    assert exported(Batch(tmp_path, FIRST)) == {"101": "10", "102": "5"}


@pytest.mark.parametrize("folder", ["102", "b@example.edu"])
def test_work_that_came_by_email(tmp_path, folder):
    Batch(tmp_path, FIRST, GRADEBOOK)
    assert exported(Batch(tmp_path, {f"{folder}/hw.py": "6"}, name="email")) == {"101": "50", "102": "50"}


def test_deleting_the_results_forgets_nothing_else(tmp_path):
    first = Batch(tmp_path, MOODLE, WORKSHEET, more=LATE)
    shutil.rmtree(first.out / "results")
    with pytest.raises(UsageError, match="holds the grades of hw"), claimed(first.out, "other"):
        pass
    again = Batch(tmp_path, MOODLE, more=LATE)
    assert (again.grades, again.changes) == (first.grades, {}) and (again.out / "moodle-import.csv").exists()


def test_a_wrong_sheet_does_not_replace_the_remembered_one(tmp_path):
    Batch(tmp_path, MOODLE, WORKSHEET)
    with pytest.raises(UsageError, match="Nobody in the LMS's sheet"):
        Batch(tmp_path, MOODLE, WORKSHEET.replace("Participant 5", "Participant 6"))
    assert "504" in Batch(tmp_path, MOODLE).grades


def test_each_change_has_its_reason(tmp_path):
    files = {f"{id}/hw.py": f"3 {id}" for id in "abcde"}

    def regraded(files):
        is_a = files["hw.py"] == b"3 a"
        return Result(assignment="", checks=[check("Q1", 6, 6), check("Q2", 4, 4)]) if is_a else result_of(files)

    Batch(tmp_path, files, more=LATE)
    manual = "id,override,Q1,submitted,reason\nb,2,,,Copied\nc,,5,,Read by eye\nd,,,2024-12-20,"
    batch = Batch(tmp_path, files, manual=manual, more=LATE, results=regraded)
    assert batch.changes == {
        "a": '7 to 10 (+3): Q1 3 to 6 on a regrade: "Q1" +3.',
        "b": "7 to 2 (-5): override none to 2.",
        "c": "7 to 9 (+2): Q1 3 to 5, by staff.",
        "d": "7 to 5.6 (-1.4): now late (-20% from the total).",
    }
    assert "since the last run (4)" in batch.text("class.html")
    again = Batch(tmp_path, files, more=LATE, results=regraded)
    assert not again.changes and [row[1] for row in again.rows("changes.csv")] == ["id", *"abcd"]


def test_a_folder_that_has_kept_no_hand_ins(tmp_path):
    """As version 0.2.0 left it."""
    out = tmp_path / "out"
    (out / "results").mkdir(parents=True)
    (out / "results/assignment.txt").write_text("hw")
    (out / "results/lms-sheet.csv").write_text(GRADEBOOK)
    (out / "manual.csv").write_text("id,name,Report (10),partner\n101,,9,\n102,,8,\n105,,7,101\n")
    (out / "grades.csv").write_text(
        "\ufeffid,name,Q1,Q2,Report,deductions,total,status,reason\n"
        "101,,6,4,9,0,19,graded,\n102,,0,4,8,0,12,graded,\n105,,6,4,7,0,17,graded,\n104,,,,,,,no submission,\n"
    )
    with pytest.raises(UsageError, match="has grades for 101, 105, who are not in this download"):
        Batch(tmp_path, SECOND, name="late", manual=(out / "manual.csv").read_text().replace(",7,101", ",7,"))
    batch = Batch(tmp_path, FIRST, manual="id,name,Report (10),partner\n101,,9,\n102,,8,\n105,,7,101\n")
    assert exported(batch) == {"101": "95", "102": "65", "105": "85"}
    assert batch.changes == {"102": "12 to 13 (+1): Q1 0 to 1."}
