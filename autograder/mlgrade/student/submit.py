"""The archive to hand in."""

import re
from collections.abc import Callable

from mlgrade.course.config import Config
from mlgrade.errors import UsageError
from mlgrade.intake.source import is_unchanged
from mlgrade.intake.take_in import fits_template
from mlgrade.student.workspace import Workspace


def archive_name(config: Config, ask: Callable[[str], str]) -> str:
    """`ask` gives the value of a field of the course's pattern, such as "id"."""
    templates = [name for name in config.hand_in.archive if name.endswith(".zip")]
    template = templates[0] if templates else "hand-in.zip"
    name = re.sub(r"\{(\w+)\}", lambda field: "".join(re.findall(r"[\w-]", ask(field[1]))), template)
    if not fits_template(name, template):
        raise UsageError(f"{name} does not fit {template}. An id has only letters and digits, at least one a digit.")
    return name


def archive_files(workspace: Workspace) -> dict[str, bytes]:
    """Untouched starter files go in only where the course wants the whole project."""
    config, stencil = workspace.suite.config, workspace.suite.recording.stencil

    def is_left_out(name: str, content: bytes) -> bool:
        return name in stencil and name not in config.files.editable and is_unchanged(name, stencil[name], content)

    files = workspace.read_work().items()
    return {name: content for name, content in files if config.hand_in.whole or not is_left_out(name, content)}
