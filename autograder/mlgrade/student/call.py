"""`mlgrade.check()` and `mlgrade.submit()`, for notebooks."""

import os


def check(*questions: str, folder: str | os.PathLike[str] | None = None) -> None:
    """Run the public tests on your work, or on just these questions. `folder` is where the assignment is."""
    if "MLGRADE_WORKER" not in os.environ:  # students leave the calls in their notebooks
        from mlgrade.student import kernel

        kernel.check(questions, folder)


def submit(
    *, id: object = None, name: str | None = None, anyway: bool = False, folder: str | os.PathLike[str] | None = None
) -> None:
    """Build the archive to hand in. On Colab, your browser then downloads it."""
    if "MLGRADE_WORKER" not in os.environ:
        from mlgrade.student import kernel

        kernel.submit({"id": id, "name": name}, anyway, folder)
