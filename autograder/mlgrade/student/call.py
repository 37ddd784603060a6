"""`mlgrade.check()`, for notebooks."""

import os
import subprocess
import sys


def check(*questions: str) -> None:
    """Run the public tests on your saved files, so save the notebook first."""
    # A process of its own, so that nothing in the running notebook affects the verdict.
    command = [sys.executable, "-m", "mlgrade", "check", *questions]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"}, **pipes) as run:  # type: ignore[call-overload]
        sys.stdout.writelines(run.stdout)
