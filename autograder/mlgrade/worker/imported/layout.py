"""Putting the old autograder's files around the student's, so that each finds the other where it used to."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from mlgrade.files import write_tree
from mlgrade.worker.imported.messages import Settings
from mlgrade.worker.loading.statements import TopLevel

HANDED_IN = ".submission"  # stands for /autograder/submission
_GRADESCOPE_PATH = re.compile(rb"(?<![\w./-])/autograder(/source|/submission)?(?![\w.-])")
_NAMING_PATHS = (".py", ".sh", ".json", ".toml", ".yaml", ".yml", ".ini", ".cfg")


def with_our_paths(content: bytes, folder: Path) -> bytes:
    """Nothing can be mounted at /autograder, and compiled libraries open files unseen, so the text is changed."""
    places = {b"/source": folder, b"/submission": folder / HANDED_IN, None: folder.parent}
    return _GRADESCOPE_PATH.sub(lambda found: os.fsencode(places[found[1]].as_posix()), content)


def _link(target: Path, link: Path) -> None:
    """A link, since the student's code is followed only in their own files."""
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    (shutil.copyfile if sys.platform == "win32" else os.symlink)(target, link)


def _write(folder: Path, name: str, content: bytes) -> None:
    path, is_script = folder / name, content.startswith(b"#!")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with open(path, "wb", opener=lambda file, flags: os.open(file, flags, 0o777 if is_script else 0o666)) as file:
        file.write(with_our_paths(content, folder) if is_script or name.endswith(_NAMING_PATHS) else content)


def _copies(names: Collection[str], settings: Settings) -> dict[str, str]:
    return {
        str(target / PurePosixPath(name).relative_to(source)): name
        for source, target in (map(PurePosixPath, pair) for pair in settings.copies)
        for name in names
        if PurePosixPath(name).is_relative_to(source)
    }


def _forget_own(top: TopLevel, names: Collection[str]) -> None:
    """A file that is known and not the student's own is imported as Python would, with no statement left out."""
    top.setup.files.update(dict.fromkeys(names, b""))
    top.setup.own[:] = [name for name in top.setup.own if name not in names]
    top.channel.know_files(top.folder, top.setup.own)


def lay_out(
    top: TopLevel, settings: Settings, files: Mapping[str, bytes], listed: Collection[str], handed_in: Collection[str]
) -> None:
    """`listed` are the assignment's files. Of the student's others, none replaces a test or changes how tests run."""
    folder, theirs = top.folder, dict(top.setup.files)
    for name, content in list(theirs.items()):
        if PurePosixPath(name).name == "conftest.py" and name not in listed:
            (folder / name).unlink()
            del theirs[name]
        elif name.endswith(_NAMING_PATHS) and _GRADESCOPE_PATH.search(content):
            _write(folder, name, content)
    ours = {name: content for name, content in files.items() if name not in listed}
    for name, content in ours.items():
        _write(folder, name, content)
    answers = [name for name in handed_in if name not in top.setup.files]
    for copy, name in _copies([*theirs, *answers], settings).items():
        if copy != name and copy not in ours:
            _link(folder / name, folder / copy)
    _forget_own(top, ours)
    if settings.tool == "gradescope-utils" or any(b"/autograder" in content for content in ours.values()):
        _as_on_gradescope(
            folder, [*(name for name in handed_in if name in theirs), *answers, *_copies(answers, settings)]
        )
    for package, version in settings.installed.items():
        metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        write_tree(folder, {f"{package.replace('-', '_')}-{version}.dist-info/METADATA": metadata.encode()})
    sys.path[:0] = [os.path.normpath(folder / path) for path in settings.python_path]
    values = {key: with_our_paths(value.encode(), folder).decode() for key, value in settings.variables.items()}
    os.environ.update(values, PYTHONPATH=os.pathsep.join(str(folder / path) for path in settings.python_path))
    (folder / settings.directory).mkdir(parents=True, exist_ok=True)
    os.chdir(folder / settings.directory)


def _as_on_gradescope(folder: Path, handed_in: list[str]) -> None:
    from gradescope_utils.autograder_utils import files

    (folder / HANDED_IN).mkdir()
    (folder.parent / "results").mkdir(exist_ok=True)
    for name in handed_in:
        _link(folder / name, folder / HANDED_IN / name)
    if sys.platform != "win32":
        (folder.parent / "source").symlink_to(folder)
    files.SUBMISSION_BASE = str(folder / HANDED_IN)
    files.check_submitted_files.__defaults__ = (files.SUBMISSION_BASE,)
