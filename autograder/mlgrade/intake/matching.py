"""Deciding which uploaded file is which of the assignment's files."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.source import is_unchanged
from mlgrade.intake.upload import is_archive

MAX_CANDIDATES = 50
MAX_HELPERS = 500
MAX_HELPER_BYTES = 8 * 2**20
HELPER_TYPES = {".py", ".json", ".toml", ".yaml", ".yml"}
_LMS_PREFIX = re.compile(r"^.*_assignsubmission_file_|^\w*?_(LATE_|late_)?\d+_\d+_|^(LATE_)?anon_\w+?_\d+_")
_COPY_MARKS = re.compile(r"^copy of |( ?\(\d+\)|-\d{1,2}|( -)? copy( \d+)?| \d{1,2})+(?=\.[^ ]+$)", re.IGNORECASE)


def names_before_upload(name: str) -> set[str]:
    """What a student may have called a file before a browser and an LMS added to its name."""
    names = {name, _LMS_PREFIX.sub("", name)}
    once = re.compile(r"( ?\(\d+\)|-\d{1,2})(?=(\.tar)?\.\w+$)|(?<=\.tar)( ?\(\d+\)|-\d{1,2})")
    return names | {once.sub("", name) for name in names}


def plain_name(name: str) -> str:
    plain = _COPY_MARKS.sub("", _LMS_PREFIX.sub("", name[-255:])).casefold()
    return re.sub(r"(\.py|\.ipynb)(\.py|\.ipynb|\.txt|\.json)$", r"\1", plain)


def find_candidates(members: list[Member], expected: list[str]) -> dict[str, list[Member]]:
    """Files of one name in different folders, such as two `util.py`, go to the folder that they are in."""
    wanted = defaultdict(list)
    for path in expected:
        wanted[plain_name(PurePosixPath(path).name)].append(PurePosixPath(path))
    candidates: dict[str, list[Member]] = {path: [] for path in expected}
    for member in members:
        homes = wanted.get(plain_name(member.path.name), [])
        homes = [home for home in homes if home.name == member.path.name] or homes
        homes = [home for home in homes if is_in_its_folder(member, home)] or homes
        for home in homes:
            candidates[str(home)].append(member)
    for path, found in candidates.items():
        if len(found) > MAX_CANDIDATES:
            raise Refusal(f"The upload has {len(found)} files like {path}. Hand in one.")
    return candidates


def is_in_its_folder(member: Member, home: PurePosixPath) -> bool:
    return bool(home.parent.name) and member.path.parent.name.casefold() == home.parent.name.casefold()


def best_candidates(path: str, stencil: bytes, candidates: list[Member]) -> list[Member]:
    """One member if it is the clear match; otherwise the versions that cannot be told apart."""
    home = PurePosixPath(path)

    def merits(member: Member) -> tuple[int, ...]:
        return member.path.name == home.name, is_in_its_folder(member, home), -len(member.path.parts)

    def beats(one: Member, other: Member) -> bool:
        return merits(one) != merits(other) and all(a >= b for a, b in zip(merits(one), merits(other), strict=True))

    if len(candidates) < 2:
        return candidates
    versions: list[tuple[Member, bytes]] = []
    for member in sorted(candidates, key=merits, reverse=True):
        content = member.read()
        if not any(is_unchanged(path, seen, content) for _, seen in versions):
            versions.append((member, content))
    worked_on = [member for member, content in versions if not is_unchanged(path, stencil, content)]
    rivals = worked_on or [versions[0][0]]
    return [member for member in rivals if not any(beats(other, member) for other in rivals)]


def find_helpers(members: list[Member], chosen: dict[str, Member], taken: set[Member]) -> dict[str, bytes]:
    """The student's own modules and settings files, kept in the same place relative to their graded files."""
    anchors: dict[PurePosixPath, set[PurePosixPath]] = defaultdict(set)
    for path, member in chosen.items():
        found, home = member.path.parent, PurePosixPath(path).parent
        anchors[found].add(home)
        if home.name and found.name == home.name:
            anchors[found.parent].add(home.parent)
    helpers: dict[str, Member] = {}
    for member in members:
        if member in taken or member.is_link or member.path.suffix not in HELPER_TYPES:
            continue
        anchor = next((parent for parent in member.path.parents if parent in anchors), None)
        if anchor is None or (member.path.suffix != ".py" and member.size > 2**16):
            continue
        relative = member.path.relative_to(anchor)
        if not any(map(is_archive, relative.parts)):
            relative = relative.with_name(_LMS_PREFIX.sub("", relative.name) or relative.name)
            helpers |= {str(home / relative): member for home in anchors[anchor]}
    return {path: member.read(MAX_HELPER_BYTES) for path, member in _nearest(helpers).items()}


def _nearest(helpers: dict[str, Member]) -> dict[str, Member]:
    """As many as fit the limits. Modules near the graded files are the likely imports."""
    kept, size = {}, 0
    order = sorted(helpers, key=lambda path: (path.count("/"), not path.endswith(".py"), helpers[path].size))
    for path in order[:MAX_HELPERS]:
        if size + helpers[path].size <= MAX_HELPER_BYTES:
            kept[path], size = helpers[path], size + helpers[path].size
    return kept
