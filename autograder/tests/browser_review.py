"""A class of 30 `digits` notebooks, from the download to the Canvas import, in a real browser: `make browser`.

With SCREENSHOTS=FOLDER it saves a picture of each view.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from classroom import read_csv, read_grades
from conftest import mlgrade, write_files
from digits_class import ACTIVE, BLANK, RAR, course_without_training, write_download
from playwright.sync_api import expect, sync_playwright

SIZE = 30
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def reviewing(out):
    with subprocess.Popen(
        [sys.executable, "-m", "mlgrade", "review", out], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.kill()


@contextmanager
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert program, "This needs chromium or google-chrome on the PATH."
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as chromium:
        yield chromium


class Marker:
    def __init__(self, chromium, address):
        self.page, self.fetched, self.errors = chromium.new_page(viewport={"width": 1200, "height": 680}), [], []
        self.page.on("request", lambda request: self.fetched.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(address)

    def wait(self):
        self.page.wait_for_selector('body[data-busy="0"]')

    def type(self, keys):
        """Without waiting between keys."""
        for key in keys:
            self.page.keyboard.press({"\t": "Tab", "\n": "Enter"}.get(key, key))
        self.wait()

    def click(self, name):
        self.page.locator("a, button").filter(has_text=name).first.click()
        self.wait()

    def text(self, selector):
        return self.page.inner_text(selector)

    def look(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.page.wait_for_load_state("networkidle")
            self.page.screenshot(path=Path(folder, f"{name}.png"))


def mark_the_weights(marker):
    """Returns what each student should have."""
    marker.type("2")
    expected = {}
    for _ in range(SIZE):
        number, work = int(marker.text("#who")[-4:-1]) - 100, marker.text("#work")
        if number == RAR:
            assert "nothing here" in work
        else:
            assert marker.page.locator(".output img").first.evaluate("image => image.naturalWidth") == 800
            assert ("No answer is in its cell" in work) == (number == BLANK) and "digits.pdf" in work
        if number == ACTIVE:
            marker.page.wait_for_timeout(500)
            assert "Mine." in work and marker.page.title().endswith("review")
        if number in (BLANK, RAR):
            keys, expected[number] = "0", 0
        elif "They look like the digits." in work:
            is_first = not marker.page.locator(".comments li").count()
            keys, expected[number] = "cSays what, but not why\t-0.25\n" if is_first else "1", 0.5
        else:
            keys, expected[number] = "", 1
        marker.type(keys)
        if expected[number] == 0.5:
            marker.look("answer")
        marker.type("\n")
    assert f"{SIZE} of {SIZE}" in marker.text("main")
    marker.type("2")
    marker.page.click(".comments summary")
    marker.page.fill("#edit-c1 [name=points]", "-0.5")
    marker.click("Change for all")
    return expected


def two_markers_at_once(one, other):
    for marker in (one, other):
        marker.click("Mark by question")
        marker.type("1")
    assert one.text("#who") != other.text("#who")
    other.page.goto(one.page.url)
    one.type("nWell put.")
    expect(one.page.locator("#score")).to_contain_text("saved")
    other.type("0")
    assert "Somebody else" in other.text("#message") and other.page.input_value("#note") == "Well put."
    one.page.keyboard.press("Escape")
    one.type("\n" * SIZE)


def review_the_mistakes(marker, suite):
    marker.click("Review by mistake")
    marker.look("mistakes")
    assert marker.page.locator("td.number").all_inner_texts()[0] == "3"
    marker.click("confusion:")
    assert "def Confusion" in marker.text(".pair >> nth=0")
    marker.type("cThe handout can be read either way\t+5\n")
    marker.click("File as wrong")
    marker.look("mistake")
    (filed,) = suite.glob("wrong/class_*")
    assert b"Student" not in (filed / "digits.ipynb").read_bytes()
    return f"wrong/{filed.name}"


def test_a_class_from_download_to_import(tmp_path):
    assignment, out = course_without_training(tmp_path / "course"), tmp_path / "out"
    download, gradebook = write_download(assignment, tmp_path, SIZE)

    def run(*arguments):
        done = mlgrade(*arguments, "--stand-in", "--jobs", "1", cwd=assignment.course)
        assert done.returncode == 0, done.stdout + done.stderr

    run("batch", "digits", download, "--sheet", gradebook, "--out", out)
    before = {int(id) - 100: float(row["total"]) for id, row in read_grades(out).items()}
    assert "is still blank" in (out / f"feedback/{100 + BLANK}.html").read_text()
    with browser() as chromium:
        with reviewing(out) as address:
            marker, other = Marker(chromium, address), Marker(chromium, address)
            marker.look("overview")
            weights = mark_the_weights(marker)
            two_markers_at_once(marker, other)
            marker.type("h3")
            assert marker.text("#who").startswith("Student ") and "(" not in marker.text("#who")
            marker.type("\n" * SIZE + "h")
            variant = review_the_mistakes(marker, assignment.suite)
            assert not marker.errors and not any("fetched" in url or "127.0.0.1" not in url for url in marker.fetched)
        marker.click("Take back")
        assert "Not saved" in marker.text("#message")
        run("verify", "digits", variant)
        late = {f"student{RAR}_LATE_{100 + RAR}_9999_digits.ipynb": (assignment.solution / "digits.ipynb").read_bytes()}
        run("batch", "digits", write_files(tmp_path / "late", late), "--out", out)
        with reviewing(out) as address:
            marker = Marker(chromium, address)
            marker.click("Settle and write")
            marker.look("settle")
            assert "a new hand-in" in marker.text("#changes")
            marker.click(f"Student {RAR} (")
            marker.page.fill('[name="cell:waive"]', "late")
            marker.page.fill('[name="cell:reason"]', "The first upload was on time")
            marker.click("Save")
            marker.look("student")
            marker.click("Back to the list")
            marker.click("Seen")
            marker.click("Write grades")
            marker.look("written")
            with marker.page.expect_download() as arriving:
                marker.click("canvas-import.csv")
            exported = {int(row[1]) - 100: float(row[-1]) for row in read_csv(Path(arriving.value.path()))[2:]}
    full = before[0]
    automatic = before | dict.fromkeys([3, 4, 5, RAR], full)
    assert before[3] < full and before[6] < full and before[RAR] == 0
    assert exported == {
        number: round((automatic[number] + weights[number] + 2) * 100 / (full + 3), 2) for number in range(SIZE)
    }
    assert "read either way" in (out / "feedback/104.html").read_text()
