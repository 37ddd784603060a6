"""Turning the globs of assignment.toml's file lists into names."""

from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from mlgrade.course.config import Config, Files, is_glob, read_toml
from mlgrade.errors import UsageError
from mlgrade.files import list_tree

FILE_LIST = "files.json"  # beside assignment.toml in the zips, which may have no solution to look in


def _matches(config: Config, solution: Path, pattern: str) -> list[str]:
    """Never the reference's answer files, nor its copy of the data."""
    visible, answers = list_tree(solution), [one.pattern.casefold() for one in config.hand_in.required]
    found = {path.relative_to(solution).as_posix() for path in solution.glob(pattern + "/*" * pattern.endswith("**"))}
    return [
        name
        for name in visible
        if name in found
        and not name.startswith(f"{config.files.data_folder}/")
        and not any(fnmatchcase(PurePosixPath(name).name.casefold(), answer) for answer in answers)
    ]


def _expanded(config: Config, solution: Path) -> Files:
    """A plain name wins over a glob. Of an editable glob's files, those without a hidden region are given."""
    taken = {name for name in config.files.all if not is_glob(name)}
    lists: dict[str, list[str]] = {"editable": [], "locked": [], "given": []}
    unmarked: list[str] = []
    for key, names in lists.items():
        for pattern in getattr(config.files, key):
            if not (found := _matches(config, solution, pattern) if is_glob(pattern) else [pattern]):
                raise UsageError(f"assignment.toml, key files.{key}: no file of {solution} is {pattern!r}.")
            if key == "editable" and (marked := [name for name in found if _is_marked(solution / name)]):
                unmarked, found = unmarked + found, marked
            names += [name for name in found if name not in taken or not is_glob(pattern)]
            taken.update(found)
    lists["given"] += dict.fromkeys(name for name in unmarked if name not in taken)
    try:
        return replace(config.files, **lists)
    except ValueError as error:
        raise UsageError(f"assignment.toml: {error}.") from None


def _is_marked(file: Path) -> bool:
    return file.is_file() and b"SOLUTION" in file.read_bytes()


def file_list(config: Config, toml: Path) -> dict[str, bytes]:
    """`config` has names already; `toml` is the file that it was read from."""
    return {FILE_LIST: msgspec.json.encode(config.files)} if read_toml(toml, Config).files.has_globs else {}


def with_file_names(config: Config, suite: Path, solution: Path | None = None) -> Config:
    if not config.files.has_globs:
        return config
    if (suite / FILE_LIST).exists() and not (solution and solution.exists()):
        return replace(config, files=msgspec.json.decode((suite / FILE_LIST).read_bytes(), type=Files))
    if not solution:
        raise UsageError(f"{suite / FILE_LIST} is missing. Unpack it again from the assignment's zip.")
    return replace(config, files=_expanded(config, solution))
