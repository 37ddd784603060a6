"""Install this assignment's packages: the autograder's versions where this machine has them, or else the nearest.

python install.py [FOLDER]          into a folder of their own; the default is .venv, beside the assignment's files
python install.py --here            into the Python that runs this, leaving alone what it has
python install.py --exact [FOLDER]  the autograder's versions, or nothing

It needs only the standard library, and never compiles anything.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import platform
import re
import site
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).resolve().parent
TORCH_INDEX = os.environ.get("MLGRADE_TORCH_INDEX", "https://download.pytorch.org/whl/cpu")
PYTHONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]
_NO_SOLUTION = re.compile("No matching distribution|ResolutionImpossible|resolution-too-deep|ResolutionTooDeep")


class CannotInstall(Exception):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


def read_pins(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)==(\S+)", path.read_text("utf-8"), re.MULTILINE))


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version.partition("+")[0])), 0, 0, 0, 0][:5]


def nearest(pin: str, versions: list[str]) -> str:
    """Of the next older and the next newer one, that which differs later and by less; the older on a tie."""
    target, ordered = _numbers(pin), sorted(versions, key=_numbers)
    older = [version for version in ordered if _numbers(version) <= target]
    neighbours = older[-1:] + ordered[len(older) :][:1]

    def distance(version: str) -> tuple[int, int]:
        gaps = [(-place, abs(ours - target[place])) for place, ours in enumerate(_numbers(version))]
        return next((gap for gap in gaps if gap[1]), (-len(gaps), 0))

    return min(neighbours, key=distance)


def choices(wanted: list[str], pins: dict[str, str], built: dict[str, list[str]]) -> Iterator[dict[str, str]]:
    """Ever looser limits on versions, for a machine that lacks some of `pins`. `built` has the versions that it has."""
    built, caps = dict(built), {}
    if "torch" in wanted and _numbers(nearest(pins["torch"], built["torch"])) < [2, 3]:
        caps = {"numpy": "<2"}  # such a torch, the last for Intel Macs, installs beside NumPy 2 and fails with it
        built["numpy"] = [version for version in built["numpy"] if version.startswith("1.")]
    near = {name: nearest(pin, built[name]) for name, pin in pins.items() if built[name]}
    sides = {name: (">=" if _numbers(one) > _numbers(pins[name]) else "<=") + one for name, one in near.items()}
    yield {name: f"=={version}" for name, version in near.items()}
    yield sides
    yield {name: sides[name] for name in wanted if name in sides} | caps
    yield caps


class Pip:
    def __init__(self, python: str, is_quiet: bool = False) -> None:
        self.python, self._is_quiet = python, is_quiet
        self.complaint = ""

    def _run(self, *arguments: str, show: bool = False, **settings: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.python, "-m", "pip", *arguments, "--disable-pip-version-check", "--no-input"],
            stdout=None if show and not self._is_quiet else subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"} | settings,
            encoding="utf-8",
            errors="replace",
        )

    def install(self, *arguments: str, show: bool = True) -> bool:
        done = self._run("install", "--only-binary=:all:", *arguments, show=show)
        self.complaint = "\n".join(line[:400] for line in done.stderr.strip().splitlines()[-12:])
        if done.returncode and not _NO_SOLUTION.search(done.stderr):
            raise CannotInstall(f"pip stopped for this reason:\n{self.complaint}")
        return not done.returncode

    def versions(self, name: str, *options: str) -> list[str]:
        """Those that have a build for this machine. pip lists them when asked for one that does not exist."""
        # `pip index versions` would count source archives too.
        request = "download", f"{name}==0.0.0.0.1", "--only-binary=:all:", "--retries=1"
        listed = re.search(r"\(from versions: (.*)\)", self._run(*request, *options, PIP_CONSTRAINT=os.devnull).stderr)
        releases = (version.partition("+")[0] for version in (listed[1].split(", ") if listed else ()))
        return [version for version in releases if re.fullmatch(r"[\d.]+(post\d+)?", version)]

    def installed(self) -> dict[str, str]:
        listed = json.loads(self._run("list", "--format=json").stdout or "[]")
        return {re.sub(r"[-_.]+", "-", one["name"]).lower(): one["version"] for one in listed}


def other_python(names: list[str], pins: dict[str, str], versions: Callable[[str, str], list[str]]) -> str | None:
    """The newest that has all of `names`, at the autograder's versions if possible."""
    found = {python: {name: versions(name, python) for name in names} for python in reversed(PYTHONS)}
    usable = [python for python, built in found.items() if all(built.values())]
    exact = [python for python in usable if all(pins[name] in found[python][name] for name in names)]
    return next(iter(exact + usable), None)


