"""The review page through its HTTP interface, on a class with made-up results. browser_review.py has the keys."""

import html
import re
import subprocess
import sys
import threading
import urllib.error
import urllib.request

import psutil
import pytest
from classroom import Batch, check, read_csv, read_grades, result_of
from conftest import ROOT, mlgrade, write_files

from mlgrade.authoring.variants import read_variant
from mlgrade.result import Location, Outcome, Result
from mlgrade.review import markup
from mlgrade.review.app import make_app
from mlgrade.review.class_folder import ClassFolder
from mlgrade.review.mistakes import find_mistakes

SOLUTION = "def f(x):\n    # BEGIN SOLUTION: double it\n    return 2 * x\n    # END SOLUTION\n"
PDF = (ROOT / "solution/digits/digits.pdf").read_bytes()
CLASS = {"ann_101_1_hw.py": "6", "ann_101_2_report.pdf": PDF, "bo_102_3_hw.py": "3", "cy_103_4_hw.py": "3"}
MARKS = "marks/marks.csv"


class Page:
    """Sends the forms of the last page as the page's script does."""

    def __init__(self, out):
        self.folder = ClassFolder(out)
        self.client = make_app(self.folder, "secret").test_client()
        self.client.get("/?token=secret")

    def _took(self, response, status):
        assert response.status_code == status, response.text
        if status == 200:
            self.html = response.text
        return html.unescape(" ".join(re.sub(r"<[^>]+>", " ", response.text).split()))

    def get(self, address, status=200):
        return self._took(self.client.get(address, follow_redirects=True), status)

    def answer_of(self, id):
        entries = self.folder.state().entries.values()
        return self.get(f"/mark/1/{next(one.handle for one in entries if one.students[0].id == id)}")

    def follow(self, words):
        return self.get(re.search(rf'<a href="([^"]+)"[^>]*>[^<]*{words}', self.html)[1])

    def send(self, form, status=200, **fields):
        action, inside = re.search(rf'(?s)<form id="{form}"[^>]*action="([^"]+)"(.*?)</form>', self.html).groups()
        inputs = [*re.findall(r"<input[^>]*>", inside), *re.findall(rf'<input[^>]*form="{form}"[^>]*>', self.html)]
        pairs = (dict(re.findall(r'(name|value)="([^"]*)"', one)) for one in inputs)
        data = {one["name"]: html.unescape(one.get("value", "")) for one in pairs} | fields
        response = self.client.post(action, data=data, headers={"X-Mlgrade": "1"})
        return (
            self.get(response.location) if response.status_code == 303 == status + 103 else self._took(response, status)
        )

    def press(self, form, words):
        return self.send(
            form, do=re.search(rf'<button form="{form}" name="do" value="([^"]+)"[^>]*>{words}', self.html)[1]
        )

    def totals(self):
        self.get("/settle")
        self.send("write")
        return {id: row["total"] for id, row in read_grades(self.folder.out).items()}


@pytest.fixture
def open_page(tmp_path):
    pages = []

    def opened(files=CLASS, **more):
        write_files(tmp_path, {"solution/hw/hw.py": SOLUTION})
        if files:
            Batch(tmp_path, files, **more)
        pages.append(Page(tmp_path / "out"))
        return pages[-1]

    yield opened
    for page in pages:
        page.folder.close()


def test_a_comment_carries_points_and_changes_for_all(open_page):
    page = open_page()
    assert "report.pdf" in page.answer_of("101")
    assert page.client.get(re.search(r'src="(/pdf/[^"]+)"', page.html)[1]).data.startswith(b"\x89PNG")
    assert "8 of 10, saved" in page.send("new-comment", text="=No axes", points="-2")
    page.answer_of("102")
    assert "5.5 of 10" in page.send("mark", do="add:c1", points="7,5", note="See <me>")
    assert "Some students have" in page.send("edit-c1", 422, do="delete")
    page.send("edit-c1", text="No labels", points="-3")
    assert page.totals() == {"101": "17", "102": "11.5", "103": "7"}
    assert [row[1] for row in read_csv(page.folder.out / "canvas-import.csv")[2:]] == ["101", "102"]
    assert "No labels (-3)\nSee &lt;me&gt;" in (page.folder.out / "feedback/102.html").read_text()
    assert "cy (103)" in page.get("/mark/1") and "3 of 3" in page.send("mark", do="next")


