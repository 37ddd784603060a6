"""Each LMS's download, sheet and import file."""

from io import BytesIO
from pathlib import PurePosixPath

import pytest
import yaml
from classroom import LATE, Batch, config
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.batch import lms
from mlgrade.batch.download import Work, open_download
from mlgrade.errors import UsageError
from mlgrade.files import list_tree, zip_bytes
from mlgrade.intake.members import Member

either_way = pytest.mark.parametrize("zipped", [False, True])

GRADESCOPE = {
    "assignment_1_export/submission_metadata.yml": """\
---
submission_10:
  :submitters:
  - &kim
    :name: !binary |-
      6rmA
    :sid: '0012'
    :email: a@example.edu
  - :name: No
    :email: b@example.edu
    section_name: A
  :created_at: 2024-12-19 15:00:05.746365000 Z
  :results:
    tests: [{name: x, score: 1.0}]
  :history: []
submission_9:
  :submitters: [*kim]
  :created_at: 2024-12-01 00:00:00.000000000 Z
submission_11:
  :submitters:
  - :name: C
    :sid:
    :email: c@example.edu
  :created_at: 2024-12-19 14:59:59.000000000 Z
""",
    "assignment_1_export/submission_10/code/hw.py": "6",
    "assignment_1_export/submission_9/hw.py": "0",
    "assignment_1_export/submission_11/hw.py": "1",
}
CANVAS = {
    "oneann_101_9001_hw.py": "1",
    "oneann_101_9007_hw-1.py": "5",
    "oneann_101_9002_report_2_3.pdf": "",
    "team_2_LATE_102_9003_hw.py": "6",
    "threecy_103_9004_hw.py": "error",
    "fourdi_104_text.html": "",
}
GRADEBOOK = """\
Student,ID,SIS User ID,SIS Login ID,Integration ID,Section,HW 10 (6),HW 1 (7),Final Score
,,,,,,,Manual Posting,
    Points Possible,,,,,,5.00,100.00,(read only)
"One, Ann",101,12,ann,,A,3,,60
"Two, Bo",102,13,b@example.edu,,A,3,,60
"Three, Cy",103,14,cy,,A,3,,60
"Four, Di",104,15,di,,A,3,EX,60
"Five, Ed",105,16,ed,,A,3,,60
"""
MOODLE = {
    "김 하나_501_assignsubmission_file_/hw.py": "6",
    "김 하나_501_assignsubmission_onlinetext_/onlinetext.html": "",
    "Bo Two_502_assignsubmission_file_hw.py": "1",
    "Cy Three_503_assignsubmission_file/work/hw.py": "error",
}
WORKSHEET = """\ufeff\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,Last modified (submission),\
Last modified (grade),Feedback comments
Participant 501,김 하나,a@example.edu,Submitted,,20.00,Yes,"Friday, 20 December 2024, 12:01 AM",-,- good
Participant 502,Bo Two,b@example.edu,Submitted,9.00,20.00,Yes,"Thursday, 19 December 2024, 11:59 PM",-,
Participant 503,Cy Three,c@example.edu,Submitted,,20.00,Yes,"Thursday, 19 December 2024, 1:00 PM",-,
Participant 504,=1+1,d@example.edu,No submission,,20.00,Yes,-,-,
"""


@either_way
def test_gradescope_groups_resubmissions_and_times(tmp_path, zipped):
    batch = Batch(tmp_path, GRADESCOPE, more=LATE, zipped=zipped)
    assert batch.totals == {"a@example.edu": "8", "b@example.edu": "8", "c@example.edu": "5"}
    assert {row["name"] for row in batch.grades.values()} == {"김", "No", "C"}


def test_gradescope_grades_go_to_another_lms_by_student_number_or_email(tmp_path):
    batch = Batch(tmp_path, GRADESCOPE, GRADEBOOK)
    assert [(row[1], row[-1]) for row in batch.rows("canvas-import.csv")[2:]] == [("101", "50"), ("102", "50")]
    assert "Not in the LMS's sheet" in batch.grades["c@example.edu"]["reason"]


