"""Which files are the student's to write, and what the solution and the starter code have in them."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from mlgrade.authoring.markers import BEGIN
from mlgrade.errors import UsageError
from mlgrade.importing.draft import Draft
from mlgrade.importing.requirements import imports_in, owners_of_modules, required_names
from mlgrade.importing.scripts import SUBMISSION
from mlgrade.importing.source import Files, is_test_file, mentioned, text_of, trees, under
from mlgrade.intake.source import is_unchanged

_SOLUTION_FOLDERS = ("solution", "solutions", "soln", "reference", "reference_solution")
_STARTER_FOLDERS = ("starter", "starter_code", "starter-code", "stencil", "skeleton", "template")


@dataclass(frozen=True)
class Work:
    """What the TA gave with --solution and --starter."""

    solution: Files | None
    starter: Files | None


def _empty(name: str) -> bytes:
    notebook = b'{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}\n'
    return notebook if name.endswith(".ipynb") else b"# Write your code here.\n"


def _is_code(name: str) -> bool:
    return name.endswith((".py", ".ipynb")) and not is_test_file(name)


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


def _is_imported(name: str, imports: set[str]) -> bool:
    """However the tests' import root differs from the student's. `imports` are dotted, as "module.function"."""
    parts = PurePosixPath(name).with_suffix("").parts
    own = parts[-2] if parts[-1] == "__init__" and len(parts) > 1 else parts[-1]
    return name.endswith(".py") and any(own in dotted.split(".") for dotted in imports)


def _reached(files: Mapping[str, bytes], start: Mapping[str, bytes]) -> list[str]:
    """The modules among `files` that those in `start` import or name, directly or not."""
    found, new = list[str](), dict(start)
    while new:
        imports, named = (
            imports_in(new),
            mentioned(files, [text_of(new[name]) for name in new if _is_code(name) or is_test_file(name)]),
        )
        names = (name for name in files if name not in found and name not in start and _is_code(name))
        new = {name: files[name] for name in names if _is_imported(name, imports) or name in named}
        found += new
    return found


def _folder(files: Files, names: tuple[str, ...]) -> str | None:
    tops = sorted({name.partition("/")[0] for name in files if "/" in name and _is_code(name)})
    return next((top for top in tops if top.casefold() in names), None)


class _Sorter:
    def __init__(self, draft: Draft, work: Work, copies: list[tuple[str, str]], runners: list[str]) -> None:
        self._draft, self._copies = draft, copies
        folders = _folder(draft.files, _SOLUTION_FOLDERS), _folder(draft.files, _STARTER_FOLDERS)
        # A folder to which the student's files are copied holds theirs, whatever it is called.
        taken = {place.partition("/")[0] for _, place in copies}
        inside = [under(draft.files, one) if one and one not in taken else None for one in folders]
        self._solution = inside[0] if work.solution is None else work.solution
        self._explicit_starter = inside[1] if work.starter is None else work.starter
        draft.spare |= {name for name in draft.files if name.partition("/")[0] in set(folders) - taken}
        self._source = {name: content for name, content in draft.files.items() if name not in draft.spare}
        self._tests = {name: text for name, text in self._source.items() if is_test_file(name) or name in runners}
        copied = [name for name, _ in copies if PurePosixPath(name).suffix]
        named = list(dict.fromkeys([*copied, *_named_by_tests(self._tests)]))
        self._named = [name for name in named if name.endswith((".py", ".ipynb"))]
        self._answers = [name for name in named if name not in self._named]

    def _places(self, name: str) -> list[str]:
        """Where a file of the student's lies among the autograder's."""
        path, pairs = PurePosixPath(name), (map(PurePosixPath, pair) for pair in self._copies)
        return [*(str(to / path.relative_to(theirs)) for theirs, to in pairs if path.is_relative_to(theirs)), name]

    def _in_source(self, name: str) -> bytes | None:
        return next((self._source[place] for place in self._places(name) if place in self._source), None)

    def _starter_of(self, name: str) -> bytes | None:
        return self._in_source(name) if self._explicit_starter is None else self._explicit_starter.get(name)

    def _with_a_solution(self, solution: Files) -> None:
        draft = self._draft
        for name in set(self._named) - solution.keys():  # the solution may lack the folders
            if (flat := PurePosixPath(name).name) in solution and flat not in self._named:
                solution[name] = solution.pop(flat)
        used = _reached({**self._source, **solution}, self._tests)
        helpers = {name: self._source[name] for name in used if name in self._source and name not in solution}
        imports = imports_in(self._tests | helpers)
        named = mentioned(solution, map(text_of, self._tests.values()))

        def is_theirs(name: str) -> bool:
            starter, content = self._starter_of(name), solution[name]
            if starter is None:
                is_used = any(_is_imported(place, imports) for place in self._places(name)) or name in named
                return name in self._named or _has_markers(content) or (is_used and bool(content.strip()))
            is_same = is_unchanged(name, starter, content)
            return _has_markers(content) or not is_same or (name in self._named and self._explicit_starter is None)

        code = [name for name in solution if _is_code(name)]
        draft.editable = list(filter(is_theirs, code)) or [name for name in code if name in used] or code
        draft.editable += [name for name in self._named if name not in draft.editable and name not in code]
        draft.solution = {name: text for name, text in solution.items() if name in code or name in draft.editable}
        self._answers += [
            name for name in named if self._starter_of(name) is None and not name.endswith((".py", ".ipynb"))
        ]
        wanted = {PurePosixPath(name).name for name in self._answers}
        draft.solution |= {name: text for name, text in solution.items() if PurePosixPath(name).name in wanted}
        for name in draft.editable:
            starter, content = self._starter_of(name), draft.solution.setdefault(name, b"")
            if starter is not None and not is_unchanged(name, starter, content):
                draft.starter[name] = starter
        self._give_what_the_solution_uses(solution)

    def _without_a_solution(self) -> None:
        draft, starter = self._draft, self._explicit_starter
        test_folders = {PurePosixPath(name).parent for name in self._tests} - {PurePosixPath()}
        used = _reached(self._source, self._tests)
        local = [
            name
            for name in used
            if self._source[name].strip()
            and (test_folders.isdisjoint(PurePosixPath(name).parents) or b"NotImplementedError" in self._source[name])
        ]
        marked = [name for name, content in self._source.items() if _is_code(name) and _has_markers(content)]
        known = {*sys.stdlib_module_names, *owners_of_modules(), "gradescope_utils", "", "mlgrade"}
        known |= {name.replace("-", "_") for name in required_names(draft)}
        known |= {part.removesuffix(".py") for name in draft.files for part in PurePosixPath(name).parts}
        lacking = sorted({name.partition(".")[0] for name in imports_in(self._tests)} - known)
        is_repository = draft.settings.tool == "pytest"
        draft.editable = (
            self._named
            or marked
            or [name for name in starter or () if _is_code(name)]
            or [*(f"{module}.py" for module in lacking), *(local if is_repository or not lacking else [])]
        )
        if not draft.editable:
            raise UsageError("Cannot tell which files the students write. Give the solution with --solution DIR.")
        draft.has_solution = False
        for name in draft.editable:
            content = self._in_source(name) if starter is None else starter.get(name)
            draft.solution[name] = content or _empty(name)
            draft.has_solution |= _has_markers(draft.solution[name])
            if not _has_markers(draft.solution[name]):
                draft.starter[name] = draft.solution[name]
        self._give_what_the_solution_uses({})

    def _give_what_the_solution_uses(self, solution: Files) -> None:
        """Modules and data that the students' own code needs beside it."""
        draft = self._draft
        handed_out = self._source | (self._explicit_starter or {})
        places = {place for name in draft.editable for place in self._places(name)}
        handed_out = {name: content for name, content in handed_out.items() if name not in places | self._tests.keys()}
        modules = _reached(handed_out, {name: text for name, text in draft.solution.items() if name not in handed_out})
        code = [
            *(text for name, text in draft.solution.items() if name not in handed_out),
            *map(handed_out.get, modules),
        ]
        data = mentioned([name for name in handed_out if not _is_code(name)], [text_of(text or b"") for text in code])
        packages = {
            parent / "__init__.py" for name in [*draft.editable, *modules] for parent in PurePosixPath(name).parents
        }
        beside = [name for name in handed_out if PurePosixPath(name) in packages and "/" in name]
        beside = [
            name
            for name in beside
            if not any(test.startswith(name.removesuffix("__init__.py")) for test in self._tests)
        ]
        extra = [name for name in self._explicit_starter or () if name in handed_out and not is_test_file(name)]
        is_replaced = draft.settings.tool == "pytest" or any(theirs == "." for theirs, _ in self._copies)
        for name in dict.fromkeys([*modules, *sorted(data), *beside, *extra]):
            if name not in draft.secret and name in (self._explicit_starter or {name}):
                is_theirs = _is_code(name) and (is_replaced or name in self._named)
                (draft.given if is_theirs else draft.locked).append(name)
                draft.solution[name] = handed_out[name]
        for name in [*places, *draft.given, *draft.locked]:
            draft.files.pop(name, None)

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
        draft.is_starter_derived = all(content == _empty(name) for name, content in draft.starter.items())
        for name in dict.fromkeys(self._answers):  # intake finds these by their own names, and puts them at the top
            draft.required += [own] if (own := PurePosixPath(name).name) not in draft.required else []
            moves = [(own, place) for place in self._places(name) if place != own]
            draft.settings = replace(draft.settings, copies=[*draft.settings.copies, *moves])
            for place in self._places(name):
                draft.files.pop(place, None)
        names = {PurePosixPath(name).name for name in draft.editable if _is_code(name)} - {"__init__.py"}
        draft.spare |= {name for name in draft.files if PurePosixPath(name).name in names}  # sample submissions
        draft.secret |= draft.spare


def empty_starter(draft: Draft, name: str) -> None:
    draft.starter[name] = _empty(name)
    draft.remarks.append(f"There is no starter code for {name}, so students get an empty file.")


def sort_files(draft: Draft, work: Work, copies: list[tuple[str, str]], runners: list[str]) -> None:
    _Sorter(draft, work, copies, runners).sort()