@pytest.mark.parametrize("points", ["11", "-1", "ten", "nan"])
def test_points_out_of_range_are_refused(open_page, points):
    (page := open_page()).answer_of("102")
    assert "not a number from 0 to 10" in page.send("mark", 422, points=points)
    assert not (page.folder.out / MARKS).exists()


def test_manual_csv_counts_until_the_page_takes_it_over(open_page):
    page = open_page(manual="Marks\nid;Report;notes\n102;7,5;mine\n103;2;")
    assert "manual.csv gives 7.5" in page.answer_of("102") and "7.5 of 10, saved" in page.send("take-over")
    assert (
        page.folder.out / "manual.csv"
    ).read_bytes() == b"\xef\xbb\xbfMarks\nid;Report;notes\n102;;mine\r\n103;2;\r\n"
    write_files(page.folder.out, {"manual.csv": "id,Report\n102,1"})
    assert page.totals()["102"] == "8" and "gives 1, which counts, and the page 7.5" in page.get("/settle")


def test_marks_can_be_edited_in_a_spreadsheet(open_page):
    (page := open_page()).answer_of("102")
    page.send("new-comment", text="Short", points="-1")
    write_files(
        page.folder.out, {MARKS: "question;id;points;comments;note;version\nReport;0102;4,5;c1;;\nReport;103;;;;"}
    )
    assert page.totals() == {"101": "10", "102": "10.5", "103": "17"}
    for text, words in [
        ("id,question,points,comments,note,version\n102,Report,,c9,,", "row 2: marks/comments.csv has no comment c9"),
        ('id,question,points,comments,note,version\n102,Report,,,"a,\n103,Report,,,,', "row 2: a quote"),
        ("mlgrade format 2\nid,question,points,comments,note,version", "needs a later mlgrade"),
    ]:
        write_files(page.folder.out, {MARKS: text})
        assert words in page.send("write", 422) and (page.folder.out / MARKS).read_text() == text


def test_two_markers_overwrite_nothing(open_page):
    one, other = open_page(), open_page(None)
    assert one.answer_of("102") == other.answer_of("102")
    one.send("mark", points="4")
    assert "Somebody else" in other.send("mark", 409, do="next") and "4 of 10" in other.answer_of("102")

    def comment(page, id):
        for number in range(8):
            page.answer_of(id)
            page.send("new-comment", text=f"{id} {number}", points="-0.25")

    threads = [threading.Thread(target=comment, args=pair) for pair in [(one, "102"), (other, "103")]]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert one.totals() == {"101": "10", "102": "9", "103": "15"}


def test_a_mark_survives_a_regrade_and_a_new_hand_in_is_listed(open_page, tmp_path):
    page = open_page()
    for id in ("101", "102", "103"):
        page.answer_of(id)
        page.send("mark", points="5")
    page.totals()
    batch = Batch(tmp_path, {"bo_102_9_hw.py": "6"}, name="late")
    assert batch.totals == {"101": "15", "102": "15", "103": "12"} and "marked before" in batch.grades["102"]["reason"]
    assert "12 15 +3 a new hand-in; Q1 3 to 6" in page.get("/settle") and "by staff" not in page.html
    assert "Nothing that you have not seen" in page.press("accept", "Seen")
    assert "handed in again" in page.get("/mark/1") and "3 of 3" in page.send("mark", do="next")


def test_a_refused_upload_is_exported_once_it_is_settled(open_page):
    page = open_page(CLASS | {"di_104_5_other.txt": "", "ed_105_6_other.txt": "1"})
    assert "3 of 5 students" in page.get("/settle") and "4 of 5 students" in page.press("accept", "Accept<")
    page.follow("ed ")
    assert "needs a reason" in page.send("row", 422, **{"cell:override": "9"})
    assert "9 in all" in page.send("row", **{"cell:override": "9", "cell:reason": "Sent by email"})
    assert "Sent by email" in page.follow("Their feedback") and page.totals()["105"] == "9"
    assert [row[-1] for row in read_csv(page.folder.out / "canvas-import.csv")[2:]] == ["10", "7", "7", "0", "9"]


