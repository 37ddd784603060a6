"""Importing tests that lie in Python modules: those of gradescope-utils, and pytest's."""

import ast
import configparser
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from mlgrade.errors import UsageError
from mlgrade.importing.classroom import Award, read_awards
from mlgrade.importing.draft import Draft, Test, shares
from mlgrade.importing.requirements import pytest_plugins, requirement_lines
from mlgrade.importing.scripts import Scripts, read_scripts
from mlgrade.importing.sharing import is_named_hidden
from mlgrade.importing.source import Files, is_test_file, text_of, under
from mlgrade.importing.students_files import GivenFiles, sort_files
from mlgrade.importing.trial import list_tests
from mlgrade.intake.source import parse
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.imported.messages import Found, Settings

_RUNNER = "JSONTestRunner"
_USUAL_RUNNER = f"""import unittest
from gradescope_utils.autograder_utils.json_test_runner import {_RUNNER}
{_RUNNER}().run(unittest.defaultTestLoader.discover({{!r}}))
"""
_RUNNERS_JOB = re.compile(rf"unittest\.|{_RUNNER}|addTest|loadTests|discover\(|\.run\(|sys\.path|os\.environ|os\.chdir")
_ANY_NAME = b"""

def __getattr__(name):
    from unittest.mock import MagicMock
    if name.startswith("__"):
        raise AttributeError(name)
    return MagicMock()
"""
_PYTEST_SETTINGS = {
    "pytest.toml": "[pytest",
    "pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
# Options that choose or load tests. The others change only pytest's reports, or belong to plugins.
_KEPT_OPTIONS = ("-k", "-m", "-W", "--ignore", "--ignore-glob", "--deselect", "--import-mode", "--doctest-modules")
_ONLY_FOR_REPORTS = re.compile(r"-[qvxsl]+|-r\w+|--(verbose|quiet|strict.*|no-header|tb|color|durations|capture).*")
_OTHER_LANGUAGES = {".r": "R", ".rmd": "R", ".java": "Java", ".jl": "Julia", ".m": "MATLAB"}


def _toml(files: Files, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(files.get(name, b"")))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name}: not valid TOML: {error}.") from None


def _addopts(files: Files, name: str) -> list[str]:
    if name.endswith(".toml"):
        whole = _toml(files, name)
        table = whole.get("tool", whole).get("pytest", {})
        options = table.get("ini_options", table).get("addopts", "")
    else:
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text_of(files[name]))
        options = parser.get("tool:pytest" if name == "setup.cfg" else "pytest", "addopts", fallback="")
    return shlex.split(options) if isinstance(options, str) else list(map(str, options))


def _pytest_settings(draft: Draft, command: list[str]) -> Settings:
    files, arguments = draft.files, list[str]()
    name = next((name for name, mark in _PYTEST_SETTINGS.items() if name in files and mark.encode() in files[name]), "")
    try:
        words = [*(_addopts(files, name) if name else []), *command]
    except (configparser.Error, ValueError) as error:
        raise UsageError(f"{name} cannot be read: {error}") from None
    for before, word in zip(["", *words], words, strict=False):
        if word.partition("=")[0] in _KEPT_OPTIONS or (before in _KEPT_OPTIONS and not word.startswith("-")):
            arguments.append(word)
        elif word.startswith("-") and not _ONLY_FOR_REPORTS.fullmatch(word):
            draft.left_behind.append(f"pytest's option {word}")
    chosen = [word for before, word in zip(["", *words], words, strict=False) if not before.startswith("--")]
    paths = [
        word
        for word in chosen
        if word not in arguments and (word.partition("::")[0] in files or under(files, word.rstrip("/")))
    ]
    plugins = [word for plugin in pytest_plugins(draft) for word in ("-p", plugin)]
    project = _toml(files, "pyproject.toml").get("project", {})
    draft.requirements += project.get("dependencies", [])
    installed = {project["name"]: str(project.get("version", "0"))} if "name" in project else {}
    has_source_folder = under(files, "src") and (project or "setup.py" in files)
    return replace(
        draft.settings,
        pytest_arguments=[*(["-c", name] if name else []), *arguments, *plugins, *paths],
        installed=installed,
        python_path=[*draft.settings.python_path, *(["src"] if has_source_folder else [])],
    )


def _beyond_a_runners_job(name: str, content: bytes) -> Iterator[str]:
    """The old runner runs once, to list the tests. What else it did for each submission is not done any more."""
    waiting = list(reversed(tree.body)) if (tree := parse(content)) else []
    while waiting:
        statement = waiting.pop()
        code = ast.unparse(statement)
        if isinstance(statement, ast.If | ast.With | ast.For | ast.FunctionDef):
            waiting += reversed([*statement.body, *getattr(statement, "orelse", ())])
        elif not (isinstance(statement, ast.Import | ast.ImportFrom | ast.ClassDef) or _RUNNERS_JOB.search(code)):
            is_inert = not any(isinstance(node, ast.Call) for node in ast.walk(statement))
            yield from [] if is_inert else [f"{name}, line {statement.lineno}: {code.splitlines()[0][:200]}"]


