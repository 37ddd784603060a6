"""Which tests are as they were in an earlier version of the suite. Each recording notes a checksum for each test."""

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PurePosixPath

from msgspec import structs

from mlgrade import wire
from mlgrade.authoring.fingerprints import fingerprint, settings_key, suite_sources
from mlgrade.course.assignment import Assignment
from mlgrade.course.data import Data
from mlgrade.course.packages import imported_names
from mlgrade.course.suite import Recording, Suite
from mlgrade.files import checksum, load_json, save_json
from mlgrade.intake.source import parse
from mlgrade.judge.events import Finished
from mlgrade.judge.reuse import dependencies
from mlgrade.judge.summary import in_report_order

_FILE, _VERSIONS_KEPT = "test-checksums.json", 20
_Versions = dict[str, dict[str, str]]  # by fingerprint, oldest first, and then by test


def _words(node: ast.AST) -> Iterator[str]:
    """The names and strings by which code could reach a test function. `needs` only names it."""
    match node:
        case ast.Call(func=ast.Name("needs")):
            return
        case ast.Name(word) | ast.Attribute(attr=word) | ast.alias(word) | ast.Constant(str(word)):
            yield word
    for child in ast.iter_child_nodes(node):
        yield from _words(child)


def _taken_apart(sources: Mapping[str, bytes], functions: Collection[tuple[str, str]]) -> dict[tuple[str, str], bytes]:
    """By file and test function, the code that only this test runs; under "", the rest of a file of tests."""
    trees = {name: tree for name, content in sources.items() if name.endswith(".py") and (tree := parse(content))}
    words = {word for tree in trees.values() for word in _words(tree)}
    imported = {part for tree in trees.values() for name in imported_names(tree) for part in name.split(".")}
    parts: dict[tuple[str, str], bytes] = {}
    for file in {file for file, _ in functions if file in trees and PurePosixPath(file).stem not in imported}:
        for node in trees[file].body:
            is_alone = isinstance(node, ast.FunctionDef) and (file, node.name) in functions and node.name not in words
            key = file, getattr(node, "name", "") if is_alone else ""
            parts[key] = parts.get(key, b"") + ast.dump(node).encode()
        parts.setdefault((file, ""), b"")
    return parts


def _as_bytes(value: object) -> bytes:
    wire.dump(value, buffer := BytesIO())
    return buffer.getvalue()


def note_tests(assignment: Assignment, data: Data, recording: Recording, tests: Collection[Finished]) -> None:
    sources, config = suite_sources(assignment), assignment.config
    functions = {
        test.check.name: (test.check.name.partition("::")[0], test.run.test.item.originalname) for test in tests
    }
    parts = _taken_apart(sources, set(functions.values()))
    shared = {name: content for name, content in sources.items() if (name, "") not in parts}
    without_points = structs.replace(config, questions=[structs.replace(one, points=1) for one in config.questions])
    common = [fingerprint(replace(assignment, config=without_points), data, shared), recording.packages]
    own = {}
    for name, (file, function) in functions.items():
        code = [parts.get((file, "")), parts.get((file, function))]
        recorded = [by_test.get(name) for by_test in (recording.outputs, recording.baselines, recording.calls)]
        own[name] = checksum({"": _as_bytes([common, recording.changing, code, recorded])}).encode()
    needed = dependencies(tests, config)
    names = (test.check.name for test in in_report_order(tests, config))
    keys = {name: checksum({other: own[other] for other in needed[name]})[:16] for name in names}
    versions = _read(data.home)
    versions.pop(recording.fingerprint, None)
    save_json(data.home / _FILE, dict([*versions.items(), (recording.fingerprint, keys)][-_VERSIONS_KEPT:]))


def _read(home: Path) -> _Versions:
    return load_json(home / _FILE, _Versions) or {}


def earlier_settings(suite: Suite, versions: dict[str, str], name_is_known: bool) -> dict[str, dict[str, bool]]:
    """Newest first, the settings key of each earlier version of the suite, with whether each test is unchanged."""
    known = _read(suite.data_folder.parent)
    today = known.pop(suite.recording.fingerprint, {})
    return {
        settings_key(suite, versions, name_is_known, earlier): {name: keys.get(name) == today[name] for name in today}
        for earlier, keys in reversed(known.items())
    }
