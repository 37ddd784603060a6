"""The staff's sheet, and the tables that it is read and written as."""

import csv
import io
from datetime import UTC, datetime

import pytest
from classroom import LATE, Batch, check, config
from hypothesis import given
from hypothesis import strategies as st

from mlgrade.batch.manual import set_cells
from mlgrade.batch.roster import Person
from mlgrade.batch.table import csv_bytes, number_text, read_number, read_table, read_time
from mlgrade.errors import UsageError
from mlgrade.result import Measurement, Result

CLASS = {"007/hw.py": "6", "b/hw.py": "3 loops", "c/hw.py": "error"}


def columns(row, names):
    return [row[name] for name in names.split()]


def test_the_blank_sheet_is_made_once_and_changes_no_total(tmp_path):
    batch = Batch(tmp_path, CLASS)
    assert batch.totals == {"007": "10", "b": "3", "c": ""} and "No total includes Report" in batch.notices
    assert batch.rows("manual.csv")[0][:4] == ["id", "name", "Report (10)", "override"]
    filled = batch.text("manual.csv").replace("007,,", "007,,8").encode()
    batch = Batch(tmp_path, {"d/hw.py": "1"}, manual=filled)
    assert batch.totals["007"] == "18" and "add rows for: d" in batch.notices
    assert (batch.out / "manual.csv").read_bytes() == filled


@pytest.mark.parametrize(
    "manual",
    [
        b"id,Report\n007,7.5\nb,0",
        b'id,Report (10)\r\n007,"7,5"\r\nb,0.00\r\n',
        b"\xef\xbb\xbfREPORT;notes;ID;;\n;;;;\n7,5;a, b, c;7;;\n\n0;;B\n",
        b"sep=;\nMarks for HW 1\n\nid;report\n007; 7,50 \nid;report\nb;0\n",
        "id,Report \uff0810\uff09\n007,\uff17\uff0e\uff15\n\uff42,0E+00".encode(),
        b'id,Report,notes\n007,7.5,"two\nlines, b"\nb,"0" ,"good" work',
        b"id\tReport\r007\t7.5\rb\t0\r",
    ],
)
def test_the_sheet_is_read_as_spreadsheets_save_it(tmp_path, manual):
    assert Batch(tmp_path, CLASS, manual=manual).totals == {"007": "17.5", "b": "3", "c": ""}


def test_a_student_who_is_not_marked_yet_is_not_exported(tmp_path):
    batch = Batch(tmp_path, CLASS, manual="id,Report\n007,5")
    assert batch.grades["b"]["status"] == "awaiting manual points"
    assert batch.rows("markus-spreadsheet.csv")[2:] == [["007", "15"]]


def test_overrides_and_waivers(tmp_path):
    assert columns(Batch(tmp_path, CLASS).grades["b"], "Q1 Q2 deductions total") == ["3", "0", "0", "3"]
    manual = "id,override,waive,Q1,reason\n007,0,,,Copied\nb,,No loops,,Only prints\nc,,,5,Read by eye"
    batch = Batch(tmp_path, CLASS, manual=manual)
    assert batch.totals == {"007": "0", "b": "7", "c": "9"} and batch.grades["c"]["status"] == "graded"
    for id, reason, total in [("007", "Copied", 0), ("b", "Only prints", 7), ("c", "Read by eye", 9)]:
        feedback = batch.text(f"feedback/{id}.html")
        assert reason in batch.grades[id]["reason"] and reason in feedback and f"Score: {total}/" in feedback


def test_lateness_takes_its_share_of_the_whole_total(tmp_path):
    manual = """\
        id,Report,submitted,due,waive,reason
        a,10,2024-12-21 00:00,,,
        b,10,2024-12-21 00:00,20 Dec 2024,,
        c,10,2024-12-21 00:00,,late,Ill
        d,10,2024-12-19T14:59:30Z,,,
        e,10,,,,
    """
    batch = Batch(tmp_path, {f"{id}/hw.py": "6" for id in "abcde"}, manual=manual, more=LATE)
    assert batch.totals == {"a": "12", "b": "16", "c": "20", "d": "20", "e": "20"}
    assert batch.grades["a"]["deductions"] == "8" and "40% of the whole total" in batch.grades["a"]["reason"]
    assert "No submission time is known" in batch.grades["e"]["reason"]


