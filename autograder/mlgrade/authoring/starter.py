"""Starter code that a TA wrote, in place of one derived from markers. It lies in the suite's starter/ folder."""

from itertools import groupby

from mlgrade.authoring.leaks import squeeze
from mlgrade.authoring.markers import Region
from mlgrade.course.assignment import Assignment
from mlgrade.course.config import Section, read_toml
from mlgrade.errors import UsageError
from mlgrade.notebook.document import NotANotebook, read_notebook

STARTER, EARNINGS = "starter", "starter.toml"


class _Earnings(Section, frozen=True):
    earns: list[str] = []


def own_starter(assignment: Assignment, name: str) -> bytes | None:
    path = assignment.suite / STARTER / name
    return path.read_bytes() if name in assignment.config.files.editable and path.is_file() else None


def tests_the_starter_may_pass(assignment: Assignment) -> list[str]:
    path = assignment.suite / EARNINGS
    return list(read_toml(path, _Earnings).earns) if path.exists() else []


def _texts(name: str, content: bytes) -> list[str]:
    if not name.endswith(".ipynb"):
        return ["\n".join(content.decode("utf-8-sig", "replace").splitlines())]
    try:
        return [cell.source for cell in read_notebook(content).cells]
    except NotANotebook as error:
        raise UsageError(f"{name} {error}") from None


def given_lines(name: str, starter: bytes) -> set[str]:
    return {line.strip() for text in _texts(name, starter) for line in text.split("\n")}


def regions_beyond(given: set[str], text: str, source: str) -> list[Region]:
    """Each run of lines that the starter does not have."""
    regions = []
    for is_given, run in groupby(enumerate(text.split("\n"), 1), lambda pair: pair[1].strip() in given):
        numbers, lines = zip(*run, strict=True)
        if not is_given:
            regions.append(Region(source, numbers[0] - 1, numbers[-1] + 1, "", "write this part", lines))
    return regions


def answers_beyond_starter(assignment: Assignment, name: str, source: str) -> list[Region]:
    """What the solution adds to the starter code, and so what the tests that students get must not hold."""
    if not name.endswith((".py", ".ipynb", ".md")):
        return []
    files, editable, regions = assignment.solution_files(), assignment.config.files.editable, []
    handed_out = (own_starter(assignment, other) or b"" if other in editable else files[other] for other in files)
    shown = b"\n".join(map(squeeze, handed_out))
    for number, text in enumerate(_texts(name, files[name]), 1):
        # A line that is anywhere in what the TA hands out, such as a formula in a docstring, is no secret.
        known = {line.strip() for line in text.split("\n") if squeeze(line.encode()) in shown}
        regions += regions_beyond(known, text, f"{source}, cell {number}" if name.endswith(".ipynb") else source)
    return regions