def by_what_it_returns(files):
    value = re.search(r"return (\w+)", files["hw.py"].decode())[1]
    where = {"location": Location("hw.py", 2), "problem": f"Got {value}."}
    return Result(assignment="", checks=[check("Q1", 6 * (value == "6"), 6, **where), check("Q2", 4, 4)])


def test_an_adjustment_goes_to_the_group_and_lapses_when_the_suite_is_mended(open_page, tmp_path):
    work = "def f(x):\n    return {}  # by {}\n".format
    files = {f"{id}/hw.py": work(value, id) for id, value in zip("abcde", [5, 5, 5, 4, 6], strict=True)}
    page = open_page(files, results=by_what_it_returns)
    assert re.search(r"3 Q1: Q1 Got 5. Possibly right 1 Q1: Q1 Got 4.", page.get("/mistakes"))
    assert re.search(r"Theirs .* return 5 .* The reference .* return 2 \* x", page.follow("Q1"))
    assert "for 3 of 3" in page.send("answer", text="Also right", points="+4")
    assert page.totals() == {"a": "8", "b": "8", "c": "8", "d": "4", "e": "10"}
    assert re.search(r"(?s)course staff: \+4.*Also right", (page.folder.out / "feedback/b.html").read_text())
    mended = Batch(tmp_path, files, results=lambda _: by_what_it_returns({"hw.py": b"return 6"}))
    assert set(mended.totals.values()) == {"10"} and "Also right" not in mended.text("feedback/b.html")


def test_a_rule_is_waived_for_the_group(open_page):
    page = open_page({"a/hw.py": "6 loops", "b/hw.py": "6 loops more"})
    page.get("/mistakes")
    page.follow("Q2: Rule no_loops")
    assert "is waived for all" in page.send("waive", text="It only prints") and page.totals() == {"a": "10", "b": "10"}


@pytest.mark.parametrize(("kind", "loses"), [("right", []), ("wrong", ["test_Q1"])])
def test_a_member_is_filed_without_their_name(open_page, tmp_path, kind, loses):
    work = '"""By Mina, 2024."""\n# mk@example.edu\nPATH = "/home/minakim/x"\n\n\ndef f(x):\n    return 5  # Kim\n'
    files = {
        "minakim_101_1_hw.py": work,
        "minakim_101_2_tools.py": "# Kim's\nminakim = 1",
        "bo_102_3_hw.py": "return 6",
    }
    (page := open_page(files, results=by_what_it_returns)).get("/mistakes")
    page.follow("Q1")
    assert "Its code still has: minakim." in page.send("variant", do=kind)
    variant = read_variant(tmp_path / f"autograder/suites/hw/{kind}/class_Q1_1")
    assert (variant.folder / "hw.py").read_text() == '""\n\nPATH = "/home/student/x"\n\n\ndef f(x):\n    return 5\n'
    assert variant.spec.loses == loses and "Kim" not in (variant.folder / "tools.py").read_text()


def test_groups_ignore_rounding_and_own_names_but_not_values():
    def failing(*problems, outcome=Outcome.WRONG):
        checks = [check(f"Q{index}", 0, 1, problem=one, outcome=outcome) for index, one in enumerate(problems)]
        return Result(assignment="", checks=checks)

    results = {
        "a": failing("Got 0.333333, expected 1."),
        "b": failing("Got 0.333334, expected 1.", "name 'foo' is not defined"),
        "c": failing("Got 0.34, expected 1.", "name 'bar' is not defined"),
        "d": failing("TODO", outcome=Outcome.NOT_IMPLEMENTED),
    }
    found = [(one.members, one.only_this, one.may_be_right) for one in find_mistakes(results.items())]
    assert found == [(["a", "b"], ["a"], False), (["b", "c"], [], False), (["c"], [], False)]


def test_names_can_be_hidden(open_page):
    page = open_page({"minakim_101_1_hw.py": "3", "minakim_101_2_minakim.pdf": PDF, "bo_102_3_hw.py": "3"})
    assert "minakim" in page.answer_of("101")
    page.client.set_cookie("mlgrade-hide-names", "1")
    page.answer_of("101")
    assert "minakim" not in page.html and "Student " in page.html


