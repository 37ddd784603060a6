"""What nbgrader and Otter-Grader mark as secret. It is taken out, or else it stops the build."""

import re
from typing import Any

from mlgrade.authoring.markers import BEGIN, END, Region
from mlgrade.errors import UsageError

_NBGRADER_SECRET = re.compile(
    r"^.*BEGIN (HIDDEN TESTS|MARK SCHEME)\b.*\n((?:.*\n)*?).*END \1\b.*\n?|^[ \t]*#+ *(?:HASHED )?AUTOTEST\b.*\n?",
    re.MULTILINE,
)
_OTHER_MARKS = re.compile(
    r"(BEGIN|END) (HIDDEN TESTS|MARK SCHEME)"  # one half of a pair
    r"|(?i:^[ \t]*#+[ \t]*(hidden|hidden test|ignore)[ \t#]*$|^[ \t]*#+ *(begin|end) (tests|question)[ \t]*$)"
    r"|(?i:^[ \t]*(\*\*|<strong>) *solution *:? *(\*\*|</strong>))|# *BEGIN TEST CONFIG",
    re.MULTILINE,
)


def without_secret_tests(text: str, source: str) -> tuple[str, list[Region]]:
    """The text without nbgrader's hidden tests and mark schemes, and those."""
    regions = []
    for secret in _NBGRADER_SECRET.finditer(text) if "END " in text or "AUTOTEST" in text else ():
        start, lines = text.count("\n", 0, secret.start()) + 1, (secret[2] or "").splitlines()
        regions.append(Region(source, start, start + len(lines) + 1, "", "", tuple(lines)))
    rest = _NBGRADER_SECRET.sub("", text) if regions else text
    if mark := _OTHER_MARKS.search(rest):
        raise UsageError(
            f"{source}: `{mark[0].strip()}` is how nbgrader or Otter-Grader marks what students must not see. "
            f"Put an answer between {BEGIN} and {END}, move a test to hidden/, or reword it."
        )
    return rest, regions


def with_our_markers(cell: Any, source: str) -> str:
    """A cell's text. All of an nbgrader answer cell is secret, unless markers say which part is."""
    if otter := [tag for tag in cell.metadata.get("tags", ()) if str(tag).startswith("otter_assign_")]:
        raise UsageError(
            f"{source} has Otter-Grader's tag {otter[0]}. Mark its answer with {BEGIN}, and take the tag off."
        )
    text: str = cell.source
    if not (cell.metadata.get("nbgrader") or {}).get("solution") or BEGIN in text:
        return text
    return f"# {BEGIN}\n{text}\n# {END}" if cell.cell_type == "code" else f"<!-- {BEGIN} -->\n{text}\n<!-- {END} -->"
