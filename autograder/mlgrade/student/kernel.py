"""Checking and handing in from a running notebook. The work is done in a process of its own, so that nothing in the
kernel affects the verdict."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mlgrade import scratch
from mlgrade.course.assignment import CONFIG
from mlgrade.course.config import Config, read_toml
from mlgrade.course.globs import with_file_names
from mlgrade.course.suite import CHECKS
from mlgrade.errors import UsageError
from mlgrade.student import live_notebook
from mlgrade.student.kernel_job import KernelJob, Reply
from mlgrade.student.submit import archive_name
from mlgrade.student.workspace import find_folder

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class _SetUp:
    folder: Path
    notebook: str  # which of the assignment's notebooks this kernel runs, if any
    runs: live_notebook.Runs | None
    started_in: Path


_set_up: _SetUp | None = None


def _shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def attach(folder: Path, notebook: str) -> None:
    """The set-up cell calls this."""
    global _set_up
    runs = _set_up.runs if _set_up else None
    if not runs and (shell := _shell()):
        shell.events.register("pre_run_cell", (runs := live_notebook.Runs(shell)).note)
    _set_up = _SetUp(folder, notebook, runs, _set_up.started_in if _set_up else Path.cwd())


class CannotRun(Exception):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"mlgrade: {self}"]


@contextmanager
def _told_plainly() -> Iterator[None]:
    try:
        yield
    except (UsageError, OSError) as error:
        raise CannotRun(error) from None


def _locate(folder: Folder) -> tuple[Path, Config]:
    found = find_folder(Path(folder).expanduser() if folder else _set_up.folder if _set_up else None)
    return found, with_file_names(read_toml(found / CHECKS / CONFIG, Config), found / CHECKS)


def _live_files(folder: Path, config: Config) -> tuple[dict[str, bytes], int]:
    """This notebook as it is now, and how many of its cells are not saved."""
    notebooks = [name for name in config.files.editable if name.endswith(".ipynb")]
    name = _set_up.notebook if _set_up else notebooks[0] if len(notebooks) == 1 else ""
    if name not in notebooks:
        return {}, 0
    if live_notebook.is_on_colab():
        return {name: live_notebook.from_colab()}, 0
    if not (_set_up and _set_up.runs and _set_up.folder == folder):
        print(f"Using {name} as it was last saved.")
        return {}, 0
    places = [_set_up.runs.file(), _set_up.started_in / Path(name).name, folder / name]
    if not (path := next((place for place in places if place and place.exists()), None)):
        raise UsageError(f"Cannot find this notebook on the disk. Save it as {folder / name}.")
    content, unsaved = _set_up.runs.laid_over(path)
    print(f"Using {path} as it was last saved" + (", and the cells that you have run since." if unsaved else "."))
    return {name: content}, unsaved


def _run(job: KernelJob) -> Reply:
    with scratch.folder() as folder:
        (exchange := folder / "job").write_bytes(msgspec.msgpack.encode(job))
        # Kernels set FORCE_COLOR, with which each frame of the progress line would stay on the page.
        plain = os.environ | {"PYTHONUTF8": "1", "TTY_COMPATIBLE": "0", "OPENBLAS_NUM_THREADS": "1"}
        plain.pop("FORCE_COLOR", None)
        command = [sys.executable, "-P", "-m", "mlgrade.student.kernel_job", str(exchange)]
        done = subprocess.run(
            command, env=plain, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
        )
        if done.returncode:
            raise UsageError((done.stdout + done.stderr[-3000:]).strip() or f"It ended with status {done.returncode}.")
        return msgspec.structs.replace(msgspec.msgpack.decode(exchange.read_bytes(), type=Reply), text=done.stdout)


def check(questions: Sequence[str], folder: Folder) -> None:
    with _told_plainly():
        found, config = _locate(folder)
        names = [config.find_question(str(name)).name for name in questions]
        reply = _run(KernelJob(str(found), _live_files(found, config)[0], questions=names))
    if _shell():
        from IPython.display import display

        display({"text/html": reply.html, "text/plain": reply.text}, raw=True)  # type: ignore[no-untyped-call]
    else:
        print(reply.text, end="")


def submit(fields: Mapping[str, object], anyway: bool, folder: Folder) -> None:
    def ask(field: str) -> str:
        return str(fields.get(field) or input(f"Your {field}: "))

    with _told_plainly():
        found, config = _locate(folder)
        live, unsaved = _live_files(found, config)
        if unsaved:
            raise UsageError("Nothing was built. Save the notebook, so that it is handed in whole, and run this again.")
        name = archive_name(config, ask)
        print(_run(KernelJob(str(found), live, archive=name, anyway=anyway)).text, end="")
    if live_notebook.is_on_colab():
        from google.colab import files

        files.download(str(found / name))
