"""Deciding which uploaded file is which of the assignment's files."""

import contextlib
import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath

from mlgrade.intake.contents import OTHER_FORM, code_in, count_todos, form_of, imports, names_in
from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.source import is_unchanged, parse

MAX_CANDIDATES = 50
MAX_EXAMINED = 200
MAX_EXAMINED_BYTES = 400 * 2**20
MAX_HELPERS = 500
MAX_HELPER_BYTES = 8 * 2**20
HELPER_TYPES = {".py", ".json", ".toml", ".yaml", ".yml"}
_LMS_PREFIX = re.compile(r"^.*_assignsubmission_file_|^\w*?_(LATE_|late_)?\d+_\d+_|^(LATE_)?anon_\w+?_\d+_")
# What a browser and Canvas add to a name that they have seen before.
_NUMBER = r" ?\(\d+\)|-\d{1,2}|-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NUMBERED = re.compile(rf"(?:{_NUMBER})(?=(\.tar)?\.\w+$)")


def unnumbered(name: str) -> list[str]:
    """The name, and what is left of it as each number is taken off."""
    names = [name[-255:]]
    while (shorter := _NUMBERED.sub("", names[-1])) != names[-1]:
        names.append(shorter)
    return names


def names_before_upload(name: str) -> set[str]:
    """What a student may have called a file before a browser and an LMS added to its name."""
    return {*unnumbered(name), *unnumbered(_LMS_PREFIX.sub("", name))}


def plain_name(name: str) -> str:
    plain = unnumbered(_LMS_PREFIX.sub("", name[-255:]))[-1].casefold()
    return re.sub(r"(\.py|\.ipynb)(\.py|\.ipynb|\.txt|\.json)$", r"\1", plain)


@cache
def _with_any_words(pattern: str) -> re.Pattern[str]:
    stem = fnmatch.translate(PurePosixPath(pattern).stem).removesuffix(r"\Z").removesuffix(r"\z")
    return re.compile(rf"(?<!\w){stem}(?!\w)", re.ASCII)


def is_named_like(name: str, pattern: str) -> bool:
    """With the same ending, and any words around it, such as "copy" in any language."""
    plain, pattern = PurePosixPath(plain_name(name) or "_"), pattern.casefold()
    has_ending = fnmatch.fnmatchcase(plain.suffix, PurePosixPath(pattern).suffix)
    return has_ending and bool(_with_any_words(pattern).search(plain.stem))


def find_candidates(members: list[Member], expected: list[str]) -> dict[str, list[Member]]:
    """By name. Files of one name in different folders, such as two `util.py`, go to the folder that they are in."""
    paths = [PurePosixPath(path) for path in expected]
    candidates: dict[str, list[Member]] = {path: [] for path in expected}
    stems = {path.stem.casefold() for path in paths}
    for member in (one for one in members if any(stem in one.path.name.casefold() for stem in stems)):
        homes = [home for home in paths if is_named_like(member.path.name, re.sub(r"([*?[])", r"[\1]", home.name))]
        homes = [home for home in homes if home.name.casefold() == plain_name(member.path.name)] or homes
        homes = [home for home in homes if home.name == member.path.name] or homes
        homes = [home for home in homes if is_in_its_folder(member, home)] or homes
        for home in homes:
            candidates[str(home)].append(member)
    return {path: sorted(found, key=_distance)[:MAX_CANDIDATES] for path, found in candidates.items()}


def _distance(member: Member) -> tuple[int, int]:
    return len(member.path.parts), len(member.path.name)


def _examined(spare: list[Member]) -> Iterator[tuple[Member, set[str]]]:
    """The nearest files that could be code, with what they define."""

    def could_be_code(member: Member) -> bool:
        return member.path.suffix.lower() in ("", ".txt") or bool(
            re.search(r"\.(py|ipynb)\b", member.path.name.lower(), re.ASCII)
        )

    possible = sorted(filter(could_be_code, spare), key=lambda one: (one.path.suffix not in OTHER_FORM, _distance(one)))
    nearest, size = set(possible[:MAX_EXAMINED]), 0
    for member in (one for one in spare if one in nearest):  # in the archive's own order, which is the fastest
        with contextlib.suppress(Refusal):
            if size + member.size <= MAX_EXAMINED_BYTES:
                content, form = member.read(), form_of(member, "any.py")
                size += member.size
                if member.path.suffix.lower() in OTHER_FORM or form == ".ipynb" or parse(content):
                    yield member, names_in(form, content)


def _has_most_of(wanted: set[str], names: set[str]) -> bool:
    return not wanted or len(names & wanted) > len(wanted) / 2


