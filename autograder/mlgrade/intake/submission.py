"""The files to grade, and what the hand-in rules say about the upload."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from mlgrade.course.config import Config, Penalty
from mlgrade.intake.matching import (
    MAX_CANDIDATES,
    best_candidates,
    find_candidates,
    find_helpers,
    is_in_its_folder,
    names_before_upload,
    plain_name,
)
from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.source import first_edit_outside_todos, is_unchanged, locate, open_todos
from mlgrade.intake.upload import Upload, is_archive
from mlgrade.notebook.convert import Converted, convert
from mlgrade.notebook.document import NotANotebook
from mlgrade.result import Deduction, Location, Note


@dataclass(frozen=True)
class Submission:
    """`files` is the stencil with the student's work laid over it; `own` names the part that is theirs to write."""

    files: Mapping[str, bytes]
    own: Sequence[str]
    unusable: Mapping[str, str]
    notes: Sequence[Note]
    todos: Sequence[Note]
    deductions: Sequence[Deduction]

    def locate(self, file: str, line: int) -> Location | None:
        return locate(self.files, file, line)


def penalty(
    rule: str, cost: Penalty, reason: str, question: str | None = None, at: Location | None = None
) -> Deduction | Note:
    if cost in ("note", 0):
        return Note(f"{reason} This costs no points.", at)
    return Deduction(rule, reason, None if isinstance(cost, str) else cost, question, at)


@dataclass
class _Draft:
    """A submission while it is being put together."""

    files: dict[str, bytes]
    own: list[str]
    unusable: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    todos: list[Note] = field(default_factory=list)
    deductions: list[Deduction] = field(default_factory=list)

    def penalise(self, rule: str, cost: Penalty, reason: str) -> None:
        if isinstance(remark := penalty(rule, cost, reason), Note):
            self.notes.append(remark)
        else:
            self.deductions.append(remark)


def take_in(path: Path, config: Config, stencil: dict[str, bytes], name_is_known: bool = True) -> Submission:
    """Raises Refusal when nothing can be graded."""
    submission = _Draft(dict(stencil), list(config.files.editable))
    with Upload() as upload:
        members = upload.members(path)
        candidates = find_candidates(members, config.files.all)
        _offer_renamed_notebooks(config, members, candidates)
        chosen = _choose(submission, config, candidates)
        if not any(candidates[name] for name in config.files.editable):
            listing = ", ".join(str(member.path) for member in members[:8]) or "no files"
            raise Refusal(f"Found none of {', '.join(config.files.editable)}. The upload has: {listing}.")
        for name, member in chosen.items():
            _adopt(submission, config, name, member.read())
        taken = {member for found in candidates.values() for member in found}
        helpers = {name: text for name, text in find_helpers(members, chosen, taken).items() if name not in stencil}
    submission.files |= helpers
    submission.own += helpers
    modules = [_as_python(submission, config, name, stencil[name]) for name in config.files.editable]
    submission.todos += open_todos(submission.files, [name for name in modules if name not in submission.unusable])
    for link in [member for member in members if member.is_link][:5]:
        submission.notes.append(Note(f"Refused {link.path}: links and special files are not followed."))
    _check_required(submission, config, members)
    if name_is_known:
        _check_archive_name(submission, config, chosen)
    if name_is_known and config.hand_in.whole:
        _check_folders(submission, config, chosen)
    return Submission(**vars(submission))


def _offer_renamed_notebooks(config: Config, members: list[Member], candidates: dict[str, list[Member]]) -> None:
    """Nothing imports a notebook, so its name is often changed."""
    spare = [member for member in members if member.path.suffix.lower() == ".ipynb"]
    spare = [member for member in spare if not any(member in found for found in candidates.values())]
    for name in config.files.editable:
        if name.endswith(".ipynb") and not candidates[name] and len(spare) <= MAX_CANDIDATES:
            candidates[name] = spare


def _as_python(submission: _Draft, config: Config, name: str, original: bytes) -> str:
    """Puts x.py in the place of x.ipynb, and of any export of that name. Returns the name of the file to import."""
    if not name.endswith(".ipynb"):
        return name
    module = f"{name.removesuffix('.ipynb')}.py"
    try:
        converted = convert(name, submission.files.pop(name), original)
    except NotANotebook as error:
        if len(config.files.editable) == 1:
            raise Refusal(f"{name} {error}") from None
        submission.unusable[name] = f"{name} {error}"
        converted = Converted(b"", [Note(submission.unusable[name])], [])
    if name in submission.unusable:
        submission.unusable[module] = submission.unusable.pop(name)
    else:
        submission.todos += converted.todos
    submission.files[module] = converted.python
    submission.own = [*(own for own in submission.own if own not in (name, module)), module]
    submission.notes += converted.notes
    if converted.tampering:
        submission.penalise("locked", config.hand_in.locked_penalty, converted.tampering)
    return module


