"""mlgrade is on no package index, so each zip carries a wheel made from the installed copy."""

import base64
import hashlib
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlgrade.errors import UsageError
from mlgrade.files import read_tree, zip_bytes


def _needs(package: str) -> list[Requirement]:
    return [Requirement(line) for line in metadata.requires(package) or [] if "extra ==" not in line]


def own_wheel() -> tuple[str, bytes]:
    version = metadata.version("mlgrade")
    info = f"mlgrade-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", "Name: mlgrade", f"Version: {version}", "Requires-Python: >=3.11"]
    # Without the example that `mlgrade new` writes, whose solution a course may have kept.
    code = read_tree(Path(__file__).parent.parent).items()
    files = {f"mlgrade/{name}": content for name, content in code if "templates/new/" not in name} | {
        f"{info}/METADATA": "\n".join(
            [*headers, *(f"Requires-Dist: {need}" for need in _needs("mlgrade")), ""]
        ).encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nGenerator: mlgrade\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": b"[console_scripts]\nmlgrade = mlgrade.cli:main\n",
    }
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in sorted(files.items())]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    return f"mlgrade-{version}-py3-none-any.whl", zip_bytes(files)


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()


def installed_versions(packages: Iterable[str]) -> dict[str, str]:
    """These packages and all that they need, at the versions on which the suite was verified."""
    versions: dict[str, str] = {}
    waiting = list(packages)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name not in versions:
            try:
                versions[name] = metadata.version(name).partition("+")[0]
            except metadata.PackageNotFoundError:
                raise UsageError(
                    f"The assignment uses {name}, which is not installed here. Install it first."
                ) from None
            waiting += [need.name for need in _needs(name) if not need.marker or need.marker.evaluate()]
    return dict(sorted(versions.items()))
