"""Importing small autograders of other tools, for the tests of `mlgrade import`."""

import io
import sys
import zipfile
from argparse import Namespace
from contextlib import chdir, redirect_stdout
from importlib import import_module

from conftest import ROOT, mlgrade, write_files

from mlgrade.authoring.record import load_suite
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import open_data
from mlgrade.judge.options import Options
from mlgrade.judge.run import Grader

sys.path.append(str(ROOT / "tools/imported"))
originals = import_module("originals")


class Imported:
    """The assignment `hw`, imported from `path`, with a limit of one second for each test."""

    def __init__(self, folder, launcher, path, solution=None, starter=None, hidden=()):
        self.folder, self.launcher, self._uploads = folder / "course", launcher, 0
        self.suite, self.solution = self.folder / "autograder/suites/hw", self.folder / "solution/hw"
        self.folder.mkdir(exist_ok=True)
        arguments = Namespace(name="hw", path=path, solution=solution, starter=starter, hidden=hidden)
        with chdir(self.folder), redirect_stdout(io.StringIO()) as printed:
            self.status = import_module("mlgrade.cli.import").run(arguments)
        self.report = printed.getvalue()
        self.edit("assignment.toml", f"test_seconds = {self.config.limits.test_seconds:g}", "test_seconds = 1")

    @property
    def config(self):
        return Assignment.find("hw", self.folder).config

    def edit(self, name, old, new):
        text = (self.suite / name).read_text()
        assert old in text
        (self.suite / name).write_text(text.replace(old, new, 1))

    def upload(self, files):
        self._uploads += 1
        return write_files(self.folder.parent / f"upload{self._uploads}", files)

    def grade(self, upload=None, **options):
        assignment = Assignment.find("hw", self.folder)
        grader = Grader(load_suite(assignment, open_data(assignment, False), self.launcher), self.launcher)
        result = grader.grade(
            self.upload(upload) if isinstance(upload, dict) else upload or self.solution, Options(**options)
        )
        assert result.status == "graded", result
        return result

    def scores(self, upload=None, **options):
        return {check.title: check.score for check in self.grade(upload, **options).checks}

    def run(self, *arguments):
        return mlgrade(*arguments, cwd=self.folder)

    def for_students(self):
        """All the text that a student zip would have of the suite and the solution."""
        from mlgrade.authoring.public_files import public_files
        from mlgrade.authoring.stencil import derive_stencil

        assignment = Assignment.find("hw", self.folder)
        files = public_files(assignment) | derive_stencil(assignment)[0]
        return "\n".join(f"{name}\n{content.decode(errors='replace')}" for name, content in files.items())


def unzipped(path, target):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(target)
    return target
