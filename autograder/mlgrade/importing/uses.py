"""Which files a file uses, as far as its text shows."""

import ast
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from mlgrade.course.packages import imported_names
from mlgrade.importing.source import mentioned, text_of, trees
from mlgrade.notebook.cells import code_cells
from mlgrade.notebook.document import NotANotebook


def imports_in(files: Mapping[str, bytes]) -> set[str]:
    """Dotted names, as "module.function"."""
    found = {name for _, tree in trees(files) for name in imported_names(tree)}
    for content in (content for name, content in files.items() if name.endswith(".ipynb")):
        with suppress(NotANotebook):
            found.update(name for cell in code_cells(content) for name in imported_names(ast.parse(cell.python)))
    return found


def may_be_imported(name: str, imports: Collection[str]) -> bool:
    """From any folder at all, since tests change sys.path as they please."""
    path = PurePosixPath(name)
    own = path.parent.name if path.stem == "__init__" else path.stem
    return path.suffix == ".py" and any(own in dotted.split(".") for dotted in imports)


def _loaded_by(name: str, content: bytes) -> Iterator[str]:
    """The paths that its imports would have, from its own folder, one above it, or src/."""
    for dotted in imports_in({name: content}):
        parts = dotted.lstrip(".").split(".")
        for root in [*PurePosixPath(name).parents, PurePosixPath("src")]:
            for path in (root.joinpath(*parts[:count]) for count in range(1, len(parts) + 1)):
                yield from (f"{path}.py", f"{path}/__init__.py")


def reached(files: Mapping[str, bytes], start: Mapping[str, bytes]) -> list[str]:
    """The modules among `files` that those in `start` import or name, directly or not."""
    modules, found, new = [name for name in files if name.endswith(".py") and name not in start], list[str](), start
    while new:
        used = {path for name, content in new.items() for path in _loaded_by(name, content)}
        used |= mentioned([name for name in modules if "/" not in name], map(text_of, new.values()))
        new = {name: files[name] for name in modules if name in used and name not in found}
        found += new
    return found


def top_names(files: Mapping[str, bytes]) -> set[str]:
    """The functions and classes that they define."""
    bodies = (node for _, tree in trees(files) for node in tree.body)
    return {node.name for node in bodies if isinstance(node, ast.FunctionDef | ast.ClassDef)} - {"main"}
