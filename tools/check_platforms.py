"""What the student installer would install on each system and Python. Usage: check_platforms.py UV NAME...

pip cannot resolve for another system, since it reads markers for this one. So uv resolves, under the limits that the
installer would try in turn. It fails if a student would be left with neither an installation nor a Python to use.
"""

import os
import runpy
import subprocess
import sys
from functools import cache

from mlgrade.authoring.templates import TEMPLATES
from mlgrade.course.assignment import Assignment
from mlgrade.course.packages import installed_versions, requirements_of
from mlgrade.gradescope.installer import package_versions

INSTALL = runpy.run_path(str(TEMPLATES / "install.py"))
_LINUX = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 36))]
# uv's name, the macOS version, and pip's tags.
SYSTEMS = {
    "Windows": ("x86_64-pc-windows-msvc", "", ["win_amd64"]),
    "Linux": ("x86_64-manylinux_2_35", "", _LINUX),
    "macOS 15, Apple": ("aarch64-apple-darwin", "15.0", ["macosx_15_0_arm64"]),
    "macOS 13, Apple": ("aarch64-apple-darwin", "13.0", ["macosx_13_0_arm64"]),
    "macOS 15, Intel": ("x86_64-apple-darwin", "15.0", ["macosx_15_0_x86_64"]),
}


@cache
def resolve(system: str, python: str, needs: str, limits: str = "", *options: str) -> dict[str, str] | None:
    target, macos, _ = SYSTEMS[system]
    with open(constraints := "build/constraints.txt", "w") as file:
        file.write(limits)
    command = [sys.argv[1], "pip", "compile", "-", "-c", constraints, "--only-binary=:all:", "--no-annotate", *options]
    command += ["--no-header", "--python", sys.executable, "--python-platform", target, "--python-version", python]
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos, "NO_COLOR": "1"}
    done = subprocess.run(command, input=needs, env=settings, capture_output=True, text=True)
    if done.returncode and "No solution" not in done.stderr:
        sys.exit(done.stderr)
    return None if done.returncode else dict(line.split("==") for line in done.stdout.split())


@cache
def versions(system: str, python: str, name: str, pin: str) -> list[str]:
    if resolve(system, python, f"{name}=={pin}", "", "--no-deps") and name != "numpy":  # which torch may hold back
        return [pin]
    tags = (f"--platform={tag}" for tag in SYSTEMS[system][2])
    return list(INSTALL["Pip"](sys.executable).versions(name, f"--python-version={python}", *tags))


def outcome(system: str, python: str, wanted: list[str], pins: dict[str, str]) -> str:
    needs = "\n".join([*wanted, *map(str, requirements_of("mlgrade"))])

    def under(limits: dict[str, str]) -> dict[str, str] | None:
        return resolve(system, python, needs, "".join(f"{name}{limit}\n" for name, limit in limits.items()))

    if under({name: f"=={pin}" for name, pin in pins.items()}):
        return "the autograder's versions"
    if lacking := [name for name in wanted if not versions(system, python, name, pins[name])]:
        other = INSTALL["other_python"](lacking, pins, lambda name, one: versions(system, one, name, pins[name]))
        return f"no {', '.join(lacking)}; told to use Python {other}" if other else "DEAD END"
    built = {name: versions(system, python, name, pin) for name, pin in pins.items()}
    if found := next(filter(None, map(under, INSTALL["choices"](wanted, pins, built))), None):
        return ", ".join(f"{name} {found[name]}" for name, pin in pins.items() if found.get(name, pin) != pin)
    return "DEAD END"


def main() -> int:
    outcomes = []
    for name in sys.argv[2:]:
        wanted = list(package_versions(Assignment.find(name)))
        pins = {
            package: pin for package, pin in installed_versions(["mlgrade", *wanted]).items() if package != "mlgrade"
        }
        for system in SYSTEMS:
            for python in INSTALL["PYTHONS"]:
                outcomes.append(outcome(system, python, wanted, pins))
                print(f"{name:12}{system:17}{python}  {outcomes[-1]}", flush=True)
    return int("DEAD END" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
