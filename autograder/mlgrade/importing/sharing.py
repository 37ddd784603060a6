"""Which tests and files students get. A test is public only if it passes with what they may have."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from mlgrade.authoring.leaks import refuse_leaks
from mlgrade.authoring.markers import Region
from mlgrade.authoring.stencil import without_secrets
from mlgrade.errors import UsageError
from mlgrade.importing.cutting import cut, source_of
from mlgrade.importing.draft import Draft, Test
from mlgrade.importing.source import Files, is_test_file, mentioned, text_of
from mlgrade.importing.trial import TrialRun, try_out
from mlgrade.importing.uses import top_names
from mlgrade.sandbox.launcher import Launcher
from mlgrade.worker.imported.messages import Found

_HIDDEN_WORDS, _ANSWER_WORDS = {"hidden", "private", "secret", "heldout"}, {"solution", "solutions", "soln", "answers"}


def _words(name: str) -> set[str]:
    return set(map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+", re.sub(r"(?i)held.out", "heldout", name))))


def has_secret_name(file: str) -> bool:
    """test_solution.py is a usual name for a public test."""
    return bool(_words(file) & (_HIDDEN_WORDS | (set() if is_test_file(file) else _ANSWER_WORDS)))


def is_named_hidden(found: Found) -> bool:
    """By its file or a mark. Not by its own name, since `test_hidden_layer` is none."""
    return bool(_HIDDEN_WORDS & {*found.marks, *_words(found.file)})


class _Sharer:
    def __init__(self, draft: Draft, whole: TrialRun, launcher: Launcher) -> None:
        self._draft, self._whole, self._launcher = draft, whole, launcher
        self._answers: list[Region] = whole.answers
        self._theirs = top_names({name: draft.solution[name] for name in draft.editable})
        self._reasons: dict[str, str] = {}  # why a file is not for students

    def _has_answers(self, content: bytes, name: str = "") -> bool:
        try:
            refuse_leaks({name.removesuffix(".zip").removesuffix(".whl"): content}, self._answers)
        except UsageError:
            return True
        return False

    def _objection(self, name: str, content: bytes) -> str:
        if self._has_answers(content, name):
            return "has lines of the solution"
        try:
            if without_secrets(name, content, name)[1]:
                return "has marked solutions or tests"
        except UsageError:
            return "has a comment that looks like a marker"
        # Students never saw such an autograder's files, so it may well have its own version of their functions.
        if self._draft.settings.tool == "gradescope-utils" and (same := top_names({name: content}) & self._theirs):
            return f"defines {min(same)}, as students do"
        return ""

    def _withhold(self, tests: Iterable[Test], reason: str) -> bool:
        draft, tests = self._draft, [test for test in tests if test.is_public]
        for test in tests:
            test.is_public = False
            if test.is_preview:
                draft.tests.remove(test)
        if tests:
            more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
            draft.remarks.append(f"Students see the result of {tests[0].label}{more}, but cannot run it: {reason}.")
            self._withhold([one for one in draft.tests if set(one.needs) & set(tests)], reason)
        return bool(tests)

    def _cut_files(self) -> Files | None:
        """What public tests may have. None if some have had to become hidden."""
        draft = self._draft
        public, hidden = ([test.found for test in draft.tests if test.is_public == wanted] for wanted in (True, False))
        withheld = {found.file for found in hidden} - {file for one in public for file in (one.file, one.defined_in)}
        files = {name: text for name, text in draft.files.items() if name not in draft.secret | withheld}
        folders = {PurePosixPath(found.file).parent for found in public} - {PurePosixPath()}
        own = {found.defined_in for found in [*public, *hidden]} | set(filter(is_test_file, files))
        own |= {name for name in files if not folders.isdisjoint(PurePosixPath(name).parents)}
        gone, kept = ([(one.defined_in or one.file, one.line) for one in tests] for tests in (hidden, public))
        only_hidden = {name: draft.files[name] for name in withheld}
        shorter, stuck = cut({name: files[name] for name in files if name in own}, gone, kept, only_hidden)
        self._reasons = dict.fromkeys(draft.secret, "is secret") | dict.fromkeys(stuck, "also makes hidden tests")
        for name, content in (files | shorter).items():
            if name in self._whole.opened | own and (objection := self._objection(name, content)):
                self._reasons.setdefault(name, objection)
        changed = [
            self._withhold((test for test in draft.tests if test.found.file == name), f"{name} {reason}")
            for name, reason in self._reasons.items()
        ]
        allowed = {name: text for name, text in (files | shorter).items() if name not in self._reasons}
        return None if any(changed) else allowed

    def _try(self, files: Files) -> TrialRun | None:
        """None if some tests have had to become hidden."""
        draft = self._draft
        public = [test for test in draft.tests if test.is_public]
        trial = try_out(replace(draft, tests=public, public=files, shared={}, hidden={}), self._launcher)
        worse = [test for test in public if self._whole.is_better_than(trial, test)]
        lacking = [f"{name} {why}" for name, why in self._reasons.items() if name in self._whole.opened]
        reason = "it needs a hidden test or a file that they do not get" + (f" ({lacking[0]})" if lacking else "")
        return None if self._withhold(worse, reason) else trial

    def _shipped(self, files: Files, trial: TrialRun) -> Files:
        draft = self._draft
        tests = {test.found.file for test in draft.tests if test.is_public}
        folders = {parent for name in tests for parent in PurePosixPath(name).parents}
        names = tests | trial.opened | (set(draft.settings.pytest_arguments) & files.keys())
        names |= {str(folder / name) for folder in folders for name in ("__init__.py", "conftest.py")}
        names |= mentioned(files, [text_of(files[name]) for name in names & files.keys() if name.endswith(".py")])
        if not draft.has_solution:  # then the tests end before they have opened all that they need
            names |= {name for name in files if (folders - {PurePosixPath()}) & set(PurePosixPath(name).parents)}
        return {name: text for name, text in files.items() if name in names and not self._objection(name, text)}

    def share(self) -> None:
        draft, files, shipped = self._draft, Files(), Files()
        if draft.settings.tool == "gradescope-utils" and not draft.has_solution:
            self._withhold(draft.tests, "without a solution, nothing shows whether the tests give it away")
        texts = {test: source_of(draft.files, (test.found.defined_in, test.found.line)) for test in draft.tests}
        telling = [test for test, text in texts.items() if test.is_public and self._has_answers(text.encode())]
        self._withhold(telling, "it has lines of the solution")
        while any(test.is_public for test in draft.tests):
            if (allowed := self._cut_files()) is not None and (trial := self._try(allowed)):
                needed = self._shipped(allowed, trial)
                if needed == allowed or self._try(needed):
                    files, shipped = allowed, needed
                    break
        # What only hidden tests read is kept from the public ones. The rest is there for the student's code to read.
        tests = {test.found.file for test in draft.tests if not test.is_public}
        for_hidden = self._whole.opened | mentioned(files, [text_of(draft.files.get(name, b"")) for name in tests])
        draft.public = shipped
        draft.shared = {name: text for name, text in files.items() if name not in shipped and name not in for_hidden}
        public = draft.public | draft.shared
        draft.hidden = {name: content for name, content in draft.files.items() if public.get(name) != content}


def share_out(draft: Draft, whole: TrialRun, launcher: Launcher) -> None:
    """`whole` is a trial of all the tests with all the files."""
    _Sharer(draft, whole, launcher).share()
