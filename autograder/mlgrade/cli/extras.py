"""Saying which extra to install, when a command needs a package that students do not get."""

import re
from importlib import metadata

_PACKAGES = {"yaml": "pyyaml", "dateutil": "python-dateutil", "PIL": "pillow", "markdown_it": "markdown-it-py"}


def version() -> str:
    return f"mlgrade {metadata.version('mlgrade')}"


def advice_for(error: ModuleNotFoundError) -> str:
    """Raises the error again if no extra would help."""
    module = (error.name or "").partition(".")[0]
    package = _PACKAGES.get(module, module).replace("_", "-")
    extras = re.findall(rf"^{re.escape(package)}[<>=].*extra == .(\w+)", "\n".join(_requirements()), re.MULTILINE)
    if not extras:
        raise error
    extra = "staff" if "staff" in extras else extras[0]
    return f"This command needs {package}. In mlgrade's folder, run: pip install '.[{extra}]'"


def _requirements() -> list[str]:
    return metadata.requires("mlgrade") or []
