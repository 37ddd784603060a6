"""mlgrade is on no package index, so each zip carries a wheel made from the installed copy."""

import base64
import hashlib
from importlib import metadata
from pathlib import Path

from mlgrade.course.packages import requirements_of
from mlgrade.files import read_tree, zip_bytes


def own_wheel() -> tuple[str, bytes]:
    version = metadata.version("mlgrade")
    info = f"mlgrade-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", "Name: mlgrade", f"Version: {version}", "Requires-Python: >=3.11"]
    # Without the example that `mlgrade new` writes, whose solution a course may have kept.
    code = read_tree(Path(__file__).parent.parent).items()
    files = {f"mlgrade/{name}": content for name, content in code if "templates/new/" not in name} | {
        f"{info}/METADATA": "\n".join(
            [*headers, *(f"Requires-Dist: {need}" for need in requirements_of("mlgrade")), ""]
        ).encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nGenerator: mlgrade\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": b"[console_scripts]\nmlgrade = mlgrade.cli:main\n",
    }
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in sorted(files.items())]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    return f"mlgrade-{version}-py3-none-any.whl", zip_bytes(files)


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
