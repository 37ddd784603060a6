"""The files that `hand_in.required` asks for, such as a checkpoint or predictions, read for the tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from mlgrade.course.config import RequiredFile, is_glob
from mlgrade.intake.members import Member, Refusal

MOST_FILES = 1000


@dataclass(frozen=True)
class AnswerFiles:
    """`patterns` has each pattern with the names of its files; `problems`, why those of a pattern cannot be used."""

    contents: Mapping[str, bytes] = field(default_factory=dict)
    patterns: Mapping[str, list[str]] = field(default_factory=dict)
    problems: Mapping[str, str] = field(default_factory=dict)


def _read(required: RequiredFile, found: list[Member]) -> dict[str, bytes]:
    """Of several files for one name, the last upload counts. Without a last one, they must be the same."""
    by_name: dict[str, list[Member]] = {}
    for member in sorted(found, key=lambda member: str(member.path)):
        by_name.setdefault(member.path.name if is_glob(required.pattern) else required.pattern, []).append(member)
    by_name = {
        name: [one for one in some if one.order == max(other.order for other in some)] for name, some in by_name.items()
    }
    size_mb = sum(some[0].size for some in by_name.values()) / 2**20
    if len(found) > MOST_FILES:
        raise Refusal(f"The hand-in has more than {MOST_FILES} files for {required.pattern}.")
    if size_mb > required.max_mb:
        raise Refusal(f"{required.pattern} has {size_mb:.3g} MB, and the limit is {required.max_mb:g} MB.")
    contents = {name: some[0].head(some[0].size) for name, some in by_name.items()}
    for name, (first, *others) in by_name.items():
        for other in others:
            if other.size != first.size or other.head(other.size) != contents[name]:
                raise Refusal(f"Cannot tell which file is {name}: {first.path} or {other.path}. Hand in only one.")
    return contents


def read_answer_files(
    members: list[Member], wanted: list[RequiredFile], matches: Callable[[PurePosixPath, str], bool]
) -> AnswerFiles:
    contents, patterns, problems = dict[str, bytes](), dict[str, list[str]](), dict[str, str]()
    for required in wanted:
        found = [one for one in members if one.size and not one.is_link and matches(one.path, required.pattern)]
        try:
            files = _read(required, found)
        except Refusal as refusal:
            files, problems[required.pattern] = {}, str(refusal)
        contents |= files
        patterns[required.pattern] = list(files)
    return AnswerFiles(contents, patterns, problems)
