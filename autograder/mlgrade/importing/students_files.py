"""Which files are the student's to write, and what the solution and the starter code have in them."""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from mlgrade.authoring.markers import BEGIN
from mlgrade.errors import UsageError
from mlgrade.importing.draft import Draft
from mlgrade.importing.requirements import owners_of_modules, required_names
from mlgrade.importing.scripts import SUBMISSION
from mlgrade.importing.source import Files, is_test_file, mentioned, text_of, trees, under
from mlgrade.importing.uses import imports_in, may_be_imported, reached, top_names
from mlgrade.intake.source import is_unchanged

_SOLUTION_FOLDERS = ("solution", "solutions", "soln", "reference", "reference_solution")
_STARTER_FOLDERS = ("starter", "starter_code", "starter-code", "stencil", "skeleton", "template")
_PYTHON = (".py", ".ipynb")


@dataclass(frozen=True)
class GivenFiles:
    """What the TA gave with --solution and --starter."""

    solution: Files | None
    starter: Files | None


def empty_file(name: str) -> bytes:
    notebook = b'{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}\n'
    return notebook if name.endswith(".ipynb") else b"# Write your code here.\n"


def empty_starter(draft: Draft, name: str) -> None:
    draft.starter[name] = empty_file(name)
    draft.remarks.append(f"There is no starter code for {name}, so students get an empty file.")


def _is_code(name: str) -> bool:
    return name.endswith(_PYTHON) and not is_test_file(name)


def _has_markers(content: bytes) -> bool:
    return re.search(rf"# *{BEGIN}".encode(), content) is not None


def _named_by_tests(files: Files) -> Iterator[str]:
    for _, tree in trees(files):
        for node in ast.walk(tree):
            match node:
                case ast.Call(function, [ast.List(names) | ast.Tuple(names)]):
                    if ast.unparse(function).endswith("check_submitted_files"):
                        yield from (str(name.value) for name in names if isinstance(name, ast.Constant))
                case ast.Constant(str(text)) if re.fullmatch(rf"{SUBMISSION}/[\w/-]+\.py", text):
                    yield text.removeprefix(f"{SUBMISSION}/")


