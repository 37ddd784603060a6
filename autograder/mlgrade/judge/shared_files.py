"""Files that all of a grading's workers may read, written once."""

import os
from collections.abc import Mapping
from pathlib import Path

from mlgrade import scratch
from mlgrade.files import write_tree


def share(files: Mapping[str, bytes], folder: Path) -> dict[str, str]:
    """Put files where workers can read them, and return their paths."""
    write_tree(folder, files)
    for path in [folder, *folder.rglob("*")]:
        os.chmod(path, 0o755 if path.is_dir() else 0o644)
    return {name: str(folder / name) for name in files}


class SharedFiles:
    def __init__(self) -> None:
        self._folders: list[str] = []
        self._paths: dict[str, str] = {}

    def paths(self, files: Mapping[str, bytes]) -> tuple[list[str], dict[str, str]]:
        """The folder, if there is any file, and where each file is."""
        if files and not self._folders:
            self._folders.append(str(folder := scratch.new_folder()))
            self._paths = share(files, folder)
        return self._folders, self._paths

    def close(self) -> None:
        while self._folders:
            scratch.remove(Path(self._folders.pop()))
