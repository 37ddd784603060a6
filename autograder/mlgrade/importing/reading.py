"""Telling which tool an old autograder is for, and reading it into a draft."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from mlgrade.errors import UsageError
from mlgrade.importing import nbgrader, otter
from mlgrade.importing.draft import Draft
from mlgrade.importing.modules import import_modules
from mlgrade.importing.notebooks import read_source
from mlgrade.importing.sharing import has_secret_name
from mlgrade.importing.source import Files, mentioned, read_files, text_of, under
from mlgrade.importing.students_files import GivenFiles
from mlgrade.importing.uses import imports_in, reached
from mlgrade.sandbox.launcher import Launcher


def _mark_secrets(draft: Draft, names: Sequence[str], patterns: Sequence[str]) -> None:
    for pattern in patterns:
        forms = (pattern, f"{pattern.rstrip('/')}/*", f"*/{pattern}")
        if not (matching := {name for name in names if any(fnmatchcase(name, form) for form in forms)}):
            raise UsageError(f"--hidden {pattern}: no file of the autograder matches.")
        draft.secret |= matching


def _fetch(path: Path, files: Files, left_behind: list[str]) -> otter.Fetch:
    def fetch(name: str) -> Files:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise UsageError(f"The notebook's settings name {name}, which is outside its folder.")
        if path.suffix == ".ipynb" and (beside := path.parent / name).exists():
            found = {"": beside.read_bytes()} if beside.is_file() else read_files(beside, left_behind)
        else:
            found = {"": files[name]} if name in files else under(files, name)
        if not found:
            raise UsageError(f"The notebook's settings name {name}, which is not beside it.")
        return {str(PurePosixPath(name, inner)): content for inner, content in found.items()}

    return fetch


def _beside(path: Path) -> Files:
    """A notebook may lie anywhere, so only what it imports or names is read."""
    notebook = {path.name: path.read_bytes()}
    text = "\n".join(cell.source for cell in read_source(path.name, notebook[path.name]).cells)
    entries = {one.name: one for one in path.parent.iterdir() if one.suffix != ".ipynb" and one.name[0] != "."}
    modules = {name: one.read_bytes() for name, one in entries.items() if name.endswith(".py") and one.is_file()}
    files = {name: modules[name] for name in reached(modules, notebook)}
    named = mentioned(entries, [text, *map(text_of, files.values())])
    packages = {name.partition(".")[0] for name in imports_in(notebook | files)}
    for name, entry in entries.items():
        if entry.is_file() and name in named:
            files[name] = entry.read_bytes()
        elif entry.is_dir() and (name in packages or re.search(rf"""["'(/]{re.escape(name)}["'/]""", text)):
            files |= {f"{name}/{inner}": content for inner, content in read_files(entry, []).items()}
    return files


def _read_notebooks(draft: Draft, path: Path, files: Files, notebooks: Files, patterns: Sequence[str]) -> None:
    beside = (
        _beside(path) if path.suffix == ".ipynb" else {name: files[name] for name in files if name not in notebooks}
    )
    _mark_secrets(draft, list(beside), patterns)
    if of_otter := [name for name, content in notebooks.items() if otter.is_source(content)]:
        if len(of_otter) > 1:
            raise UsageError(f"{path} has several of Otter-Grader's notebooks. Import one, such as {of_otter[0]}.")
        otter.import_otter(draft, of_otter[0], files[of_otter[0]], _fetch(path, files, draft.left_behind))
        return
    above = (folder / nbgrader.CONFIG for folder in list(path.resolve().parents)[:3])
    config = beside.pop(nbgrader.CONFIG, b"") or next((one.read_bytes() for one in above if one.is_file()), b"")
    draft.secret |= set(filter(has_secret_name, beside))
    nbgrader.import_nbgrader(draft, notebooks, beside, config)


def read_original(draft: Draft, path: Path, work: GivenFiles, patterns: Sequence[str], launcher: Launcher) -> None:
    """`patterns` are those of --hidden."""
    files = read_files(path, draft.left_behind)
    scripts = sorted((name for name in files if PurePosixPath(name).name == "run_autograder"), key=len)
    files = under(files, str(PurePosixPath(scripts[0]).parent)) if scripts else files
    notebooks = {
        name: content
        for name, content in files.items()
        if name.endswith(".ipynb") and "/" not in name and (otter.is_source(content) or nbgrader.is_source(content))
    }
    has_unittests = any(b"gradescope_utils" in content for name, content in files.items() if name.endswith(".py"))
    if "otter_config.json" in files and scripts:
        raise UsageError(f"{path} was made by Otter-Grader. Import the source notebook that `otter assign` reads.")
    if notebooks and not has_unittests:
        if work.solution is not None or work.starter is not None:
            raise UsageError("A source notebook is its own solution and starter. Leave out --solution and --starter.")
        _read_notebooks(draft, path, files, notebooks, patterns)
    elif nbgrader.CONFIG in files:
        raise UsageError(f"{path} is a whole nbgrader course. Import one assignment, such as source/ps1.")
    elif path.suffix.lower() in (".rmd", ".qmd", ".r"):
        raise UsageError(f"{path} is written for R, and only Python can be graded. Nothing was imported.")
    else:
        draft.files, draft.secret = files, set(filter(has_secret_name, files))
        _mark_secrets(draft, list(files), patterns)
        import_modules(draft, work, launcher)
