"""mlgrade import"""

import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from mlgrade.cli.new import course_for, ignore_file
from mlgrade.course.assignment import SUITES
from mlgrade.errors import UsageError
from mlgrade.files import write_tree
from mlgrade.importing.command import make_draft
from mlgrade.importing.report import report
from mlgrade.importing.writing import files_of


def run(arguments: Namespace) -> int:
    name, course = arguments.name, course_for(arguments.name)
    if (course / SUITES).is_dir() and course.is_relative_to(arguments.path.resolve()):
        raise UsageError(f"{arguments.path} holds the course folder itself. Name the folder of the old autograder.")
    print(f"Reading {arguments.path}, and trying its tests...", file=sys.stderr)
    draft = make_draft(name, arguments.path, arguments.solution, arguments.starter, arguments.hidden)
    with tempfile.TemporaryDirectory(dir=course, prefix=".partial-") as partial:  # so that a full disk leaves nothing
        write_tree(Path(partial), files_of(draft))
        for folder in (Path("solution", name), SUITES / name):
            (course / folder).parent.mkdir(parents=True, exist_ok=True)
            os.rename(partial / folder, course / folder)
    write_tree(course, ignore_file(course))
    print(report(draft, course))
    return int(bool(draft.failures))
