"""The starter code, derived from the solution."""

import importlib.util

from mlgrade.authoring.foreign_marks import without_secret_tests
from mlgrade.authoring.leaks import refuse_leaks
from mlgrade.authoring.markers import BEGIN, Region, make_stencil
from mlgrade.authoring.notebook import notebook_stencil
from mlgrade.authoring.set_up_cell import with_set_up_cell
from mlgrade.authoring.starter import answers_beyond_starter, own_starter
from mlgrade.course.assignment import Assignment
from mlgrade.errors import UsageError
from mlgrade.files import list_tree, write_tree


def without_secrets(
    name: str, content: bytes, source: str, placeholder: str | None = None
) -> tuple[bytes, list[Region]]:
    """A file as students get it, and what was cut out. `source` names it in errors."""
    if name.endswith(".ipynb"):
        return notebook_stencil(content, source, placeholder)
    if not name.endswith((".py", ".md")):
        if any(marker.encode() in content for marker in (BEGIN, "BEGIN HIDDEN TESTS")):
            raise UsageError(f"{source}: markers work only in Python, Markdown and notebook files.")
        return content, []
    try:
        text = importlib.util.decode_source(content)
    except (SyntaxError, UnicodeDecodeError):
        raise UsageError(f"{source}: this is not UTF-8 text. Save it with the encoding UTF-8.") from None
    text, tests = without_secret_tests(text, source)
    stencil, regions = make_stencil(text, source, markdown=name.endswith(".md"), placeholder=placeholder)
    return stencil.encode(), tests + regions


def derive_stencil(assignment: Assignment) -> tuple[dict[str, bytes], list[Region]]:
    """Only files that assignment.toml lists get in, so a stray copy of the solution cannot."""
    files, hidden = {}, []
    for name, content in assignment.solution_files().items():
        source = f"solution/{assignment.name}/{name}"
        if (starter := own_starter(assignment, name)) is not None:
            files[name] = starter
            hidden += answers_beyond_starter(assignment, name, source)
            continue
        files[name], regions = without_secrets(name, content, source, assignment.config.stencil.placeholder)
        has_tasks = any(region.task for region in regions)
        if name in assignment.config.files.editable and not has_tasks:
            raise UsageError(f"{source} is editable but has no `# {BEGIN}` region, so all of it would be handed out.")
        if name not in assignment.config.files.editable and has_tasks:
            raise UsageError(f"{source} has a hidden region, so assignment.toml must list it in files.editable.")
        hidden += regions
    for name in (name for name in assignment.config.files.editable if name.endswith(".ipynb") and name in files):
        files[name] = with_set_up_cell(assignment.name, name, files[name])
    refuse_leaks(files, hidden)
    return files, hidden


def write_stencil(assignment: Assignment) -> list[str]:
    """Returns the names of other files in the folder, which are left alone."""
    files, _ = derive_stencil(assignment)
    write_tree(assignment.stencil, files)
    return sorted(set(list_tree(assignment.stencil)) - set(files))
