"""What both zips carry to install mlgrade and the assignment's packages."""

from importlib import metadata

from packaging.utils import canonicalize_name

from mlgrade.authoring.templates import TEMPLATES
from mlgrade.course.assignment import Assignment
from mlgrade.course.packages import installed_versions
from mlgrade.gradescope.wheel import own_wheel


def package_versions(assignment: Assignment) -> dict[str, str]:
    names = sorted({"numpy", *map(canonicalize_name, assignment.config.environment.packages)})
    versions = installed_versions(names)
    return {name: versions[name] for name in names}


def _requirement(package: str, version: str) -> str:
    """With the packages that it provides, by which the installer tells that a notebook's kernel has it."""
    paths = (file.parts for file in metadata.files(package) or ())
    modules = sorted({parts[0] for parts in paths if parts[1:] == ("__init__.py",)})
    return f"{package}=={version}" + f"  # import {' '.join(modules)}" * bool(modules) + "\n"


def installer_files(assignment: Assignment) -> dict[str, bytes]:
    wheel_name, wheel = own_wheel()
    packages = package_versions(assignment)
    everything = installed_versions(["mlgrade", *packages])
    del everything["mlgrade"]
    return {
        wheel_name: wheel,
        "install.py": (TEMPLATES / "install.py").read_bytes(),
        "requirements.txt": "".join(_requirement(*pair) for pair in packages.items()).encode(),
        "constraints.txt": "".join(f"{name}=={version}\n" for name, version in everything.items()).encode(),
    }
