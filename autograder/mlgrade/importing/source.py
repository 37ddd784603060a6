"""Reading the files of an old autograder, from a folder or a zip."""

import ast
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from mlgrade.errors import UsageError
from mlgrade.intake.members import FOLDER, Member, Refusal, readable, unzip, walk
from mlgrade.intake.source import parse

Files = dict[str, bytes]
MAX_FILES, MAX_BYTES = 20_000, 2**30
_CLUTTER = re.compile(r"__MACOSX|__pycache__|node_modules|.*\.(pyc|egg-info)|\.(?!github$).*")
_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}


def _contents(members: Iterable[Member], path: Path, left_behind: list[str]) -> Files:
    wanted, size = [], 0
    for member in members:
        if member.path.is_absolute() or ".." in member.path.parts or PureWindowsPath(member.path).drive:
            raise UsageError(f"{path} has an entry outside its own folder: {str(member.path)[:200]}")
        if member.path.name == FOLDER or any(map(_CLUTTER.fullmatch, member.path.parts)):
            continue
        if member.is_link:
            left_behind.append(f"{member.path}: it is a link. Put a copy in its place if the tests need it")
            continue
        wanted.append(member)
        size += member.size
        if len(wanted) > MAX_FILES or size > MAX_BYTES:
            raise UsageError(f"{path} has more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GB. Import less of it.")
    return {str(member.path): member.read(MAX_BYTES) for member in sorted(wanted, key=lambda member: member.path)}


def _in_folder(folder: Path) -> Iterator[Member]:
    for member in walk(folder, lambda path, _: any((path / sign).exists() for sign in _ENVIRONMENT)):
        if member.path.name == ".github" and member.on_disk and member.on_disk.is_dir():  # `walk` enters no dot folder
            yield from (replace(inner, path=member.path / inner.path) for inner in walk(member.on_disk))
        else:
            yield member


def read_files(path: Path, left_behind: list[str]) -> Files:
    """Without dot files, caches and environments, and without a folder that wraps all of a zip."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    try:
        if path.is_dir():
            return _contents(_in_folder(path), path, left_behind)
        if path.suffix.lower() != ".zip":
            return {path.name: path.read_bytes()}
        with readable(path), zipfile.ZipFile(path) as archive:
            files = _contents(unzip(archive), path, left_behind)
    except Refusal as refusal:
        raise UsageError(str(refusal)) from None
    tops = {name.partition("/")[0] for name in files}
    return under(files, top) if len(tops) == 1 and (top := tops.pop()) not in (*files, "tests") else files


def under(files: Mapping[str, bytes], folder: str) -> Files:
    """The files in a folder, by their paths from there."""
    prefix = "" if folder == "." else f"{folder}/"
    return {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}


def text_of(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def script_text(name: str, content: bytes) -> str:
    """For a file in which every word counts."""
    try:
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Save it with the encoding UTF-8.") from None


def trees(files: Mapping[str, bytes]) -> Iterator[tuple[str, ast.Module]]:
    for name, content in files.items():
        if name.endswith(".py") and (tree := parse(content)):
            yield name, tree


def is_test_file(name: str) -> bool:
    return bool(re.fullmatch(r"test.*\.py|.*_test\.py|conftest\.py", PurePosixPath(name).name))


def mentioned(names: Iterable[str], texts: Iterable[str]) -> set[str]:
    """The files whose own names occur in these texts."""
    names, texts = list(names), list(texts)
    words = {word for text in texts for word in re.findall(r"[\w.-]+", text)}
    whole = [name for name in names if " " in name]
    return {name for name in names if PurePosixPath(name).name in words} | {
        name for name in whole if any(PurePosixPath(name).name in text for text in texts)
    }