class Installer:
    """`held` are packages that must stay as they are."""

    def __init__(self, pip: Pip, wanted: list[str], held: dict[str, str], is_exact: bool = False) -> None:
        self._pip, self._wanted, self._held, self._is_exact = pip, wanted, held, is_exact
        self._pins = {name: pin for name, pin in read_pins(HERE / "constraints.txt").items() if name not in held}
        self._wheel = str(own_wheel())

    def _get_cpu_torch(self, limits: dict[str, str]) -> None:
        """On Linux, PyPI's torch is a CUDA build of several GB. A wheel that pip has locally comes first."""
        torch = [name + limits.get(name, "") for name in self._wanted if name in ("torch", "torchvision")]
        if not torch or sys.platform != "linux" or self._pip.install("--no-deps", "--no-index", *torch, show=False):
            return
        if not self._pip.install("--no-deps", "--retries=1", "--index-url", TORCH_INDEX, *torch):
            if self._is_exact:
                raise CannotInstall(f"{TORCH_INDEX} did not give {' '.join(torch)}:\n{self._pip.complaint}")
            print(f"{TORCH_INDEX} did not give {' '.join(torch)}. Trying PyPI, whose build takes several GB.")

    def _try(self, limits: dict[str, str]) -> bool:
        self._get_cpu_torch(limits)
        limits = limits | {name: f"==={version}" for name, version in self._held.items()}
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "constraints.txt")).write_text("".join(f"{n}{v}\n" for n, v in limits.items()))
            return self._pip.install("-c", str(file), *self._wanted, self._wheel)

    def _no_build(self, names: list[str]) -> CannotInstall:
        system = f"macOS {platform.mac_ver()[0]}, {platform.machine()}" if sys.platform == "darwin" else None
        machine = f"Python {platform.python_version()} on this machine ({system or sysconfig.get_platform()})"
        python = other_python(names, self._pins, lambda name, one: self._pip.versions(name, f"--python-version={one}"))
        command = f"py -{python} checks\\install.py" if os.name == "nt" else f"python{python} checks/install.py"
        advice = f"Install Python {python} from python.org, and run: {command}\nOr use" if python else "Use"
        return CannotInstall(
            f"There is no build of {' or '.join(names)} for {machine}.\n{advice} Google Colab, as README.md shows."
        )

    def _install_nearest(self) -> None:
        complaint = self._pip.complaint
        if not self._pip.versions("pytest"):  # which every index has, for every machine
            raise CannotInstall(f"pip cannot reach the package index. Check your connection or proxy.\n{complaint}")
        print("Not all of the autograder's versions fit this machine. Looking for the nearest...", flush=True)
        with ThreadPoolExecutor(8) as pool:
            built = dict(zip(self._pins, pool.map(self._pip.versions, self._pins)))  # noqa: B905
        if lacking := [name for name in self._wanted if not built[name]]:
            raise self._no_build(lacking)
        if any(map(self._try, choices(self._wanted, self._pins, built))):
            return
        words = set(re.findall(r"[\w-]+", self._pip.complaint.lower().replace("_", "-")))
        if lacking := [name for name, versions in built.items() if not versions and name in words]:
            raise self._no_build(lacking)
        if too_old := _too_old(self._held):
            raise CannotInstall(
                f"This Python has {too_old}. Nothing that it had was changed. Upgrade that yourself, or run "
                "checks/install.py in a terminal, which makes a separate environment."
            )
        raise CannotInstall(f"No versions of these packages work together here. pip says:\n{self._pip.complaint}")

    def run(self) -> None:
        if not self._try({name: f"=={pin}" for name, pin in self._pins.items()}):
            if self._is_exact:
                raise CannotInstall(f"The autograder's versions cannot be installed here:\n{self._pip.complaint}")
            self._install_nearest()
        self._pip.install("--no-deps", "--force-reinstall", self._wheel, show=False)  # a new zip may keep the number


def own_wheel() -> Path:
    return max(HERE.glob("mlgrade-*.whl"), key=lambda wheel: _numbers(wheel.name))


def _too_old(held: dict[str, str]) -> str:
    with zipfile.ZipFile(own_wheel()) as wheel:
        needs = wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))).decode()
    bounds = re.findall(r"^Requires-Dist: ([\w-]+)>=([\d.]+)", needs, re.MULTILINE)
    low = [(name, least) for name, least in bounds if name in held and _numbers(held[name]) < _numbers(least)]
    return "; ".join(f"{name} {held[name]}, and mlgrade needs {least} or later" for name, least in low)