@pytest.mark.parametrize(
    ("manual", "words"),
    [
        ("id,Report\nb,11\n007,ten", r"(?s)row 2, Report: '11' is not a number from 0 to 10.*row 3"),
        ("id,Report\nb,7,5", "row 2, column 3: '5' is in a column without a title"),
        ("id,Reprot\nb,1", "Did you mean 'Report'"),
        ("id,Report\nbb,1", "'bb' is nobody"),
        ("id,Report\nb,1\nb,2", "row 3, id: 'b' has another row"),
        ("id,override\nb,1", "needs a reason"),
        ("id,waive\nb,late", "needs a reason"),
        ("id,waive,reason\nb,loops,x", "The rules are: .*no_loops"),
        ("id,due\nb,01/02/2025", "more than one date"),
        ("id,due\nb,24.12.21", "more than one date"),
        ("id,due\nb,2025-01-02 10:00 CST", "is not a date and time"),
        ('id,Report,notes\nb,1,"see page 3\n007,2,\n', "row 2: a quote"),
        ('id,Report,notes\nb,1,"see page 3\n007,2,"good"\n', "row 2: a quote"),
        ('id,Report,notes\nb,1,"see page 3\n007,2,a plot of 12"\n', "row 2: a quote"),
        ('id,notes,Report\n007,,1\nb,"ok,2', "row 3: a quote"),
        ("student,Report\nb,1", "no header row"),
        ("id,Report\nb,1".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_mistake_in_the_sheet_is_named(tmp_path, manual, words):
    with pytest.raises(UsageError, match=words):
        Batch(tmp_path, CLASS, manual=manual, more=LATE)


def test_names_stay_text(tmp_path):
    batch = Batch(tmp_path, {"=1+1/hw.py": "6", "<b>/hw.py": "5 loops", "_b_/hw.py": "4"})
    assert batch.totals == {"'=1+1": "10", "<b>": "5", "_b_": "8"}
    assert "&lt;b&gt;</a>" in batch.text("class.html") and len(list(batch.out.glob("feedback/*"))) == 3
    assert all(",=" not in f",{line}" for path in batch.out.glob("*.csv") for line in batch.text(path.name).split())
    filled = batch.text("manual.csv").replace("'=1+1,,", "'=1+1,,2")
    assert Batch(tmp_path, {}, manual=filled).totals["'=1+1"] == "12"


def test_the_class_page_counts_and_feedback_keeps_secrets(tmp_path):
    values = iter([0.97, 0.9, 0.1, float("nan")])

    def results(_):
        band = Measurement("accuracy", value := next(values), 0.95, 0.85, True, [value])
        first = check("Q1", 6 * (value > 0.95), 6, problem="<i>Too low", measurements=[band], staff_note="STAFF")
        return Result(assignment="", checks=[first, check("Q2", 1, 4, visibility="hidden", problem="HIDDEN")])

    batch = Batch(tmp_path, {f"{id}/hw.py": "" for id in "abcd"}, results=results)
    page, feedback = " ".join(batch.text("class.html").split()), batch.text("feedback/b.html")
    for words in (
        "Median 1 and mean 2.5",
        "3&times;</b> Wrong: &lt;i&gt;Too low",
        "1 full (at least 0.95",
        "1 partial",
    ):
        assert words in page
    assert "Score: 1/10" in feedback and "STAFF" not in feedback and "HIDDEN" not in feedback


CELL = st.text(st.sampled_from("ab1é한 ,;\t|\"'=+-@\n"), max_size=6).map(str.strip).filter(lambda text: text[:1] != "'")
ROWS = st.lists(st.lists(CELL, min_size=2, max_size=2).filter(any), max_size=5)


def read_back(folder, content):
    (folder / "table.csv").write_bytes(content)
    return list(read_table(folder / "table.csv", lambda row: "id" in row, "id").rows.values())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig"]), st.sampled_from([0, csv.QUOTE_ALL]))
def test_any_table_is_read_back_in_any_dialect(folder, rows, separator, encoding, quoting):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows([["x", "id"], [], *rows])
    assert read_back(folder, text.getvalue().encode(encoding)) == rows


@given(ROWS)
def test_written_cells_are_never_formulas_and_are_read_back(folder, rows):
    content = csv_bytes([["x", "id"], *rows])
    for cell in (cell for row in csv.reader(io.StringIO(content.decode())) for cell in row):
        assert not cell.startswith(tuple("=+-@")) or cell == "-" or read_number(cell) is not None
    assert read_back(folder, content) == rows


@given(st.integers(0, 10**6), st.sampled_from(".,"))
def test_numbers_are_read_back(hundredths, mark):
    assert read_number(number_text(hundredths / 100).replace(".", mark)) == hundredths / 100


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)).map(lambda time: time.replace(second=0, microsecond=0)),
    st.sampled_from(["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%A, %d %B %Y, %I:%M %p", "%d/%m/%Y %H:%M", "%m/%d/%y %H:%M"]),
)
def test_a_time_is_read_rightly_or_refused_as_ambiguous(moment, layout):
    try:
        assert read_time(moment.strftime(layout)) == moment
    except ValueError as error:
        assert "/" in layout and "more than one" in str(error)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024-12-21", datetime(2024, 12, 21, 23, 59)),
        ("21 Dec 2024 5 pm", datetime(2024, 12, 21, 17)),
        ("2024-12-21 17h", datetime(2024, 12, 21, 17)),
        ("2024-12-21T17", datetime(2024, 12, 21, 17)),
        ("2024-12-21 09:00+09:00", datetime(2024, 12, 21, tzinfo=UTC)),
        ("2020-02-27 06:58:05.746365000 Z", datetime(2020, 2, 27, 6, 58, 5, 746365, UTC)),
    ],
)
def test_times(text, moment):
    assert read_time(text) == moment


@given(st.text("0123456789-/.: ,TZ+apmDec", max_size=20) | st.text(max_size=10))
def test_any_text_is_a_time_or_a_value_error(text):
    try:
        assert read_time(text).isoformat()
    except ValueError as error:
        assert str(error) in ("is not a date and time", "could be more than one date")


@pytest.mark.parametrize(
    "manual",
    ["Marks\n\nid;notes;Report\n7;a, b;7,5\nb;;0", "id,Report\n007,7.5\nid,Report\nc,\n", "id,Report\n007,7.5"],
)
def test_changing_a_row_keeps_the_others_and_refuses_a_mistake(tmp_path, manual):
    path, students = Batch(tmp_path, CLASS, manual=manual).out / "manual.csv", [Person("007"), Person("b"), Person("c")]
    with pytest.raises(UsageError, match="needs a reason"):
        set_cells(path, config(), students, {students[1]: {"override": "2"}})
    assert path.read_text() == manual
    set_cells(path, config(), students, {students[1]: {"override": "2", "reason": '=a; "b", c'}})
    batch = Batch(tmp_path, CLASS)
    assert batch.totals == {"007": "17.5", "b": "2", "c": ""} and '=a; "b", c' in batch.grades["b"]["reason"]
    assert next(line for line in manual.splitlines() if "5" in line) in batch.text("manual.csv")
