"""mlgrade update"""

import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from mlgrade.course.suite import CHECKS
from mlgrade.student.update import update
from mlgrade.student.workspace import find_folder


def _install(folder: Path) -> int:
    installer = folder / CHECKS / "install.py"
    is_own = Path(sys.prefix).resolve() == (folder / ".venv").resolve()
    if sys.platform == "win32":  # which cannot replace a program while it runs
        again = f"py {os.path.relpath(installer)}" if is_own else "the notebook's set-up cell"
        print(f"This release has other packages. To finish, run {again}")
        return 0
    print("This release has other packages. Installing them...", flush=True)
    return subprocess.run([sys.executable, installer, *([] if is_own else ["--here"])]).returncode


def run(arguments: Namespace) -> int:
    folder = find_folder()
    report = update(folder, arguments.zip)
    print(*report.lines, sep="\n")
    failed = report.needs_install and _install(folder)
    return int(bool(failed or report.clashes))
