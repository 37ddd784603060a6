"""The installed packages that an assignment depends on."""

import ast
from collections.abc import Iterable, Iterator
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlgrade.errors import UsageError

MISSING = "missing"


def version_of(package: str) -> str:
    try:
        return metadata.version(package).partition("+")[0]
    except metadata.PackageNotFoundError:
        return MISSING


def requirements_of(package: str) -> list[Requirement]:
    return [Requirement(line) for line in metadata.requires(package) or [] if "extra ==" not in line]


def installed_versions(packages: Iterable[str]) -> dict[str, str]:
    """These packages and all that they need."""
    versions: dict[str, str] = {}
    waiting = list(packages)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name not in versions:
            versions[name] = version_of(name)
            if versions[name] == MISSING:
                raise UsageError(f"The assignment uses {name}, which is not installed here. Install it first.")
            waiting += [need.name for need in requirements_of(name) if not need.marker or need.marker.evaluate()]
    return dict(sorted(versions.items()))


def imported_names(tree: ast.AST) -> Iterator[str]:
    """Each dotted name that an import statement may load. A relative one keeps its leading dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (module + alias.name for alias in node.names)