@either_way
def test_canvas_without_a_sheet(tmp_path, zipped):
    batch = Batch(tmp_path, CANVAS, more=LATE, zipped=zipped)
    assert batch.totals == {"101": "9", "102": "10", "103": "", "104": "0"}
    assert "the last, hw-1.py" in batch.grades["101"]["reason"] and "marks this late" in batch.grades["102"]["reason"]
    assert batch.rows("canvas-import.csv") == [
        ["Student", "ID", "Section", "HW 1"],
        ["Points Possible", "", "", "20"],
        ["oneann", "101", "", "9"],
        ["team_2", "102", "", "10"],
    ]


def test_canvas_gets_one_column_without_errors_or_the_excused(tmp_path):
    batch = Batch(tmp_path, CANVAS, GRADEBOOK)
    assert batch.grades["105"]["status"] == "no submission" and "scaled from 20" in batch.notices
    assert batch.rows("canvas-import.csv") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "HW 1 (7)"],
        ["Points Possible", "", "", "", "", "100"],
        ["One, Ann", "101", "12", "ann", "A", "45"],
        ["Two, Bo", "102", "13", "b@example.edu", "A", "50"],
    ]


def test_canvas_takes_another_title_only_if_it_is_the_only_one(tmp_path):
    batch = Batch(tmp_path, CANVAS, GRADEBOOK.replace("HW 1 (7)", "Networks (7)"))
    assert batch.rows("canvas-import.csv")[0][-1] == "HW 1" and "it will ask" in batch.notices
    batch = Batch(tmp_path, CANVAS, GRADEBOOK.replace("HW 1 (7)", "Networks (7)").replace("HW 10 (6)", "Notes"))
    assert batch.rows("canvas-import.csv")[0][-1] == "Networks (7)" and 'go to "Networks (7)"' in batch.notices


def test_a_partner_shares_the_work_and_the_sheet_is_remembered(tmp_path):
    Batch(tmp_path, CANVAS, GRADEBOOK)
    assert Batch(tmp_path, CANVAS, manual="id,partner\ned,102").totals["105"] == "10"


@either_way
def test_moodle_fills_in_the_worksheet(tmp_path, zipped):
    batch = Batch(tmp_path, MOODLE, WORKSHEET, more=LATE, zipped=zipped)
    expected = WORKSHEET[1:].replace("Submitted,,", "Submitted,8,", 1).replace("9.00", "5").replace("=1", "'=1")
    assert batch.text("moodle-import.csv") == expected


def test_moodle_needs_the_worksheet_of_this_assignment(tmp_path):
    with pytest.raises(UsageError, match="Nobody in the LMS's sheet"):
        Batch(tmp_path, MOODLE, WORKSHEET.replace("Participant 5", "Participant 6"))
    batch = Batch(tmp_path, MOODLE)
    assert "add --sheet" in batch.notices and not list(batch.out.glob("moodle*"))


def test_moodle_teams_in_another_language(tmp_path):
    sheet = """\
        ID;Vollständiger Name;Status;Gruppe;Bewertung;Bestwertung;Änderbar;Zuletzt (Abgabe);Zuletzt (Bewertung)
        Teilnehmer/in1;A;-;Team_Rot;;20,00;Ja;-;-
        Teilnehmer/in2;B;-;Team_Rot;;20,00;Ja;-;-
        Teilnehmer/in3;C;-;Team Blau;;20,00;Ja;-;-
    """
    batch = Batch(tmp_path, {"Team Rot_3_assignsubmission_file/hw.py": "5.5"}, sheet)
    assert [row[4] for row in batch.rows("moodle-import.csv")] == ["Bewertung", "9,5", "9,5", ""]


