"""How fast the review page is in a browser, on a class of 1,000 `digits` notebooks that is nine tenths marked.

Usage: python review_speed.py. The class repeats ten hand-ins, which are graded without the training tests; each
student has a notebook and a stored result of their own.
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "autograder/tests"))

from browser_review import Marker, browser, reviewing
from conftest import mlgrade
from digits_class import course_without_training, write_download

from mlgrade.batch.download import Work
from mlgrade.batch.kept import Kept, work_of
from mlgrade.batch.marking import Mark, MarkFiles
from mlgrade.course.assignment import Assignment

SIZE = 1000


def enlarge(out: Path, assignment: Assignment) -> None:
    models, kept = Kept.read(out).students, Kept()
    for number in range(SIZE):
        model, id = models[number % len(models)], str(1000 + number)
        work = Work(work_of(model.hand_in, out).files | {"id.txt": id.encode()}, [])
        hand_in = replace(model.hand_in, checksum=work.checksum(), file=f"hand-ins/{id}.zip", result=id)
        (out / hand_in.file).write_bytes(work.to_zip())
        shutil.copy(out / f"results/{model.hand_in.result}.json", out / f"results/{id}.json")
        kept.students.append(replace(model, id=id, lms_id=id, name=f"Student {number}", hand_in=hand_in))
    kept.save(out, assignment.course)
    for name in ("manual.csv", "totals.json", "grades.csv"):
        (out / name).unlink()
    manual = [question.name for question in assignment.config.questions if question.manual]
    with MarkFiles(out, kept.students).changing() as marking:
        marking.marks |= {one.id: dict.fromkeys(manual, Mark(1)) for one in kept.students[: SIZE * 9 // 10]}


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):.3f} s (slowest of {len(times)}: {max(times):.3f} s)"


# From the key to the next painted frame, by the browser's own clock.
_KEY = """key => new Promise(done => {
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    queue.then(() => requestAnimationFrame(() => setTimeout(() => done((performance.now() - started) / 1000))));
})"""


def measure(out: Path) -> None:
    with browser() as chromium:
        chromium.new_page().close()
        started = time.perf_counter()
        with reviewing(out) as address:
            print(f"From the command to its address: {time.perf_counter() - started:.2f} s")
            print(f"From the address to the page: {seconds(lambda: Marker(chromium, address)):.2f} s")
            marker = Marker(chromium, address)
            print(f"The first answer: {marker.page.evaluate(_KEY, '2'):.2f} s")
            for title, key, pause in [
                ("Save and show the next answer, after a second's reading", "Enter", 1000),
                ("The next answer, without a pause", "j", 0),
            ]:
                times = [marker.page.wait_for_timeout(pause) or marker.page.evaluate(_KEY, key) for _ in range(30)]
                print(f"{title}: {spread(times)}")
            for view in ("Review by mistake", "confusion:", "Settle and write", "Write grades"):
                print(f"{view}: {seconds(lambda view=view: marker.click(view)):.2f} s")
            assert not marker.text("#message") and "canvas-import.csv" in marker.text("#written")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        assignment, out = course_without_training(Path(name, "course")), Path(name, "out")
        download, _ = write_download(assignment, Path(name), 10)
        mlgrade("batch", "digits", download, "--out", out, "--stand-in", cwd=assignment.course, check=True)
        enlarge(out, assignment)
        measure(out)
