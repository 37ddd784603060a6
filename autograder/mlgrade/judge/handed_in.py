"""The `handed_in` fixture: the files that `hand_in.required` lists."""

from fnmatch import fnmatchcase

from mlgrade.errors import UsageError
from mlgrade.failure import Failure, require
from mlgrade.intake.answer_files import AnswerFiles
from mlgrade.result import Outcome


class HandedIn:
    """A file that is missing or too large fails the test that asks for it."""

    def __init__(self, files: AnswerFiles, files_read: list[str]) -> None:
        self._files, self._files_read = files, files_read

    def names(self, pattern: str) -> list[str]:
        """`pattern` is one of assignment.toml's, or a name that fits one."""
        files = self._files
        fitting = [listed for listed in files.patterns if fnmatchcase(pattern, listed) or pattern == listed]
        if not fitting:
            raise UsageError(f"No pattern of hand_in.required in assignment.toml fits {pattern!r}.")
        listed = pattern if pattern in fitting else fitting[0]
        require(listed not in files.problems, files.problems.get(listed, ""))
        names = [
            name
            for name in files.patterns[listed]
            if pattern == listed or fnmatchcase(name.casefold(), pattern.casefold())
        ]
        if not names:
            raise Failure(f"The hand-in has no {pattern}, or it is empty.", outcome=Outcome.NOT_IMPLEMENTED)
        self._files_read.append(names[0] if len(names) == 1 else pattern)
        return names

    def path(self, pattern: str) -> str:
        """Where code in the worker can open the one such file."""
        first, *others = self.names(pattern)
        require(
            not others, f"Cannot tell which file is {pattern}: {first} or {' or '.join(others[:3])}. Hand in only one."
        )
        return first

    def read(self, pattern: str) -> bytes:
        return self._files.contents[self.path(pattern)]