def is_namesake(member: Member, path: str) -> bool:
    name = PurePosixPath(path).name
    return member.path.name.casefold() == name.casefold() or plain_name(member.path.name) == name.casefold()


def is_a_version(member: Member, path: str, stencil: bytes) -> bool:
    """`util copy.py` is one of util.py, and `util-plots.py` is not: only their contents tell."""
    with contextlib.suppress(Refusal):
        wanted = names_in(PurePosixPath(path).suffix, stencil)
        return is_namesake(member, path) or _has_most_of(wanted, names_in(form_of(member, path), member.read()))
    return False


def find_by_content(spare: list[Member], stencil: Mapping[str, bytes]) -> Iterator[tuple[str, Member]]:
    """A file that defines most of what one of the stencil's does is a version of it, under any name."""
    if not (examined := list(_examined(spare))):
        return
    given = {name: names_in(PurePosixPath(name).suffix, content) for name, content in stencil.items()}
    for member, names in examined:
        homes = [home for home, wanted in given.items() if wanted and _has_most_of(wanted, names)]
        if homes:
            yield (
                max(
                    homes,
                    key=lambda home: (
                        len(names & given[home]) / len(names | given[home]),
                        is_in_its_folder(member, PurePosixPath(home)),
                    ),
                ),
                member,
            )


def is_in_its_folder(member: Member, home: PurePosixPath) -> bool:
    return bool(home.parent.name) and member.path.parent.name.casefold() == home.parent.name.casefold()


def best_candidates(path: str, stencil: bytes, candidates: list[Member]) -> list[Member]:
    return compare_candidates(path, stencil, candidates)[0]


def compare_candidates(path: str, stencil: bytes, candidates: list[Member]) -> tuple[list[Member], list[Member]]:
    """One member if it is the clear match, or else the versions that cannot be told apart; and then the versions
    that were passed over although they hold other work."""
    if len(candidates) < 2:
        return candidates, []
    home, contents = PurePosixPath(path), dict[Member, bytes]()
    for member in candidates:
        with contextlib.suppress(Refusal):
            contents[member] = member.read()
    if not contents:
        return candidates[:1], []
    forms = {member: form_of(member, path) for member in contents}
    code = {member: code_in(forms[member], content) for member, content in contents.items()}
    namesakes = [member for member in contents if is_namesake(member, path)]
    helpers = {one for one in contents if one not in namesakes and any(imports(code[it], one) for it in namesakes)}
    wanted, todos = names_in(home.suffix, stencil), count_todos(home.suffix, stencil)

    @cache
    def merits(member: Member) -> tuple[int, ...]:
        form, content = forms[member], contents[member]
        names = names_in(form, content)
        is_version = member in namesakes or _has_most_of(wanted, names)
        is_work = is_version and bool(code[member].strip()) and not is_unchanged(path, stencil, content)
        is_like, still_open = is_named_like(member.path.name, home.name), count_todos(form, content)
        return (
            is_work,
            is_work and still_open < todos,
            is_version,
            form == home.suffix,
            is_like,
            member.order,
            member.path.name == home.name,
            member in namesakes,
            is_in_its_folder(member, home),
            -len(member.path.parts),
            len(names & wanted) - still_open,
        )

    versions: list[Member] = []
    for member in sorted((one for one in contents if one not in helpers), key=merits, reverse=True):
        if not any(is_unchanged(path, contents[seen], contents[member]) for seen in versions):
            versions.append(member)
    first = versions[0]
    best = [member for member in versions if merits(member) == merits(first)] if merits(first)[0] else [first]
    # A notebook's export beside it always differs, and is no other version.
    rivals = [one for one in versions if one not in best and merits(one)[0] and forms[one] == forms[first]]
    return best, rivals + [member for member in candidates if member not in contents]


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
        if member.archives in {one.archives for one in chosen.values() if anchor in one.path.parents}:
            relative = relative.with_name(_LMS_PREFIX.sub("", relative.name) or relative.name)
            helpers |= {str(home / relative): member for home in anchors[anchor]}
    contents = {}
    for path, member in _nearest(helpers).items():
        with contextlib.suppress(Refusal):  # if it is needed, its import fails
            contents[path] = member.read(MAX_HELPER_BYTES)
    return contents


def _nearest(helpers: dict[str, Member]) -> dict[str, Member]:
    """As many as fit the limits. Modules near the graded files are the likely imports."""
    kept, size = {}, 0
    order = sorted(helpers, key=lambda path: (path.count("/"), not path.endswith(".py"), helpers[path].size))
    for path in order[:MAX_HELPERS]:
        if size + helpers[path].size <= MAX_HELPER_BYTES:
            kept[path], size = helpers[path], size + helpers[path].size
    return kept
