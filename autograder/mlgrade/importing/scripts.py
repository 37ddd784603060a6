"""Reading setup.sh and run_autograder, which are never run. A line that is not understood is listed."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from string import Template

from mlgrade.importing.source import script_text

SOURCE, SUBMISSION = "/autograder/source", "/autograder/submission"
_PYTHON = re.compile(r"(.*/)?python[\d.]*")
_PIP = re.compile(r"(.*/)?pip[\d.]*")
_PART_OF_PYTHON = re.compile(r"-.*|python[\d.]*(-(pip|dev|venv|distutils|setuptools))?")


@dataclass
class Scripts:
    """What the scripts do, as far as that can be read from them. Paths are from the top of either folder."""

    directory: str = "."
    copies: list[tuple[str, str]] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    python_path: list[str] = field(default_factory=list)
    runners: list[str] = field(default_factory=list)
    pytest_arguments: list[str] | None = None
    requirements: list[str] = field(default_factory=list)
    requirement_files: list[str] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)


def commands_in(line: str) -> Iterator[list[str]]:
    """Raises ValueError for an open quotation. What is sent to a file is dropped."""
    lexer = shlex.shlex(re.sub(r"\s[\d&]?>>?\s*(&\d|\S+)", "", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    for word in [*lexer, ";"]:
        if word in (";", "&&", "||"):
            yield from [words] if words else []
            words = []
        else:
            words.append(word)


def pytest_arguments(words: list[str]) -> list[str] | None:
    """None unless this command runs pytest."""
    words = words[2:] if words[:2] in (["uv", "run"], ["poetry", "run"]) else words
    if words and _PYTHON.fullmatch(words[0]) and words[1:3] == ["-m", "pytest"]:
        return words[3:]
    return words[1:] if words and posixpath.basename(words[0]) in ("pytest", "py.test") else None


def _within(path: str, *folders: str) -> str | None:
    inside = (folder for folder in folders if path == folder or path.startswith(f"{folder}/"))
    return next((posixpath.relpath(path, folder) for folder in inside), None)


class _Reader:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts, self._directory, self._values = scripts, "/autograder", dict[str, str]()

    def _path(self, word: str) -> str:
        return posixpath.normpath(posixpath.join(self._directory, word))

    def _ours(self, word: str) -> str | None:
        """The student's files and the autograder's lie in one folder now."""
        return _within(self._path(word), SOURCE, SUBMISSION)

    def understands(self, words: list[str]) -> bool:
        words = [Template(word).safe_substitute(self._values) for word in words]
        words = words[1:] if words[0] in ("sudo", "exec") and len(words) > 1 else words
        is_exported = words[0] == "export"
        words = words[is_exported:]
        while words and (assignment := re.fullmatch(r"(\w+)=(.*)", words[0])):
            words = words[1:]
            if not self._set(assignment[1], assignment[2], is_exported or bool(words)):
                return False
        if any(sign in word for word in words for sign in "$`|()") and not self._is_pip(words):
            return False
        return not words or self._command(words[0], words[1:])

    def _set(self, name: str, value: str, is_exported: bool) -> bool:
        if name == "PYTHONPATH":
            paths = [self._ours(part) for part in value.split(":") if part.strip("${}") not in ("", name)]
            self._scripts.python_path += filter(None, paths)
            return all(paths)
        if "$" in value or "`" in value:
            return False
        self._values[name] = value
        if is_exported and name != "DEBIAN_FRONTEND":
            self._scripts.variables[name] = value
        return True

    def _is_pip(self, words: list[str]) -> bool:
        return bool(_PIP.fullmatch(words[0]) or (_PYTHON.fullmatch(words[0]) and words[1:3] == ["-m", "pip"]))

    def _command(self, program: str, arguments: list[str]) -> bool:
        plain = [word for word in arguments if not word.startswith("-")]
        if program == "cd" and plain:
            self._directory = self._path(plain[0])
            return True
        if program in ("cp", "mv") and len(plain) > 1:
            return all([self._copy(word, plain[-1], len(plain) > 2) for word in plain[:-1]])  # noqa: C419
        if program in ("apt", "apt-get"):
            return plain == ["update"] or (plain[:1] == ["install"] and all(map(_PART_OF_PYTHON.fullmatch, plain[1:])))
        if self._is_pip([program, *arguments]):
            return "install" in arguments and self._install(arguments[arguments.index("install") + 1 :])
        if (for_pytest := pytest_arguments([program, *arguments])) is not None:
            is_first, self._scripts.pytest_arguments = self._scripts.pytest_arguments is None, for_pytest
            self._scripts.directory = self._ours(".") or "."
            return is_first
        if _PYTHON.fullmatch(program) and plain and plain[0].endswith(".py") and (script := self._ours(plain[0])):
            self._scripts.runners.append(script)
            self._scripts.directory = self._ours(".") or ".."
            return len(plain) == 1
        return program in ("set", "echo", "true") or (program == "mkdir" and plain == ["/autograder/results"])

    def _copy(self, source: str, target: str, is_into_folder: bool) -> bool:
        is_glob = "*" in posixpath.basename(source) or source.endswith("/.")
        whole = self._path(posixpath.dirname(source) if is_glob else source)
        theirs, place = _within(whole, SUBMISSION), self._ours(target)
        if place is None or "*" in whole:
            return False
        has_new_name = posixpath.splitext(place)[1] and not (is_into_folder or target.endswith("/"))
        if not (is_glob or has_new_name):
            place = posixpath.normpath(posixpath.join(place, posixpath.basename(whole)))
        if theirs is not None:
            self._scripts.copies.append((theirs, place))
        return theirs is not None or _within(whole, SOURCE) == place

    def _install(self, words: list[str]) -> bool:
        is_understood = True
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-r", "--requirement"):
                self._scripts.requirement_files.append(self._ours(word) or posixpath.basename(word))
            elif word.startswith("-"):
                is_understood &= word in ("-r", "--requirement", "-U", "--upgrade", "-q", "--quiet", "--no-cache-dir")
            elif not before.endswith(("-url", "-f", "-i", "-e")):
                self._scripts.requirements.append(word)
        return is_understood


def read_scripts(files: Mapping[str, bytes]) -> Scripts:
    scripts = Scripts()
    for name in ("setup.sh", "run_autograder"):
        text, reader = script_text(name, files.get(name, b"")), _Reader(scripts)
        if text.startswith("#!") and "python" in text.partition("\n")[0]:
            scripts.runners.append(name)
            continue
        number = 1
        for line in re.split(r"(?<!\\)\n", text):
            joined = " ".join(line.replace("\\\n", " ").split())
            try:
                is_understood = all([reader.understands(words) for words in commands_in(joined)])  # noqa: C419
            except ValueError:
                is_understood = False
            if not is_understood:
                scripts.left_behind.append(f"{name}, line {number}: {joined[:200]}")
            number += line.count("\n") + 1
        if name == "setup.sh":  # nothing of its environment reaches a grading
            scripts.left_behind += [f"setup.sh: the variable {key}" for key in scripts.variables]
            scripts.left_behind += [f"setup.sh: running {script}" for script in scripts.runners]
            scripts.variables, scripts.runners, scripts.directory = {}, [], "."
    return scripts
