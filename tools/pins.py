"""Prints pins for pip. `lock`: the installed versions of all that pyproject.toml needs. `oldest`: its lower bounds."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text("utf-8"))["project"]
# What the harness's tests use beside it. The kernel is Colab's.
FOR_TESTS = "hypothesis pytest-timeout ipykernel==6.17.1 matplotlib scikit-learn scipy pandas nbclient"


def declared(*extras: str) -> list[Requirement]:
    lines = PROJECT["dependencies"] + [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    return [need for need in map(Requirement, lines) if need.name != PROJECT["name"]]


def lock() -> list[str]:
    waiting = [
        need for need in declared(*PROJECT["optional-dependencies"]) if not need.marker or need.marker.evaluate()
    ]
    seen, versions = set(), {}
    for need in waiting:  # grows as it goes
        name = canonicalize_name(need.name)
        versions[name] = metadata.version(name).partition("+")[0]
        for extra in {"", *need.extras} - {extra for other, extra in seen if other == name}:
            seen.add((name, extra))
            further = map(Requirement, metadata.requires(name) or ())
            waiting += [one for one in further if not one.marker or one.marker.evaluate({"extra": extra})]
    pins = [f"{name}=={version}" for name, version in sorted(versions.items())]
    return ["# The versions for development and CI, as constraints for pip. `make lock` writes this file.", *pins]


def oldest() -> list[str]:
    return [*(str(need).replace(">=", "==") for need in declared("staff")), *FOR_TESTS.split()]


if __name__ == "__main__":
    print(*{"lock": lock, "oldest": oldest}[sys.argv[1]](), sep="\n")