def test_markus_groups_and_both_imports(tmp_path):
    sheet = """\
        Group name,User name,Last name,First name,Final grade,Q1,Q2,Report,Bonus/Deductions
        ,,,Out of,20,6,4,10,
        group_01,ann,One,Ann,,,,,
        group_01,bo,Two,Bo,,,,,
        cy,cy,Three,Cy,,,,,
        di,di,Four,Di,,,,,
    """
    files = {"group_01/hw.py": "5 loops", "cy/hw.py": "error", "di/hw.py": "6"}
    batch = Batch(tmp_path, files, sheet, manual="id,override,reason\ndi,1,Copied")
    assert batch.rows("markus-criteria.csv") == [["Group name", "Q1", "Q2"], ["", "6", "4"], ["group_01", "5", "0"]]
    assert batch.rows("markus-spreadsheet.csv")[1:] == [["", "20"], ["ann", "5"], ["bo", "5"], ["di", "1"]]
    assert "markus-spreadsheet.csv: di." in batch.notices


@either_way
def test_a_plain_folder(tmp_path, zipped):
    files = {"a/hw.py": "1", "b.py": "2", "b (1).py": "3", "c/.keep": "", "notes.txt": "", "__MACOSX/a/hw.py": ""}
    batch = Batch(tmp_path, {f"class/{name}": text for name, text in files.items()}, zipped=zipped)
    assert batch.totals == {"a": "5", "b": "7", "c": "0"} and "nobody's submission: notes.txt" in batch.notices


def test_a_class_of_one(tmp_path):
    assert Batch(tmp_path, {"a/code/hw.py": "1", "a/report.pdf": ""}).totals == {"a": "5"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"hw.py": "1"}, "one submission, not a class"),
        ({"notes.txt": ""}, "Found no submissions"),
        ({"submission_metadata.yml": "a: [", "submission_1/hw.py": ""}, "cannot be read"),
    ],
)
def test_what_is_not_a_class(tmp_path, files, words):
    with pytest.raises(UsageError, match=words):
        Batch(tmp_path, files)


def test_no_name_in_a_zip_leads_outside(tmp_path):
    (tmp_path / "class.zip").write_bytes(zip_bytes({"a/../../x.py": b"", "/a/y.py": b"", "a\\..\\..\\z.py": b""}))
    with open_download(tmp_path / "class.zip") as members:
        Work.read(members).write(tmp_path / "deep/work")
    assert list(list_tree(tmp_path)) == ["class.zip", "deep/work/a/y.py"]


def owners(names):
    members = [Member(PurePosixPath(name), 0, lambda: None) for name in names]
    download = lms.read_download(members, config(), None, None)
    return download.lms, {one.id: [str(file.path) for file in one.hand_in.files] for one in download.students}


FILES = st.dictionaries(
    st.integers(100, 10**7).map(str), st.text("ab12_ ", min_size=1).map("{}.pdf".format), min_size=1
)


@given(FILES, st.sampled_from(["ann", "é김", "ann_LATE", "team_2", "team_12_LATE", "late"]))
def test_any_canvas_name(files, owner):
    names = [f"{owner}_{id}_98765_{file}" for id, file in files.items()]
    assert owners(names) == ("canvas", {id: [file] for id, file in files.items()})


@given(
    FILES,
    st.sampled_from(["Ann One", "김 하나", "20241234_Ann O'Two Jr.", "Group 7"]),
    st.sampled_from(["/", "_/", "_"]),
)
def test_any_moodle_name(files, owner, joint):
    names = [f"{owner}_{id}_assignsubmission_file{joint}{file}" for id, file in files.items()]
    assert owners(names) == ("moodle", {id: [file] for id, file in files.items()})


@given(st.lists(st.text(max_size=8), min_size=1, max_size=3))
def test_any_gradescope_name(names):
    people = [{":name": name, ":email": f"{index}@example.edu"} for index, name in enumerate(names)]
    text = yaml.safe_dump({"submission_1": {":submitters": people}}).encode()
    members = [Member(PurePosixPath("submission_metadata.yml"), len(text), lambda: BytesIO(text))]
    assert [one.name for one in lms.read_download(members, config(), None, None).students] == names


