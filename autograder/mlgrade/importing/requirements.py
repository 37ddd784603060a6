"""The packages of an imported assignment. mlgrade grades with the versions that are installed beside it."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from mlgrade.course.packages import MISSING, version_of
from mlgrade.importing.draft import Draft
from mlgrade.importing.source import script_text
from mlgrade.importing.uses import imports_in

# mlgrade brings these, or does their job.
_NOT_NEEDED = {"pip", "setuptools", "wheel", "mlgrade", "gradescope-utils", "pytest", "otter-grader", "nbgrader"}
_IMPORTED_LATE = ["torch._dynamo"]  # by torch's optimizers
_FOR_TOOL = {"gradescope-utils": ["unittest"], "pytest": ["pytest"], "Otter-Grader": ["doctest"], "nbgrader": []}
owners_of_modules = cache(metadata.packages_distributions)


def requirement_lines(name: str, content: bytes) -> list[str]:
    text = script_text(name, content)
    lines = (re.sub(r"(^|\s)#.*|\s--hash=\S+", "", line).strip() for line in text.replace("\\\n", " ").splitlines())
    return list(filter(None, lines))


def required_names(draft: Draft) -> Iterator[str]:
    for line in draft.requirements:
        with suppress(InvalidRequirement):
            yield canonicalize_name(Requirement(line).name)


def pytest_plugins(draft: Draft) -> list[str]:
    """Those that the requirements name and that are installed."""
    names = set(required_names(draft))
    points = metadata.entry_points(group="pytest11")
    return [point.name for point in points if point.dist and canonicalize_name(point.dist.name) in names]


def _library_imports(draft: Draft) -> set[str]:
    files = {**{name: content for name, content in draft.files.items() if name not in draft.spare}, **draft.solution}
    local = {part.removesuffix(".py") for name in files for part in PurePosixPath(name).parts}
    names = imports_in(files) | imports_in(draft.starter)
    return {name for name in names if name.partition(".")[0] not in {"", *local}}


def choose_packages(draft: Draft) -> None:
    packages = set[str]()
    for line in dict.fromkeys(draft.requirements):
        try:
            wanted = Requirement(line)
        except InvalidRequirement:
            draft.left_behind.append(f"the requirement `{line[:200]}`: it names no package")
            continue
        name, version = canonicalize_name(wanted.name), version_of(wanted.name)
        if name in _NOT_NEEDED or (wanted.marker and not wanted.marker.evaluate()):
            continue
        if version == MISSING:
            draft.left_behind.append(
                f"the requirement {line}: it is not installed here. "
                "If tests or students need it, install it and add it to environment.packages"
            )
            continue
        packages.add(name)
        if wanted.url or not wanted.specifier.contains(version, prereleases=True):
            draft.left_behind.append(f"the version in {line}: {version} is installed here, and grading will use that")
    modules = {name.partition(".")[0] for name in _library_imports(draft)} - sys.stdlib_module_names
    packages.update(canonicalize_name(owner) for module in modules for owner in owners_of_modules().get(module, ()))
    draft.packages = sorted(packages - _NOT_NEEDED)


def choose_preload(draft: Draft, loaded: Iterable[str]) -> None:
    """The libraries that the tests and the solution name, and that running them did load."""
    loaded, names = set(loaded), set(_IMPORTED_LATE)
    for dotted in _library_imports(draft):
        owners = owners_of_modules().get(dotted.partition(".")[0], ())
        if dotted.startswith("unittest") or set(map(canonicalize_name, owners)) & set(draft.packages):
            names.add(dotted if dotted in loaded else dotted.rpartition(".")[0])
    draft.preload = sorted(names & loaded | set(_FOR_TOOL[draft.settings.tool]))
