"""Virtual environments for tests that install mlgrade as its users do."""

import os
import subprocess
import sysconfig
import venv


def make_venv(folder):
    """Returns a way to run its programs. It borrows the packages installed here, except under `make fresh`."""
    is_fresh = bool(os.environ.get("FRESH_INSTALL"))
    venv.create(folder / ".venv", symlinks=True, with_pip=is_fresh)
    if not is_fresh:
        packages = next(folder.glob(".venv/lib/*/site-packages"))
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(program, *arguments):
        return subprocess.run([folder / ".venv/bin" / program, *arguments], cwd=folder, capture_output=True, text=True)

    return run