class _Sorter:
    """`copies` are those that the old scripts made of the student's files."""

    def __init__(self, draft: Draft, work: GivenFiles, copies: list[tuple[str, str]], runner: str | None) -> None:
        self._draft, self._copies = draft, copies
        self._is_repository = draft.settings.tool == "pytest"  # which students have, unlike an autograder's zip
        solution, starter = self._folder(_SOLUTION_FOLDERS), self._folder(_STARTER_FOLDERS)
        self._solution = solution if work.solution is None else work.solution
        self._starter = starter if work.starter is None else work.starter
        self._source = {name: content for name, content in draft.files.items() if name not in draft.spare}
        self._tests = {name: text for name, text in self._source.items() if is_test_file(name) or name == runner}
        self._test_folders = {PurePosixPath(name).parent for name in self._tests} - {PurePosixPath()}
        named = dict.fromkeys(
            [*(name for name, _ in copies if PurePosixPath(name).suffix), *_named_by_tests(self._tests)]
        )
        named = {name: None for name in named if ".." not in PurePosixPath(name).parts and not name.startswith("/")}
        self._named = [name for name in named if name.endswith(_PYTHON)]
        self._answers = [name for name in named if name not in self._named]

    def _folder(self, names: tuple[str, ...]) -> Files | None:
        """The files of the top folder that has one of these names, unless it is where the student's work goes."""
        files = self._draft.files
        theirs = {place.partition("/")[0] for _, place in self._copies}
        if self._is_repository:
            theirs |= {name.partition(".")[0] for name in imports_in({n: files[n] for n in files if is_test_file(n)})}
        tops = {name.partition("/")[0] for name in files if "/" in name and _is_code(name)} - theirs
        for top in sorted(top for top in tops if top.casefold() in names):
            self._draft.spare |= {name for name in files if name.startswith(f"{top}/")}
            return under(files, top)
        return None

    def _places(self, name: str) -> list[str]:
        """Where a file of the student's lies among the autograder's."""
        path, pairs = PurePosixPath(name), (map(PurePosixPath, pair) for pair in self._copies)
        return [*(str(to / path.relative_to(theirs)) for theirs, to in pairs if path.is_relative_to(theirs)), name]

    def _starter_of(self, name: str) -> bytes | None:
        if self._starter is not None:
            return self._starter.get(name)
        return next((self._source[place] for place in self._places(name) if place in self._source), None)

    def _is_beside_the_tests(self, name: str) -> bool:
        return not self._test_folders.isdisjoint(PurePosixPath(name).parents)

    def _with_a_solution(self, solution: Files) -> None:
        draft = self._draft
        for name in set(self._named) - solution.keys():  # the solution may lack the folders
            if (flat := PurePosixPath(name).name) in solution and flat not in self._named:
                solution[name] = solution.pop(flat)
        helpers = {name: self._source[name] for name in reached(self._source, self._tests) if name not in solution}
        imports, in_tests = imports_in(self._tests | helpers), mentioned(solution, map(text_of, self._tests.values()))
        code = [name for name in solution if _is_code(name)]
        starters = {name: starter for name in code if (starter := self._starter_of(name)) is not None}
        same = [name for name in starters if is_unchanged(name, starters[name], solution[name])]
        used = [
            name
            for name in code
            if name in in_tests or any(may_be_imported(one, imports) for one in self._places(name))
        ]
        used = [name for name in used if solution[name].strip()]

        def is_theirs(name: str) -> bool:
            if _has_markers(solution[name]) or (name in starters and name not in same):
                return True
            if name in same:  # a copy of the solution among the tests, unless it is in the starter code
                return name in self._named and self._starter is None
            return name in self._named or name in used

        draft.editable = list(filter(is_theirs, code)) or used or code
        draft.editable += [name for name in self._named if name not in code]
        draft.starter = {name: starters[name] for name in starters if name not in same}
        doubtful = [name for name in same if name in used and not _has_markers(solution[name])]
        if doubtful and len(used) > 1 and not (self._is_repository or self._named or draft.starter or self._starter):
            raise UsageError(
                f"Cannot tell whether students write {doubtful[0]} or are given it: the autograder and the solution "
                "have the same file. Give their starter code with --starter DIR, or take the copy out of one of them."
            )
        self._answers += [
            name for name in sorted(in_tests) if not name.endswith(_PYTHON) and self._starter_of(name) is None
        ]
        answers = {PurePosixPath(name).name for name in self._answers}
        draft.solution = dict.fromkeys(draft.editable, b"") | {
            name: content
            for name, content in solution.items()
            if name in code or name in draft.editable or PurePosixPath(name).name in answers
        }

    def _lacking_modules(self) -> list[str]:
        """Those that the tests import and that are nowhere."""
        draft = self._draft
        known = {*sys.stdlib_module_names, *owners_of_modules(), "", "mlgrade"}
        known |= {name.replace("-", "_") for name in required_names(draft)}
        known |= {part.removesuffix(".py") for name in draft.files for part in PurePosixPath(name).parts}
        return sorted(f"{top}.py" for top in {name.partition(".")[0] for name in imports_in(self._tests)} - known)

    def _without_a_solution(self) -> None:
        draft, source = self._draft, self._source
        local = [
            name
            for name in reached(source, self._tests)
            if source[name].strip() and (not self._is_beside_the_tests(name) or b"NotImplementedError" in source[name])
        ]
        lacking = self._lacking_modules()
        draft.editable = (
            self._named
            or [name for name, content in source.items() if _is_code(name) and _has_markers(content)]
            or [name for name in self._starter or () if _is_code(name)]
            or [*lacking, *(local if self._is_repository or not lacking else [])]
        )
        if not draft.editable:
            raise UsageError("Cannot tell which files the students write. Give the solution with --solution DIR.")
        draft.solution = {name: self._starter_of(name) or empty_file(name) for name in draft.editable}
        draft.starter = {name: content for name, content in draft.solution.items() if not _has_markers(content)}
        draft.has_solution = draft.starter != draft.solution

    def _give_what_their_code_uses(self) -> None:
        """The modules and data that lie beside the students' own files."""
        draft, places = self._draft, {place for name in self._draft.editable for place in self._places(name)}
        others = self._source | (self._starter or {})
        others = {name: others[name] for name in others if name not in {*places, *self._tests, *draft.secret}}
        if self._starter is not None:
            # The tests' own files may be a hidden test's, so students get only those that a public test reads.
            of_tests = {name for name in self._source if self._is_beside_the_tests(name)}
            names = [
                name for name in self._starter if name in others and not is_test_file(name) and name not in of_tests
            ]
        else:
            own = {name: content for name, content in draft.solution.items() if name not in others}
            tests = {name: text for name, text in self._tests.items() if name not in draft.secret}
            names = reached(others, own)
            data = mentioned(
                [name for name in others if not _is_code(name)],
                map(text_of, (own | {n: others[n] for n in names}).values()),
            )
            if self._is_repository:
                names += [name for name in reached(others, tests) if not self._is_beside_the_tests(name)]
            names += sorted(name for name in data if self._is_repository or name in (self._solution or ()))
            packages = {
                str(parent / "__init__.py") for name in [*own, *names] for parent in PurePosixPath(name).parents[:-1]
            }
            names += [name for name in others if name in packages and not self._is_beside_the_tests(name)]
            theirs = top_names({name: draft.solution[name] for name in draft.editable})
            names = [name for name in names if self._is_repository or not top_names({name: others[name]}) & theirs]
        is_replaced = self._is_repository or any(source == "." for source, _ in self._copies)
        for name in dict.fromkeys(names):
            (draft.given if _is_code(name) and (is_replaced or name in self._named) else draft.locked).append(name)
            draft.solution[name] = others[name]
        for name in [*places, *names]:
            draft.files.pop(name, None)

    def _require_answer_files(self) -> None:
        """Intake finds these by their own names, and puts them at the top."""
        draft = self._draft
        for name in dict.fromkeys(self._answers):
            own, places = PurePosixPath(name).name, self._places(name)
            draft.required = list(dict.fromkeys([*draft.required, own]))
            moves = [(own, place) for place in places if place != own]
            draft.settings = replace(draft.settings, copies=[*draft.settings.copies, *moves])
            draft.files = {file: content for file, content in draft.files.items() if file not in places}

    def sort(self) -> None:
        draft = self._draft
        if self._solution is None:
            self._without_a_solution()
        elif any(map(_is_code, self._solution)):
            self._with_a_solution(dict(self._solution))
        else:
            raise UsageError("The solution has no .py or .ipynb file.")
        for name in draft.editable:
            if name not in draft.starter and not _has_markers(draft.solution[name]):
                empty_starter(draft, name)
        draft.is_starter_derived = all(content == empty_file(name) for name, content in draft.starter.items())
        names = {PurePosixPath(name).name for name in draft.editable} - {"__init__.py"}
        draft.spare |= {name for name in draft.files if PurePosixPath(name).name in names}  # sample submissions
        draft.secret |= draft.spare
        self._give_what_their_code_uses()
        self._require_answer_files()


def sort_files(draft: Draft, work: GivenFiles, copies: list[tuple[str, str]], runner: str | None) -> None:
    _Sorter(draft, work, copies, runner).sort()