def _find_runner(draft: Draft, scripts: Scripts) -> str | None:
    """None for a pytest suite."""
    code = {name: content for name, content in draft.files.items() if name.endswith(".py") or name in scripts.runners}
    runners = [name for name, content in code.items() if re.search(rf"{_RUNNER}\s*\(".encode(), content)]
    runner = next((name for name in scripts.runners if name in runners), None)
    if not runner and scripts.pytest_arguments is None:
        runner = min(runners, key=lambda name: name.count("/"), default=None)
    draft.left_behind += [f"run_autograder: running {name}" for name in scripts.runners if name != runner]
    tests = [name for name in code if is_test_file(name)]
    uses_decorators = any(b"gradescope_utils" in code[name] and b"TestCase" in code[name] for name in tests)
    if not runner and uses_decorators and scripts.pytest_arguments is None:
        runner = "run_tests.py" if "run_tests.py" not in code else "run_the_tests.py"
        draft.files[runner] = _USUAL_RUNNER.format(str(PurePosixPath(min(tests, key=len)).parent)).encode()
    if not (runner or tests or any(name in draft.files for name in _PYTEST_SETTINGS)):
        raise UsageError(
            "Found no tests to import: no gradescope-utils autograder, no test_*.py for pytest, and no source notebook "
            "of Otter-Grader or nbgrader. " + " ".join(draft.left_behind[:5])
        )
    return runner


def _question_of(found: Found, by_class: bool) -> str:
    owners = found.name.partition("[")[0].split("::")[1:-1]
    name = owners[0] if by_class and owners else PurePosixPath(found.file).stem
    return re.sub(r"^[Tt]ests?(_|(?=[A-Z\d]))|_?[Tt]ests?$", "", name) or name


def _add_tests(draft: Draft, tests: list[Found], awards: list[Award]) -> None:
    by_class, questions, cases = len({found.file for found in tests}) == 1, dict[str, str](), Counter[str]()
    is_pytest = draft.settings.tool == "pytest"
    for found in tests if is_pytest else ():
        function, _, case = found.name.partition("[")
        cases[function] += 1
        found.visibility = found.visibility or ("after_published" if is_named_hidden(found) else None)
        case = f" (case {cases[function]})" if found.visibility not in (None, "visible") else f"[{case}"
        found.title = (found.title or function.rpartition("::")[2]) + (case if "[" in found.name else "")

    def add(found: Found, question: str) -> Test:
        found = replace(found, visibility=found.visibility or "visible")
        # gradescope-utils gives no points for a leaderboard's test, which often has held-out data.
        found.weight = None if found.leaderboard else 1 if is_pytest and found.weight is None else found.weight
        is_public = found.visibility == "visible" and not (found.leaderboard or found.hide_errors)
        if question not in questions:
            questions[question] = draft.add_question(question)
        return draft.add_test(Test(found, questions[question], len(draft.tests) + 1, is_public))

    for award in awards:
        picked = [add(found, award.name) for found in tests if award.picks(found)]
        if not picked:
            draft.left_behind.append(f"GitHub Classroom's `{award.name}`: its command finds no test")
        elif award.is_shared:
            for test, share in zip(picked, shares([award.points / len(picked)] * len(picked)), strict=True):
                test.found.weight = share
        else:
            draft.award_together(picked, award.points)
    for found in (found for found in tests if not any(award.picks(found) for award in awards)):
        add(replace(found, weight=0) if awards else found, _question_of(found, by_class))


def import_modules(draft: Draft, work: GivenFiles, launcher: Launcher) -> None:
    scripts = read_scripts(draft.files)
    draft.left_behind += scripts.left_behind
    awards = read_awards(draft.files, draft.left_behind)
    draft.requirements += scripts.requirements
    for name in dict.fromkeys([*scripts.requirement_files, "requirements.txt"]):
        draft.requirements += requirement_lines(name, draft.files.get(name, b""))
    for name in draft.files:
        if language := _OTHER_LANGUAGES.get(PurePosixPath(name).suffix.lower()):
            draft.left_behind.append(f"{name}: only Python is graded, and {language} is not installed on Gradescope")
        elif name.endswith(".py") and b"submission_metadata" in draft.files[name]:
            draft.left_behind.append(
                f"{name}: submission_metadata.json is closed to tests. See [late] and [submissions]"
            )
        elif name in ("Dockerfile", "environment.yml"):
            draft.left_behind.append(f"{name}: mlgrade builds the image from environment.packages")
    runner = _find_runner(draft, scripts)
    draft.settings = Settings(
        "gradescope-utils" if runner else "pytest",
        directory=scripts.directory,
        python_path=scripts.python_path,
        variables=scripts.variables,
        copies=[(theirs, place) for theirs, place in scripts.copies if theirs != place],
    )
    if runner:
        draft.left_behind += _beyond_a_runners_job(runner, draft.files[runner])
    else:
        draft.settings = _pytest_settings(draft, scripts.pytest_arguments or [])
    for name in [name for name in draft.files if name.startswith(".") or name in ("setup.sh", "run_autograder")]:
        if name != runner:
            del draft.files[name]
    sort_files(draft, work, scripts.copies, runner)
    # Without a solution, the tests must still find every name that they import.
    lenient = {name: draft.solution[name] + _ANY_NAME for name in draft.editable if name.endswith(".py")}
    listing = list_tests(draft, launcher, runner or "", draft.solution | ({} if draft.has_solution else lenient))
    draft.settings = listing.settings
    draft.left_behind += listing.left_behind
    _add_tests(draft, listing.tests, awards)