def _say_what_differs(installed: dict[str, str], pins: dict[str, str]) -> None:
    have = {name: installed[name].partition("+")[0] for name in pins if name in installed}
    if others := [f"  {name} {have[name]} (autograder: {pins[name]})" for name in have if have[name] != pins[name]]:
        print("These differ from the autograder's, so a result here may differ too:", *others, sep="\n")


def _make_venv(target: Path) -> Path:
    settings = target / "pyvenv.cfg"
    python = rf"^version\w* = {sys.version_info[0]}\.{sys.version_info[1]}\b"
    is_other = settings.exists() and not re.search(python, settings.read_text("utf-8"), re.MULTILINE)
    if is_other:  # an environment works with only the Python that made it
        aside = next(path for n in range(1, 10**6) if not (path := target.with_name(f"{target.name}-old{n}")).exists())
        target.rename(aside)
        print(f"{target} was made by another Python, and is now {aside.name}. You can delete that.")
    if Path(sys.prefix).resolve() != target.resolve():
        if not importlib.util.find_spec("ensurepip"):
            raise CannotInstall("This Python cannot make an environment. Run: sudo apt install python3-venv")
        try:
            has_pip = any(target.glob(("Lib" if os.name == "nt" else "lib/*") + "/site-packages/pip/__main__.py"))
            venv.create(target, with_pip=not has_pip, symlinks=os.name != "nt")
        except subprocess.CalledProcessError as error:
            raise CannotInstall(f"Cannot put pip into {target}:\n{error.output.decode(errors='replace')}") from None
    return target / ("Scripts" if os.name == "nt" else "bin")


def install_in_venv(target: Path, is_exact: bool) -> None:
    programs = _make_venv(target)
    pip = Pip(str(programs / "python"))
    Installer(pip, [*read_pins(HERE / "requirements.txt")], {}, is_exact).run()
    _say_what_differs(pip.installed(), read_pins(HERE / "constraints.txt"))
    inside = programs.resolve().is_relative_to(Path.cwd().resolve())
    print(
        f"\nInstalled. Check your work with: {(os.path.relpath(programs) if inside else programs)}{os.sep}mlgrade check"
    )


def _has_own_wheel() -> bool:
    try:
        installed = metadata.distribution("mlgrade")
        with zipfile.ZipFile(own_wheel()) as wheel:
            names = (name for name in wheel.namelist() if not name.endswith("/RECORD"))
            return all(Path(str(installed.locate_file(name))).read_bytes() == wheel.read(name) for name in names)
    except (metadata.PackageNotFoundError, OSError):
        return False


def install_here() -> None:
    """A package counts as there if its modules are, so that `opencv-python` is not overwritten by its headless twin."""
    lines = re.findall(r"^([\w.-]+)==\S+ *(?:# import (.*))?", (HERE / "requirements.txt").read_text(), re.MULTILINE)
    wanted = [name for name, modules in lines if not (modules and all(map(importlib.util.find_spec, modules.split())))]
    pip = Pip(sys.executable, is_quiet=True)
    if wanted or not _has_own_wheel():
        print("Installing what is missing...", flush=True)
        if not importlib.util.find_spec("pip"):
            subprocess.run([sys.executable, "-m", "ensurepip"], capture_output=True)
        held = {name: version for name, version in pip.installed().items() if name != "mlgrade"}
        Installer(pip, [name for name in wanted if name not in held], held).run()
        if "mlgrade" in sys.modules:
            print("mlgrade has changed, so restart the kernel.")
    _say_what_differs(pip.installed(), read_pins(HERE / "requirements.txt"))


def _require_python() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        raise CannotInstall(f"This needs Python 3.11 or later, and is running on {platform.python_version()}.")


def set_up_kernel(notebook: str) -> None:
    """What a notebook's set-up cell runs. `notebook` names that notebook, if it is one of the assignment's."""
    _require_python()
    install_here()
    if site.ENABLE_USER_SITE:  # pip may only just have made that folder
        site.addsitedir(site.getusersitepackages())
    importlib.invalidate_caches()
    importlib.import_module("mlgrade.student.kernel").attach(HERE.parent, notebook)
    if not Path.cwd().is_relative_to(HERE.parent) or Path.cwd() == HERE:
        os.chdir((HERE.parent / notebook).parent if notebook else HERE.parent)
    print(f"Ready, in {Path.cwd()}. Check your work with: import mlgrade; mlgrade.check()")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=HERE.parent / ".venv")
    parser.add_argument("--here", action="store_true")
    parser.add_argument("--exact", action="store_true")
    arguments = parser.parse_args()
    try:
        _require_python()
        if arguments.here:
            install_here()
        else:
            install_in_venv(arguments.folder, arguments.exact)
    except (CannotInstall, OSError) as error:
        sys.exit(f"\nThe installation failed. {error}")


if __name__ == "__main__":
    main()
