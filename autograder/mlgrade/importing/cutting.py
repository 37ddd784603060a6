"""Cutting the hidden tests out of a file that also has public ones, with whatever only they use."""

import ast
import importlib.util
import re
import unittest
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from mlgrade.importing.source import Files, trees
from mlgrade.intake.source import parse

Place = tuple[str, int]  # a file, and a line of a test's definition
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_CALLED_BY_THE_TOOL = re.compile(r"(set_?up|tear_?down|pytest|load_tests|__).*", re.IGNORECASE)


@dataclass(eq=False)
class _Part:
    """A statement that gives something a name, at the top of a module or a class, or on `self` or `cls`."""

    file: str
    node: ast.stmt
    names: set[str]
    lines: range


def _words(node: ast.AST) -> Counter[str]:
    """The names that it reads. A fixture is asked for by a parameter, or in a string."""
    words = Counter[str]()
    for part in ast.walk(node):
        match part:
            case ast.Name(word, ast.Load()) | ast.Attribute(_, word, ast.Load()) | ast.arg(word):
                words[word] += 1
            case ast.Constant(str(word)) if word.isidentifier():
                words[word] += 1
            case ast.ImportFrom(names=aliases):
                words.update(alias.name for alias in aliases)
    return words


def _names(node: ast.stmt, is_in_function: bool) -> set[str]:
    match node:
        case ast.Assign() | ast.AnnAssign():
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            targets = [one for target in targets for one in getattr(target, "elts", [target])]
            own = [
                one.attr
                for one in targets
                if isinstance(one, ast.Attribute) and ast.unparse(one.value) in ("self", "cls")
            ]
            own += [one.id for one in targets if isinstance(one, ast.Name) and not is_in_function]
            return set(own) if len(own) == len(targets) else set()
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if not is_in_function:
            return {node.name}
        case ast.Import() | ast.ImportFrom() if not is_in_function:
            return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    return set()


def _parts(file: str, body: list[ast.stmt], is_in_function: bool = False) -> Iterator[_Part]:
    for node in body:
        first = min(one.lineno for one in [node, *getattr(node, "decorator_list", ())])
        if names := _names(node, is_in_function):
            yield _Part(file, node, names, range(first, (node.end_lineno or first) + 1))
        if isinstance(node, _FUNCTIONS | ast.ClassDef) and not is_in_function:
            yield from _parts(file, node.body, not isinstance(node, ast.ClassDef))


def _holds(part: _Part, places: Iterable[Place]) -> bool:
    return any(file == part.file and line in part.lines for file, line in places)


def _runs_by_itself(part: _Part) -> bool:
    is_automatic = any("autouse" in ast.unparse(one) for one in getattr(part.node, "decorator_list", ()))
    return is_automatic or any(
        _CALLED_BY_THE_TOOL.match(name) or hasattr(unittest.TestCase, name) for name in part.names
    )


def _without(content: bytes, parts: list[_Part], tree: ast.Module) -> bytes:
    lines: list[str | None] = list(importlib.util.decode_source(content).split("\n"))
    for part in parts:
        first = part.lines.start - 1
        while first and (above := lines[first - 1]) is not None and above.strip()[:1] in ("#", ""):
            first -= 1
        lines[first : part.lines.stop - 1] = [None] * (part.lines.stop - 1 - first)
    gone = {part.node for part in parts}
    for node in ast.walk(tree):
        is_emptied = isinstance(node, _FUNCTIONS | ast.ClassDef) and gone.issuperset(node.body)
        if is_emptied and isinstance(node, _FUNCTIONS | ast.ClassDef) and lines[node.lineno - 1] is not None:
            lines[node.body[-1].lineno - 1] = " " * node.body[-1].col_offset + "pass"
    text = "\n".join(line for line in lines if line is not None)
    return re.sub(r"\A((?:#.*\n)?#.*coding[:=]\s*)[\w.-]+", r"\1utf-8", text).encode()


def source_of(files: Mapping[str, bytes], place: Place) -> str:
    """The text of the test that is defined there, if it can be found."""
    file, tree = place[0], parse(files.get(place[0], b"")) if place[0].endswith(".py") else None
    for part in _parts(file, tree.body) if tree else ():
        if isinstance(part.node, _FUNCTIONS) and _holds(part, [place]):
            lines = importlib.util.decode_source(files[file]).split("\n")
            return "\n".join(lines[part.lines.start - 1 : part.lines.stop - 1])
    return ""


def cut(files: Files, hidden: Collection[Place], public: Collection[Place], withheld: Files) -> tuple[Files, set[str]]:
    """The files without the hidden tests, and the names of those from which one cannot be cut.

    `withheld` are files of nothing but hidden tests; what only they use goes too.
    """
    modules = dict(trees(files))
    parts = [part for file, tree in modules.items() for part in _parts(file, tree.body)]
    gone = [part for part in parts if isinstance(part.node, _FUNCTIONS) and _holds(part, hidden)]
    stuck = {part.file for part in gone if _holds(part, public)}
    stuck |= {place[0] for place in hidden if place[0] in files and not any(_holds(part, [place]) for part in gone)}
    used, wanted = sum(map(_words, modules.values()), Counter[str]()), Counter[str]()
    for _, tree in trees(withheld):
        wanted += _words(tree)
    for part in parts:  # a class of hidden tests
        wanted.update(part.names if isinstance(part.node, ast.ClassDef) and _holds(part, hidden) else ())
    counted: set[_Part] = set()

    def is_gone(part: _Part) -> bool:
        return any(other.file == part.file and part.lines.start in other.lines for other in counted)

    def live_words(part: _Part) -> Counter[str]:
        inner = (other for other in counted if other.file == part.file and other.lines.start in part.lines)
        return _words(part.node) - sum((_words(other.node) for other in inner), Counter[str]())

    def spare() -> list[_Part]:
        return [part for part in parts if _is_spare(part, wanted, used, public) and not is_gone(part)]

    while gone := gone or spare():
        for part in gone:
            if not is_gone(part):
                used -= (words := live_words(part))
                wanted += words
                counted -= {other for other in counted if other.file == part.file and other.lines.start in part.lines}
                counted.add(part)
        gone = []
    result = dict(files)
    for file, tree in modules.items():
        if own := [part for part in counted if part.file == file]:
            result[file] = _without(files[file], own, tree)
            stuck |= set() if parse(result[file]) else {file}
    return result, stuck


def _is_spare(part: _Part, wanted: Counter[str], used: Counter[str], public: Collection[Place]) -> bool:
    if not any(wanted[name] for name in part.names) or _runs_by_itself(part) or _holds(part, public):
        return False
    own = _words(part.node)
    return all(used[name] <= own[name] for name in part.names)
