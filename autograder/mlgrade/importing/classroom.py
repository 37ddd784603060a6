"""The points that GitHub Classroom gives: in autograding.json, or in the steps of a workflow."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pytest
import yaml
from _pytest.mark.expression import Expression

from mlgrade.errors import UsageError
from mlgrade.importing.scripts import commands_in, pytest_arguments
from mlgrade.importing.source import text_of
from mlgrade.worker.imported.messages import Found

_JSON = ".github/classroom/autograding.json"
_WITH_A_VALUE = ("-k", "-m", "-p", "-W", "-c", "--tb", "--timeout", "--maxfail")


@dataclass(frozen=True)
class Award:
    """Points for passing all the tests that a pytest command picks, or else shared equally among them."""

    name: str
    points: float
    arguments: list[str]
    is_shared: bool = False

    def picks(self, test: Found) -> bool:
        pairs = list(zip(["", *self.arguments], self.arguments, strict=False))
        paths = [posixpath.normpath(word) for before, word in pairs if word[:1] != "-" and before not in _WITH_A_VALUE]
        starts = tuple(f"{path}{end}" for path in paths for end in ("/", "::", "["))
        matchers: dict[str, Any] = {
            "-k": lambda word, **_: any(word.lower() in keyword.lower() for keyword in test.keywords),
            "-m": lambda word, **_: word in test.marks,
        }
        try:
            chosen = [Expression.compile(word).evaluate(matchers[key]) for key, word in pairs if key in matchers]
        except (SyntaxError, pytest.UsageError) as error:
            raise UsageError(f"The pytest command of `{self.name}` has a faulty expression: {error}") from None
        return all(chosen) and (not paths or "." in paths or test.name in paths or test.name.startswith(starts))


def _award(name: Any, points: Any, command: Any) -> Award | None:
    runs = [found for words in commands_in(str(command)) if (found := pytest_arguments(words)) is not None]
    return Award(str(name), float(points or 0), runs[0]) if len(runs) == 1 else None


def _entries(name: str, content: bytes) -> Iterator[tuple[str, Award | None]]:
    if name == _JSON:
        for test in json.loads(text_of(content))["tests"]:
            is_plain = not (test.get("input") or test.get("output"))
            yield test["name"], _award(test["name"], test.get("points"), test["run"]) if is_plain else None
    elif name.startswith(".github/workflows/") and b"autograding-" in content:
        for job in yaml.safe_load(text_of(content))["jobs"].values():
            for step in job.get("steps", ()):
                action, given = step.get("uses", ""), step.get("with") or {}
                title = str(given.get("test-name") or step.get("name") or "tests")
                if "autograding-python-grader" in action:
                    yield title, Award(title, float(given.get("max-score") or 0), [], is_shared=True)
                elif "autograding-" in action and "-grader" in action:
                    is_plain = "command-grader" in action
                    yield title, _award(title, given.get("max-score"), given["command"]) if is_plain else None


def read_awards(files: Mapping[str, bytes], left_behind: list[str]) -> list[Award]:
    awards = []
    for name, content in files.items():
        try:
            entries = list(_entries(name, content))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, yaml.YAMLError) as error:
            raise UsageError(f"{name} is not as GitHub Classroom writes it: {type(error).__name__}: {error}") from None
        left_behind += [f"{name}: `{title}`, which is not one run of pytest" for title, award in entries if not award]
        awards += [award for _, award in entries if award]
    return awards if any(award.points for award in awards) else []