@pytest.mark.parametrize("name", ["hw (1).py", "hw-7.py", "hw-5d8f0c3e-7b1a-4c52-9e0d-2f6a1b3c4d5e.py", "hw (2)-1.py"])
def test_on_canvas_the_latest_upload_counts(tmp_path, name):
    batch = Batch(tmp_path, {"ann_101_9003_hw.py": "1", f"ann_101_9009_{name}": "6", f"bo_102_9004_{name}": "5"})
    assert batch.totals == {"101": "10", "102": "9"}
    assert name in batch.grades["101"]["reason"] and not batch.grades["102"]["reason"]


@pytest.mark.parametrize(
    ("manual", "grade"), [(None, "10"), ("id,Report\n102,9.5", "9.75"), ("id,override,reason\n102,15,Agreed", "7.5")]
)
def test_a_column_for_the_autograded_points_never_overflows(tmp_path, manual, grade):
    batch = Batch(tmp_path, CANVAS, GRADEBOOK.replace("100.00", "10.00"), manual)
    assert {row[1]: row[-1] for row in batch.rows("canvas-import.csv")}["102"] == grade


@pytest.mark.parametrize("name", ["kim.rar", "kim.7z", "kim.tar-1.gz", "kim"])
def test_an_archive_of_any_kind_gets_a_row_and_no_zero_is_exported(tmp_path, name):
    batch = Batch(tmp_path, {name: b"Rar!\x1a\x07\x01\0", "a/hw.py": "1", "marks.xlsx": zip_bytes({"xl/a.xml": b""})})
    assert (batch.grades["kim"]["status"], batch.rows("markus-spreadsheet.csv")[2:]) == ("refused", [["a", "5"]])
    assert "nobody's submission: marks.xlsx" in batch.notices


DUE, LATER = "Thursday, 19 December 2024, 11:59 PM", "Monday, 23 December 2024, 11:59 PM"
SUNDAY, GERMAN = "Sunday, 22 December 2024, 2:27 PM", "Montag, 23. Dezember 2024, 23:59"


@pytest.mark.parametrize(
    ("status", "due", "submitted", "total", "words"),
    [
        ("Submitted for grading -  - ", DUE, SUNDAY, "4", ""),
        (f"Submitted for grading - Extension granted until: {LATER} -  - ", DUE, SUNDAY, "10", ""),
        (f"Submitted for grading\nExtension granted until: {LATER}\n", "", SUNDAY, "10", ""),
        ("Submitted - Extension granted until: Saturday, 21 December 2024, 3:00 PM", DUE, SUNDAY, "8", ""),
        ("Submitted for grading", LATER, SUNDAY, "10", ""),
        ("Submitted for grading", "Wednesday, 18 December 2024, 11:59 PM", DUE, "8", "earlier than late.due"),
        ("Draft (not submitted) -  - ", DUE, DUE, "10", "a draft"),
        ("Submitted for grading", DUE, GERMAN, "10", f'"{GERMAN}" is not a date'),
        ("Submitted for grading", GERMAN, SUNDAY, "10", "enter `due`"),
        (f"Abgegeben - Verlängerung gewährt bis: {GERMAN}", DUE, SUNDAY, "10", "may hold an extension"),
        ("Submitted for grading", DUE, "01/02/2025 10:00", "10", "more than one date"),
        ("No submission", DUE, "-", "10", "does not say when"),
    ],
)
def test_moodle_extensions_due_dates_and_drafts(tmp_path, status, due, submitted, total, words):
    sheet = (
        "Identifier,Full name,Status,Due date,Grade,Maximum grade,Last modified (submission),Feedback comments\n"
        f'Participant 1,A,"{status}","{due}",,20.00,"{submitted}",\n'
    )
    batch = Batch(tmp_path, {"A_1_assignsubmission_file/hw.py": "6"}, sheet, more=LATE)
    assert batch.totals == {"1": total} and words in batch.grades["1"]["reason"]
    assert f"Needs a look ({int(bool(words))})" in batch.text("class.html")
    manual = "id,due,submitted\n1,2024-12-30,2024-12-29"
    assert ("a draft" in words) == ("look (1)" in Batch(tmp_path, {}, manual=manual, more=LATE).text("class.html"))
