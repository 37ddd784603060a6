"""A batch without the grading, for tests of what comes before and after it.

A hand-in's hw.py holds its score on Q1, which is out of 6; Q2 gets its 4 points. Report is out of 10, and manual.
"""

import csv
import tomllib

import msgspec
from conftest import write_files

from mlgrade.batch.folder import claimed, take_download
from mlgrade.batch.kept import work_of
from mlgrade.batch.publish import publish
from mlgrade.batch.store import Store
from mlgrade.course.config import Config
from mlgrade.files import zip_bytes
from mlgrade.result import Check, Deduction, Outcome, Result

CONFIG = """
title = "HW 1"
files.editable = ["hw.py"]
questions = [{ name = "Q1", points = 6 }, { name = "Q2", points = 4 }, { name = "Report", points = 10, manual = true }]
rules = [{ name = "no_loops", penalty = "zero", questions = ["Q2"] }]
"""
LATE = 'late = { percent = 20, per_days = 1, time_zone = "Asia/Seoul", due = 2024-12-19T23:59:00 }'


def config(more=""):
    return msgspec.convert(tomllib.loads(CONFIG + more), Config)


def check(question, score, most, **more):
    fields = {"outcome": Outcome.PASSED if score == most else Outcome.WRONG, "visibility": "visible"} | more
    return Check(
        name=f"test.py::test_{question}",
        title=question,
        question=question,
        public=True,
        max_score=most,
        score=score,
        **fields,
    )


def result_of(files):
    """After the score, `loops` breaks the rule. In its place, `error` is a grader error in Q1."""
    texts = [content.decode() for name, content in files.items() if name.rpartition("/")[2] == "hw.py"]
    if not texts:
        return Result(assignment="HW 1", refusal="Found none of hw.py.")
    score, *words = texts[0].split()
    first = check("Q1", 0, 6, outcome=Outcome.GRADER_ERROR) if score == "error" else check("Q1", float(score), 6)
    deductions = [Deduction("no_loops", "It has a loop.", None, "Q2")] if "loops" in words else []
    return Result(assignment="HW 1", checks=[first, check("Q2", 4, 4)], deductions=deductions)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def read_grades(out):
    header, *rows = read_csv(out / "grades.csv")
    grades = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    assert len(grades) == len(rows), "a student has two rows"
    return grades


class Batch:
    def __init__(self, folder, files, sheet=None, manual=None, more="", zipped=False, results=result_of, name="export"):
        export, self.out = folder / name, folder / "out"
        if zipped:
            export.write_bytes(zip_bytes({name: text.encode() for name, text in files.items()}))
        else:
            write_files(export, files)
        write_files(folder, {"sheet.csv": sheet} | ({"out/manual.csv": manual} if manual else {}))
        write_files(folder, {"autograder/suites/hw/assignment.toml": CONFIG + more})
        with claimed(self.out, "hw"):
            class_, kept = take_download(config(more), export, None, sheet and folder / "sheet.csv", self.out)
            store = Store(self.out / "results")
            for hand_in in dict.fromkeys(student.hand_in for student in kept.students):
                hand_in.result = hand_in.file.rpartition("/")[2]
                store.save(hand_in.result, results(work_of(hand_in, self.out).files))
            kept.save(self.out, folder)
            published = publish(class_, store.result_of, self.out)
        self.notices, self.grades = " ".join(published.notices), read_grades(self.out)
        self.changes = {change.id: str(change) for change in published.changes or []}
        self.totals = {id: row["total"] for id, row in self.grades.items()}

    def rows(self, name):
        return read_csv(self.out / name)

    def text(self, name):
        return (self.out / name).read_text("utf-8")
