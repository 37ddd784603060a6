"""From an upload to the files that get graded, with what the hand-in rules say about it."""

import re
from dataclasses import dataclass, field, replace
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
from mlgrade.intake.source import first_edit_outside_todos, is_unchanged, open_todos, parse, text_constants
from mlgrade.intake.submission import Submission, penalty
from mlgrade.intake.upload import Upload, is_archive
from mlgrade.notebook.cells import code_cells
from mlgrade.notebook.convert import Converted, convert
from mlgrade.notebook.document import NotANotebook
from mlgrade.notebook.exported import uses_ipython
from mlgrade.notebook.layout import Layout
from mlgrade.result import Deduction, Note

_OTHER_FORM = {".ipynb": ".py", ".py": ".ipynb"}


@dataclass
class _Draft:
    """A submission while it is being put together."""

    files: dict[str, bytes]
    own: list[str]
    starter: dict[str, bytes]
    notebooks: dict[str, Layout] = field(default_factory=dict)
    starter_paths: dict[str, dict[str, str]] = field(default_factory=dict)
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
    submission = _Draft(dict(stencil), list(config.files.editable), dict(stencil))
    with Upload() as upload:
        members = upload.members(path)
        candidates = find_candidates(members, config.files.all)
        _offer_renamed_notebooks(config, members, candidates)
        _offer_other_form(config, members, candidates)
        chosen = _choose(submission, config, candidates)
        if not any(candidates[name] for name in config.files.editable):
            listing = ", ".join(str(member.path) for member in members[:8]) or "no files"
            raise Refusal(f"Found none of {', '.join(config.files.editable)}. The upload has: {listing}.")
        for name, member in chosen.items():
            _adopt(submission, config, name, member.read(), _form_of(member) != PurePosixPath(name).suffix)
        taken = {member for found in candidates.values() for member in found}
        helpers = {name: text for name, text in find_helpers(members, chosen, taken).items() if name not in stencil}
    submission.files |= helpers
    submission.own += helpers
    handed_in = {name: str(PurePosixPath(name).with_suffix(_form_of(member))) for name, member in chosen.items()}
    for name in [*config.files.editable, *(name for name in submission.own if name not in config.files.editable)]:
        _as_python(submission, config, name, handed_in.get(name, name), stencil.get(name, b""))
    for link in [member for member in members if member.is_link][:5]:
        submission.notes.append(Note(f"Refused {link.path}: links and special files are not followed."))
    _check_required(submission, config, members)
    if name_is_known:
        _check_archive_name(submission, config, chosen)
    if name_is_known and config.hand_in.whole:
        _check_folders(submission, config, chosen)
    return _with_todos(Submission(**vars(submission)), config)


def _offer_renamed_notebooks(config: Config, members: list[Member], candidates: dict[str, list[Member]]) -> None:
    """Nothing imports a notebook, so its name is often changed."""
    spare = [member for member in members if member.path.suffix.lower() == ".ipynb"]
    spare = [member for member in spare if not any(member in found for found in candidates.values())]
    for name in config.files.editable:
        if name.endswith(".ipynb") and not candidates[name] and len(spare) <= MAX_CANDIDATES:
            candidates[name] = spare


def _form_of(member: Member) -> str:
    return PurePosixPath(plain_name(member.path.name)).suffix


def _offer_other_form(config: Config, members: list[Member], candidates: dict[str, list[Member]]) -> None:
    """A notebook exported as .py, or a notebook in the place of a .py file."""
    for name in [name for name in config.files.editable if not candidates[name]]:
        if suffix := _OTHER_FORM.get(PurePosixPath(name).suffix):
            other = str(PurePosixPath(name).with_suffix(suffix))
            spare = [member for member in members if not any(member in found for found in candidates.values())]
            renamed = [member for member in spare if member.path.suffix == suffix and len(config.files.editable) == 1]
            candidates[name] = find_candidates(spare, [other])[other] or (renamed if len(renamed) == 1 else [])


def _as_python(submission: _Draft, config: Config, name: str, handed_in: str, original: bytes) -> None:
    """Puts x.py in the place of a notebook, and of any export of that name."""
    module, content = str(PurePosixPath(name).with_suffix(".py")), submission.files[name]
    is_expected = name.endswith(".ipynb") and name in config.files.editable
    if is_expected:
        submission.starter[module] = "\n".join(cell.python for cell in code_cells(original)).encode()
    elif not name.endswith(".py"):
        return
    submission.starter_paths[module] = {
        variable: text
        for variable, text in text_constants(submission.starter.setdefault(module, b"")).items()
        if text.strip("./")
    }
    if not (is_expected or handed_in.endswith(".ipynb") or uses_ipython(content, lambda: parse(content))):
        return
    try:
        converted = convert(handed_in, submission.files.pop(name), original if is_expected else None)
    except NotANotebook as error:
        if config.files.editable == [name]:
            raise Refusal(f"{handed_in} {error}") from None
        submission.unusable[name] = f"{handed_in} {error}"
        converted = Converted(b"", Layout(handed_in, [], {}), [Note(submission.unusable[name])], [])
    if name in submission.unusable:
        submission.unusable[module] = submission.unusable.pop(name)
    else:
        submission.todos += converted.todos
    submission.files[module], submission.notebooks[module] = converted.python, converted.layout
    submission.own = [*(own for own in submission.own if own not in (name, module)), module]
    submission.notes += converted.notes
    if converted.tampering:
        submission.penalise("locked", config.hand_in.locked_penalty, converted.tampering)


def _with_todos(submission: Submission, config: Config) -> Submission:
    modules = [
        str(PurePosixPath(name).with_suffix(".py"))
        for name in config.files.editable
        if name.endswith(tuple(_OTHER_FORM))
    ]
    found = (
        (file, *todo)
        for file in modules
        if file not in submission.unusable
        for todo in open_todos(submission.files[file])
    )
    return replace(
        submission,
        todos=[*submission.todos, *(Note(task, submission.locate(file, line)) for file, line, task in found)],
    )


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
            forms = {
                PurePosixPath(name).name,
                PurePosixPath(name).stem + _OTHER_FORM.get(PurePosixPath(name).suffix, ""),
            }
            if forms.isdisjoint(names_before_upload(member.path.name)):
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


def _adopt(submission: _Draft, config: Config, name: str, content: bytes, is_other_form: bool) -> None:
    original, rules = submission.files[name], config.hand_in
    if name in config.files.locked:
        if not is_unchanged(name, original, content, config.files.settings):
            submission.penalise("locked", rules.locked_penalty, f"{name} was modified, and must not be.")
        return
    submission.files[name] = content
    if name not in config.files.editable and not is_unchanged(name, original, content):
        submission.own.append(name)
    is_module = name in config.files.editable and name.endswith((".py", ".md")) and not is_other_form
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
