"""Install this assignment's packages, at the autograder's versions, into a folder of their own.

Usage: python install.py [FOLDER]. The default is .venv, beside the assignment's files.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"This needs Python 3.11 or later, and is running on {sys.version.split()[0]}.")
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else HERE.parent / ".venv"
    venv.create(target, with_pip=True, symlinks=os.name != "nt")
    programs = target / ("Scripts" if os.name == "nt" else "bin")

    def install(*arguments: str, quietly: bool = False) -> bool:
        command = [str(programs / "python"), "-m", "pip", "install", "--disable-pip-version-check", *arguments]
        return subprocess.run(command, capture_output=quietly).returncode == 0

    requirements, wheel = HERE / "requirements.txt", next(HERE.glob("mlgrade-*.whl"))
    torch = [line for line in requirements.read_text().split() if line.startswith(("torch==", "torchvision=="))]
    # On Linux, PyPI's torch is a CUDA build of several GB. A wheel that pip has locally comes first.
    has_torch = (
        not torch
        or sys.platform != "linux"
        or install("--no-deps", "--no-index", *torch, quietly=True)
        or install("--no-deps", "--index-url", TORCH_CPU_INDEX, *torch)
    )
    if not (
        has_torch
        and install("--no-deps", "--force-reinstall", str(wheel))  # an updated zip may keep the version number
        and install("-r", str(requirements), "-c", str(HERE / "constraints.txt"), str(wheel))
    ):
        sys.exit("The installation failed; pip's reason is above. Check your connection, then run this again.")
    print(f"\nInstalled. Check your work with: {os.path.relpath(programs / 'mlgrade')} check")


if __name__ == "__main__":
    main()
