"""A draft as the files of a course folder."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from mlgrade.authoring.starter import EARNINGS, STARTER
from mlgrade.course.assignment import CONFIG, SUITES
from mlgrade.importing.draft import Draft, Test
from mlgrade.importing.source import Files
from mlgrade.judge.imported_session import HIDDEN, PUBLIC, SHARED
from mlgrade.worker.imported.messages import IMPORTED, SETTINGS

TESTS = "test_imported.py"
_HEAD = '''"""Each function stands for a test in imported/, and gives it its points.

To make one a test of mlgrade's own, take @imported off and write its body.
"""
'''


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return (
            "{ "
            + ", ".join(
                f"{key if key.isascii() and key.isalpha() else _toml(key)} = {_toml(part)}"
                for key, part in value.items()
            )
            + " }"
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(_short(value), ensure_ascii=False).replace("\x7f", "\\u007f")


def _short(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _table(heading: str, **keys: Any) -> str:
    lines = (
        f"{key} = {_toml(value)}" for key, value in keys.items() if value not in (None, [], {}) and value is not False
    )
    return "\n".join(filter(None, [heading, *lines])) + "\n"


def _config(draft: Draft) -> str:
    shipped = [f"{IMPORTED}/{SETTINGS}", *([f"{IMPORTED}/{PUBLIC}/**/*"] if draft.public else [])]
    tables = [
        _table("", format=1, title=draft.title),
        _table("[files]", editable=draft.editable, given=draft.given, locked=draft.locked, public=shipped),
        _table("[environment]", packages=draft.packages, preload=draft.preload),
        _table("[limits]", **msgspec.structs.asdict(draft.limits)),
        _table("[hand_in]", edit_anywhere=True, required=[{"pattern": name} for name in draft.required]),
    ]
    for name, manual_points in draft.questions.items():
        tests = [test for test in draft.tests if test.question == name]
        if tests:
            points = round(sum(test.found.weight or 0 for test in tests), 4)
            tables.append(_table("[[questions]]", name=name, points=points, root="."))
        elif manual_points is not None:
            tables.append(_table("[[questions]]", name=name, points=manual_points, manual=True))
    return "\n".join(tables)


def _literal(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable()
    return json.dumps(value, ensure_ascii=False) if is_plain else repr(_short(value))


def _decorators(test: Test) -> Iterator[tuple[str, str]]:
    found = test.found
    usual = "visible" if test.is_public else "after_published"
    marks: dict[str, list[Any]] = {
        "weight": [found.weight],
        "question": [test.question],
        "number": [found.number],
        "visibility": [None if found.visibility == usual else found.visibility],
        "tags": found.tags,
        "hide_errors": [found.hide_errors],
        "leaderboard": list(found.leaderboard or ()),
        "time_limit": [found.seconds],
        "needs": [other.function for other in test.needs],
    }
    for name, arguments in marks.items():
        if arguments and arguments != [None]:
            yield name, ", ".join(map(_literal, arguments))
    more = "".join(f", {key}={_literal(value)}" for key, value in test.where.items() if value)
    yield "imported", f"{_literal(found.name)}, order={test.order}{more}"


def _stubs(tests: list[Test]) -> str:
    used, functions = set[str](), []
    for test in tests:
        used.update(name for name, _ in _decorators(test))
        lines = [f"@{name}({arguments})" for name, arguments in _decorators(test)]
        title = "".join(letter if letter.isprintable() else " " for letter in test.found.title).strip()
        functions.append("\n".join([*lines, f"def {test.function}():", f'    ""{_literal(title or test.function)}""']))
    return f"{_HEAD}\nfrom mlgrade import {', '.join(sorted(used))}\n\n\n" + "\n\n\n".join(functions) + "\n"


def name_functions(draft: Draft) -> None:
    """Variants and @needs go by these names. A hidden test's shows in reports, so it has no parameters in it."""
    taken = set[str]()
    for test in sorted(draft.tests, key=lambda test: test.is_preview):
        own = test.found.title if "notebook" in test.where else test.found.name.partition("[")[0].rpartition("::")[2]
        words = "_".join(re.findall(r"[A-Za-z0-9]+", unicodedata.normalize("NFKD", own)))
        stem = "test_" + re.sub(r"^test_?", "", words)[:60]
        names = (f"{stem}_{count}" if count > 1 else stem for count in range(1, 10**6))
        test.function = next(name for name in names if name not in taken)
        taken.add(test.function)


def check_name(test: Test) -> str:
    return f"{PUBLIC if test.is_public else HIDDEN}/{TESTS}::{test.function}"


def files_of(draft: Draft) -> Files:
    """By their paths in the course folder."""
    settings = msgspec.structs.asdict(draft.settings)
    texts = {
        CONFIG: _config(draft),
        f"{IMPORTED}/{SETTINGS}": _table("", **{"format": settings.pop("format")} | settings),
    }
    for folder, is_public in ((PUBLIC, True), (HIDDEN, False)):
        if tests := [test for test in draft.tests if test.is_public == is_public]:
            texts[f"{folder}/{TESTS}"] = _stubs(tests)
    if draft.starter_earns:
        heading = "# The tests from which the starter code may get points."
        texts[EARNINGS] = _table(heading, earns=draft.starter_earns)
    folders = {
        f"{IMPORTED}/{PUBLIC}": draft.public,
        f"{IMPORTED}/{SHARED}": draft.shared,
        f"{IMPORTED}/{HIDDEN}": draft.hidden,
        STARTER: draft.starter,
    }
    suite = {name: text.encode(errors="replace") for name, text in texts.items()}
    suite |= {f"{folder}/{name}": content for folder, files in folders.items() for name, content in files.items()}
    return {
        **{f"{SUITES.as_posix()}/{draft.name}/{name}": content for name, content in suite.items()},
        **{f"solution/{draft.name}/{name}": content for name, content in draft.solution.items()},
    }
