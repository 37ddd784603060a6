"""Filing a student's code as a right/ or wrong/ variant of the suite, without what says whose it is."""

import ast
import io
import itertools
import re
import tempfile
import tokenize
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import tomli_w

from mlgrade.authoring.variants import SPEC
from mlgrade.batch.roster import Person
from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError
from mlgrade.files import write_tree
from mlgrade.intake.source import parse
from mlgrade.notebook.document import read_notebook, rewrite_cells
from mlgrade.result import Outcome, Result
from mlgrade.review.mistakes import Mistake, function_of
from mlgrade.review.work import Opened

_STRINGS = (tokenize.STRING, getattr(tokenize, "FSTRING_MIDDLE", tokenize.STRING))
_EMAIL = r"[\w.+-]+@[\w-]+\.[\w.-]+"


class Filed(NamedTuple):
    """`traces` are parts of the name that the code still has, where taking them out could change what it does."""

    folder: Path
    traces: list[str]


class _Anonymiser:
    """Takes out the student's own comments, docstrings and text cells, and their name and ids in strings."""

    def __init__(self, students: list[Person], given: str) -> None:
        self._given = given
        words = {word for one in students for word in [*re.findall(r"\w+", one.name), one.id, *one.aliases]}
        # Max and Lin are also words of the course's own code.
        words = {word for word in words if len(word) > 1 and not re.search(self._word(word), given, re.IGNORECASE)}
        self.names = re.compile(
            "|".join([_EMAIL, *map(self._word, sorted(words, key=len, reverse=True))]), re.IGNORECASE
        )

    @staticmethod
    def _word(word: str) -> str:
        return rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])"

    def _replacements(self, text: str) -> Iterator[tuple[tokenize.TokenInfo, str]]:
        nodes = ast.walk(tree) if (tree := parse(text.encode())) else ()
        bare = (node for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        docstrings = {(node.lineno, node.col_offset) for node in bare}
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            if token.string in self._given:
                continue
            if token.type == tokenize.COMMENT:
                yield token, ""
            elif token.type == tokenize.STRING and token.start in docstrings:
                yield token, '""'
            elif token.type in _STRINGS:
                yield token, self.names.sub("student", token.string)

    def code(self, text: str) -> str:
        starts = [0, *itertools.accumulate(map(len, io.StringIO(text)))]
        try:
            for token, new in reversed(list(self._replacements(text))):
                start, end = (starts[line - 1] + column for line, column in (token.start, token.end))
                text = (text[:start] if new else text[:start].rstrip(" \t")) + new + text[end:]
        except (tokenize.TokenError, SyntaxError):
            return self.names.sub("student", re.sub(r"#.*", "", text))
        return text

    def file(self, form: str, content: bytes) -> bytes:
        if form == ".ipynb":
            return rewrite_cells(content, self._cell)
        text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
        return (self.code(text) if form == ".py" else self.names.sub("student", text)).encode()

    def _cell(self, cell: Any, _number: int) -> str:
        if cell.cell_type == "code":
            return self.code(cell.source)
        return "\n".join(line for line in cell.source.split("\n") if line.strip() and line in self._given)


def _spec(mistake: Mistake[Any], result: Result, is_right: bool, about: str) -> dict[str, Any]:
    """Of work that also fails elsewhere, only this question is graded."""
    failed = [check for check in result.checks if check.outcome not in (Outcome.PASSED, Outcome.BLOCKED)]
    questions = {check.question for check in failed} | {lost.question for lost in result.deductions if lost.question}
    only = [mistake.question] if mistake.question and questions - {mistake.question} else []
    tests = (one for one in failed if one.outcome is not Outcome.RULE_BROKEN and (not only or one.question in only))
    rules = (lost.rule for lost in result.deductions if lost.question and (not only or lost.question in only))
    loses = [] if is_right else list(dict.fromkeys([*map(function_of, tests), *rules]))
    return {key: value for key, value in {"about": about, "loses": loses, "only": only}.items() if value}


def file_variant(
    assignment: Assignment,
    stencil: dict[str, bytes],
    work: Opened,
    students: list[Person],
    mistake: Mistake[Any],
    result: Result,
    is_right: bool,
) -> Filed:
    if not mistake.question:
        raise UsageError("A variant cannot show how an upload was packed.")
    texts = (
        "\n".join(cell.source for cell in read_notebook(content).cells)
        if name.endswith(".ipynb")
        else content.decode(errors="replace")
        for name, content in stencil.items()
    )
    anonymiser, submission, files, other_forms = _Anonymiser(students, "\n".join(texts)), work.submission, {}, []
    for name in assignment.config.files.editable:
        if (file := work.files.get(name)) and file.form in (".py", ".ipynb"):
            files[handed_in := str(PurePosixPath(name).with_suffix(file.form))] = anonymiser.file(
                file.form, file.content
            )
            other_forms += [name] * (handed_in != name)
        elif not file:
            files[name] = stencil[name]
    for name in (name for name in submission.own if name not in submission.notebooks and name not in work.files):
        files.setdefault(name, anonymiser.file(PurePosixPath(name).suffix, submission.files[name]))
    about = f"From a class of students, where {len(mistake.checks)} had this result."
    spec = _spec(mistake, result, is_right, about) | ({"remove": other_forms} if other_forms else {})
    home, first = assignment.suite / ("right" if is_right else "wrong"), mistake.checks[mistake.members[0]]
    stem = re.sub(r"\W+", "_", function_of(first[0]).removeprefix("test_") if first else mistake.question)[:50]
    folder = next(one for number in itertools.count(1) if not (one := home / f"class_{stem}_{number}").exists())
    home.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".partial-") as partial:
        write_tree(Path(partial, "variant"), files | {SPEC: tomli_w.dumps(spec).encode()})
        Path(partial, "variant").rename(folder)
    everything = "\n".join([*files, *(content.decode(errors="replace") for content in files.values())])
    return Filed(folder, sorted(set(anonymiser.names.findall(everything))))