def test_a_damaged_pdf_is_said_to_be(open_page):
    assert "This PDF is damaged" in open_page(CLASS | {"bo_102_9_a.pdf": PDF[:200]}).answer_of("102")


ACTIVE = """<script>x()</script><img src="http://example.invalid/a.png" onerror="x()"><iframe src="/"></iframe>
<a href="javascript:x()" data-key="j">link</a><form id="mark"><button>b</button></form><style>*{}</style>
<svg onload="x()"></svg><p id="score" class="notice" style="position:fixed">kept</p>"""


@pytest.mark.parametrize(
    "shown",
    [
        markup.markdown(ACTIVE + "\n\n![a](http://example.invalid/a.png) $\\href{javascript:x()}{y}$"),
        markup.output({"data": {"text/html": ACTIVE}}),
        markup.output({"data": {"text/markdown": [ACTIVE]}}),
    ],
)
def test_students_html_keeps_only_its_text(shown):
    assert "kept" in shown and set(re.findall(r"<(\w+)", shown)) <= {
        "p",
        "span",
        "img",
        "math",
        "mrow",
        "mi",
        "mtext",
        "code",
    }
    assert not re.search(r'<[^>]* (on\w+|href|id|class|style|data-key)=|src="[^"]', shown)


def test_outputs_of_each_kind():
    assert markup.output({"data": {"image/svg+xml": ACTIVE}}).startswith('<img src="data:image/svg+xml;base64,PHNj')
    assert '"' not in markup.output({"data": {"image/png": '" onerror="x()'}}).split('src="')[1].split('" alt')[0]
    assert markup.output({"output_type": "stream", "text": ["1%\r", "99%\n<b>"]}) == "<pre>99%\n&lt;b&gt;</pre>"
    assert "Figure" in markup.output({"data": {"text/html": "<script>x()</script>", "text/plain": "Figure"}})
    assert "<msup>" in markup.markdown("$x^2$") and "only Jupyter" in markup.output(None)
    assert "data:image/png;base64,AA==" in markup.markdown("![](attachment:a.png)", {"a.png": {"image/png": "AA=="}})
    assert "data:image/png;base64,AA==" in markup.markdown("![](data:image/png;base64,AA==)")


def test_every_address_needs_the_token(open_page):
    page = open_page()
    stranger = page.client.application.test_client()
    for rule in page.client.application.url_map.iter_rules():
        address, method = re.sub(r"<[^>]+>", "1", rule.rule), "POST" if "POST" in rule.methods else "GET"
        assert stranger.open(f"{address}?token=wrong", method=method, headers={"X-Mlgrade": "1"}).status_code == 403
    assert page.client.post("/settle/write").status_code == 403
    assert page.client.get("/?token=secret", headers={"Host": "example.invalid"}).status_code in (400, 403)
    assert "script-src 'self';" in page.client.get("/").headers["Content-Security-Policy"]


def test_the_command_listens_on_loopback_and_a_kill_loses_no_mark(open_page, tmp_path):
    (page := open_page()).answer_of("102")
    action, revision = re.search(r'(?s)id="mark"[^>]*action="([^"]+)".*?value="(\w+)"', page.html).groups()
    command = [sys.executable, "-m", "mlgrade", "review", page.folder.out]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            assert [one.laddr.ip for one in server.net_connections()] == ["127.0.0.1"]
            browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))
            browser.open(address).close()
            data = f"revision={revision}&points=4".encode()
            browser.open(urllib.request.Request(address.split("/?")[0] + action, data, {"X-Mlgrade": "1"})).close()
        finally:
            server.kill()
    assert Batch(tmp_path, CLASS, results=result_of).totals["102"] == "11"


def test_a_folder_that_cannot_be_reviewed(tmp_path):
    assert "is not the --out folder" in mlgrade("review", ".", cwd=tmp_path).stderr
    write_files(tmp_path, {"results/assignment.txt": "hw"})
    assert "mlgrade batch hw DOWNLOAD" in mlgrade("review", ".", cwd=tmp_path).stderr