def _choose(submission: _Draft, config: Config, candidates: dict[str, list[Member]]) -> dict[str, Member]:
    chosen = {}
    for name, found in candidates.items():
        # A flat `util.py` could be either of two given files; one that is the other's copy is not this one.
        found = [member for member in found if not _is_another_file(submission, name, member, candidates)]
        best = best_candidates(name, submission.files[name], found)
        if len(best) > 1:
            rivals = " and ".join(str(member.path) for member in best)
            submission.unusable[name] = f"Cannot tell which file is {name}: {rivals}. Hand in only one."
            submission.notes.append(Note(submission.unusable[name]))
        elif best:
            chosen[name] = member = best[0]
            if others := [str(other.path) for other in found if other is not member]:
                submission.notes.append(Note(f"Graded {member.path} as {name}, and not {', '.join(others)}."))
            if PurePosixPath(name).name not in names_before_upload(member.path.name):
                reason = f"{member.path} was graded as {name}, which is what it should be called."
                submission.penalise("format", config.hand_in.format_penalty, reason)
            elif not others and member.path.name != PurePosixPath(name).name:
                submission.notes.append(Note(f"Graded {member.path} as {name}."))
        elif name in config.files.editable:
            submission.notes.append(Note(f"{name} is not in the upload, so the stencil's version was graded."))
    return chosen


def _is_another_file(submission: _Draft, name: str, member: Member, candidates: dict[str, list[Member]]) -> bool:
    """Of the expected files that a member could be, it is the one with which it shares most lines."""
    homes = [home for home, found in candidates.items() if member in found]
    if len(homes) == 1:
        return False
    lines = set(member.read().splitlines())
    return name != max(homes, key=lambda home: len(lines & set(submission.files[home].splitlines())))


def _adopt(submission: _Draft, config: Config, name: str, content: bytes) -> None:
    original, rules = submission.files[name], config.hand_in
    if name in config.files.locked:
        if not is_unchanged(name, original, content, config.files.settings):
            submission.penalise("locked", rules.locked_penalty, f"{name} was modified, and must not be.")
        return
    submission.files[name] = content
    if name not in config.files.editable and not is_unchanged(name, original, content):
        submission.own.append(name)
    is_module = name in config.files.editable and not name.endswith(".ipynb")
    if is_module and (line := first_edit_outside_todos(original, content)):
        reason = f"{name} was edited outside its TODO regions, at or after `{line[:80]}`."
        submission.penalise("outside_todo", rules.outside_todo_penalty, reason)


def matches_pattern(path: PurePosixPath, pattern: str) -> bool:
    return any(fnmatchcase(name, pattern.casefold()) for name in (path.name.casefold(), plain_name(path.name)))


def _check_required(submission: _Draft, config: Config, members: list[Member]) -> None:
    for required in config.hand_in.required:
        usable = (member for member in members if member.size and not member.is_link)
        if found := next((member for member in usable if matches_pattern(member.path, required.pattern)), None):
            submission.notes.append(Note(f"Found {found.path.name}."))
        else:
            reason = f"The hand-in has no {required.pattern}, or it is empty."
            submission.penalise("required", required.penalty, reason)


def fits_template(name: str, template: str) -> bool:
    """In a template, {id} is a word with a digit in it and any other {field} is any text."""
    parts = re.split(r"(\{\w+\})", template)
    fields = dict.fromkeys(parts[1::2], ".+") | {"{id}": r"(?=[^\W_]*\d)[^\W_]+"}
    return bool(re.fullmatch("".join(fields.get(part) or re.escape(part) for part in parts), name, re.IGNORECASE))


def _check_archive_name(submission: _Draft, config: Config, chosen: dict[str, Member]) -> None:
    archives = [part for member in chosen.values() for part in member.path.parts[:-1] if is_archive(part)]
    names = {name for archive in set(archives) for name in names_before_upload(archive)}
    templates = config.hand_in.archive
    if names and templates and not any(fits_template(name, template) for name in names for template in templates):
        reason = f"The archive is called {archives[0]}; it should be {' or '.join(templates)}."
        submission.penalise("format", config.hand_in.format_penalty, reason)


def _check_folders(submission: _Draft, config: Config, chosen: dict[str, Member]) -> None:
    """Only in an archive: loose files lose their folders on the way, through no fault of the student's."""
    for name in config.files.editable:
        home, member = PurePosixPath(name).parent.name, chosen.get(name)
        if (
            home
            and member
            and any(map(is_archive, member.path.parts))
            and not is_in_its_folder(member, PurePosixPath(name))
        ):
            reason = f"{member.path} belongs in the folder {home}; keep the starter's folders."
            submission.penalise("format", config.hand_in.format_penalty, reason)
            return
