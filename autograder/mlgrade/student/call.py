"""`mlgrade.check()`, for notebooks."""

import os
import subprocess
import sys


def check(*questions: str) -> None:
    """Run the public tests on your saved files, so save the notebook first."""
    # A process of its own, so that nothing in the running notebook affects the verdict.
    command = [sys.executable, "-m", "mlgrade", "check", *questions]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # Kernels set FORCE_COLOR, with which each frame of the progress line would stay on the page.
    plain = os.environ | {"PYTHONUTF8": "1", "TTY_COMPATIBLE": "0"}
    with subprocess.Popen(command, encoding="utf-8", env=plain, **pipes) as run:  # type: ignore[call-overload]
        sys.stdout.writelines(run.stdout)
