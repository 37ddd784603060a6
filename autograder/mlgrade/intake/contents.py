"""What an uploaded file defines, which tells whose version it is whatever it has been called."""

import re
from pathlib import PurePosixPath

from mlgrade.intake.members import Member
from mlgrade.intake.source import open_todos, parse
from mlgrade.notebook.cells import code_cells
from mlgrade.notebook.document import NotANotebook, read_notebook
from mlgrade.notebook.layout import defined_names

OTHER_FORM = {".ipynb": ".py", ".py": ".ipynb"}


def form_of(member: Member, name: str) -> str:
    """Whether it is Python or a notebook, if `name` is one of these."""
    expected = PurePosixPath(name).suffix
    if expected not in OTHER_FORM:
        return expected
    ending = member.path.suffix.lower()
    return (
        ending
        if ending in OTHER_FORM
        else ".ipynb"
        if member.head(64).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")
        else ".py"
    )


def code_in(form: str, content: bytes) -> str:
    if form != ".ipynb":
        return content.decode("utf-8-sig", "replace").replace("\r", "\n")
    try:
        return "\n".join(cell.source for cell in read_notebook(content).cells if cell.cell_type == "code")
    except NotANotebook:
        return ""


def names_in(form: str, content: bytes) -> set[str]:
    """Its functions and classes or, if it has none, its variables."""
    code = code_in(form, content) if form in OTHER_FORM else ""
    return defined_names(code) or set(re.findall(r"^(\w+) *=", code, re.MULTILINE))


def count_todos(form: str, content: bytes) -> int:
    if form == ".ipynb":
        try:
            content = "\n".join(cell.python for cell in code_cells(content)).encode()
        except NotANotebook:
            return 0
    return len(list(open_todos(content))) if form in OTHER_FORM else 0


def imports(code: str, member: Member) -> bool:
    """Found in the text, since the code may not parse."""
    statement = rf"^[ \t]*(?:from|import|%run) [^#\n]*\b{re.escape(member.path.stem)}\b"
    return member.path.suffix == ".py" and bool(re.search(statement, code, re.MULTILINE))


def is_undecodable(source: bytes) -> bool:
    """Python passes over stray bytes in a comment, so those are no fault."""
    if parse(source):
        return False
    from importlib.util import decode_source

    try:
        return "\0" in decode_source(source)
    except (SyntaxError, UnicodeError, LookupError):
        return True
