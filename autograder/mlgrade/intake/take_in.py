"""From an upload to the files that get graded, with what the hand-in rules say about it."""

import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from mlgrade.course.config import Config, Penalty
from mlgrade.intake.answer_files import AnswerFiles, read_answer_files
from mlgrade.intake.contents import OTHER_FORM, form_of, is_undecodable
from mlgrade.intake.matching import (
    MAX_CANDIDATES,
    compare_candidates,
    find_by_content,
    find_candidates,
    find_helpers,
    is_a_version,
    is_in_its_folder,
    is_named_like,
    names_before_upload,
)
from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.outdated import Updater
from mlgrade.intake.source import first_edit_outside_todos, is_unchanged, open_todos, parse, text_constants
from mlgrade.intake.submission import Submission, penalty
from mlgrade.intake.upload import Upload
from mlgrade.notebook.cells import code_cells
from mlgrade.notebook.convert import Converted, convert
from mlgrade.notebook.document import NotANotebook
from mlgrade.notebook.exported import uses_ipython
from mlgrade.notebook.layout import Layout
from mlgrade.notebook.written import blank_answers
from mlgrade.result import Deduction, Note

_NO_RELEASE = "This costs nothing: no starter code is on record, so the difference may be the course's own change."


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
    absent: list[str] = field(default_factory=list)
    answers: AnswerFiles = field(default_factory=AnswerFiles)

    def penalise(self, rule: str, cost: Penalty, reason: str) -> None:
        if isinstance(remark := penalty(rule, cost, reason), Note):
            self.notes.append(remark)
        else:
            self.deductions.append(remark)


def take_in(
    path: Path | list[Member],
    config: Config,
    stencil: dict[str, bytes],
    name_is_known: bool = True,
    updater: Updater | None = None,
) -> Submission:
    """Raises Refusal when nothing can be graded."""
    submission = _Draft(dict(stencil), list(config.files.editable), dict(stencil))
    with Upload() as upload:
        members, candidates = find_work(upload, path, config, stencil)
        if not any(candidates[name] for name in config.files.editable):
            listing = ", ".join(str(member.path) for member in members[:8]) or "no files"
            found_none = f"Found none of {', '.join(config.files.editable)}. The upload has: {listing}."
            raise Refusal(" ".join([*list(dict.fromkeys(upload.problems.values()))[:3], found_none]))
        if updater:
            updater.refresh(members, candidates)
        chosen = _choose(submission, config, candidates)
        forms = {name: _adopt(submission, config, name, member, updater) for name, member in chosen.items()}
        _note_problems(submission, config, upload.problems, chosen)
        taken = {member for name, found in candidates.items() for member in found if not _may_be_imported(member, name)}
        submission.answers = read_answer_files(members, config.hand_in.required, matches_pattern)
        helpers = find_helpers(members, chosen, taken | set(chosen.values()))
        helpers = {name: text for name, text in helpers.items() if name not in stencil}
    submission.absent = [name for name in config.files.all if not candidates[name]]
    submission.files |= helpers
    submission.own += helpers
    handed_in = {name: str(PurePosixPath(name).with_suffix(form)) for name, form in forms.items()}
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


def find_work(
    upload: Upload, path: Path | list[Member], config: Config, stencil: dict[str, bytes]
) -> tuple[list[Member], dict[str, list[Member]]]:
    """The upload's members, and those that could be each of the assignment's files."""

    def candidates_in(members: list[Member]) -> dict[str, list[Member]]:
        candidates = find_candidates(members, config.files.all)
        for name in (name for name in candidates if name not in config.files.editable):
            candidates[name] = [member for member in candidates[name] if is_a_version(member, name, stencil[name])]
        named = {member for found in candidates.values() for member in found}
        for name, member in find_by_content([one for one in members if one not in named], stencil):
            if name in config.files.editable and len(candidates[name]) < MAX_CANDIDATES:
                candidates[name].append(member)
        _offer_renamed_notebooks(config, members, candidates)
        _offer_other_form(config, members, candidates)
        return candidates

    candidates = candidates_in(members := upload.members(path))
    if not all(candidates[name] for name in config.files.editable):
        candidates = candidates_in(members := upload.with_unnamed_archives(members))
    return members, candidates


def _may_be_imported(member: Member, name: str) -> bool:
    return member.path.stem.isidentifier() and not is_named_like(member.path.name, PurePosixPath(name).name)


def _note_problems(submission: _Draft, config: Config, problems: dict[Member, str], chosen: dict[str, Member]) -> None:
    """What could not be opened matters only if work is missing, or if it was uploaded after the work."""
    is_missing = any(submission.files[name] == submission.starter[name] for name in config.files.editable)
    latest = max((member.order for member in chosen.values()), default=0)
    telling = {problem: None for member, problem in problems.items() if is_missing or member.order > latest}
    submission.notes += [Note(problem, doubt="hold" if is_missing else "look") for problem in list(telling)[:3]]


def _offer_renamed_notebooks(config: Config, members: list[Member], candidates: dict[str, list[Member]]) -> None:
    """Nothing imports a notebook, so its name is often changed."""
    spare = [member for member in members if member.path.suffix.lower() == ".ipynb"]
    spare = [member for member in spare if not any(member in found for found in candidates.values())]
    for name in config.files.editable:
        if name.endswith(".ipynb") and not candidates[name] and len(spare) <= MAX_CANDIDATES:
            candidates[name] = spare


def _offer_other_form(config: Config, members: list[Member], candidates: dict[str, list[Member]]) -> None:
    """A notebook exported as .py, or a notebook in the place of a .py file."""
    for name in [name for name in config.files.editable if not candidates[name]]:
        if suffix := OTHER_FORM.get(PurePosixPath(name).suffix):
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
    if handed_in.endswith(".py") and is_undecodable(content):
        submission.unusable[name] = f"Python cannot read the text of {handed_in}: save it as UTF-8."
        submission.notes.append(Note(submission.unusable[name], doubt="hold" if name in config.files.all else ""))
        if not is_expected:
            return
        submission.files[name], handed_in = original, name
    submission.starter_paths[module] = {
        variable: text
        for variable, text in text_constants(submission.starter.setdefault(module, b"")).items()
        if text.strip("./")
    }
    if not (is_expected or handed_in.endswith(".ipynb") or uses_ipython(content, lambda: parse(content))):
        return
    try:
        converted = convert(handed_in, content := submission.files.pop(name), original if is_expected else None)
        if is_expected and handed_in.endswith(".ipynb") and name not in submission.unusable:
            converted.notes.extend(blank_answers(handed_in, content, original))
    except NotANotebook as error:
        if config.files.editable == [name]:
            raise Refusal(f"{handed_in} {error}") from None
        submission.unusable[name] = f"{handed_in} {error}"
        converted = Converted(b"", Layout(handed_in, [], {}), [Note(submission.unusable[name], doubt="hold")], [])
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
        if name.endswith(tuple(OTHER_FORM))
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
        best, passed_over = compare_candidates(name, submission.files[name], found)
        if len(best) > 1:
            rivals = " and ".join(str(member.path) for member in best)
            submission.unusable[name] = f"Cannot tell which file is {name}: {rivals}. Hand in only one."
            submission.notes.append(Note(submission.unusable[name], doubt="hold"))
        elif best:
            chosen[name] = member = best[0]
            if others := [str(other.path) for other in passed_over]:
                text = f"Graded {member.path} as {name}, and not {', '.join(others)}."
                submission.notes.append(Note(text, doubt="look" if name not in config.files.locked else ""))
            forms = {
                PurePosixPath(name).name,
                PurePosixPath(name).stem + OTHER_FORM.get(PurePosixPath(name).suffix, ""),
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
    try:
        lines = set(member.read().splitlines())
    except Refusal:
        return False
    return name != max(homes, key=lambda home: len(lines & set(submission.files[home].splitlines())))


def _adopt(submission: _Draft, config: Config, name: str, member: Member, updater: Updater | None) -> str:
    """Returns the form in which it came, such as ".ipynb"."""
    original, rules, form = submission.files[name], config.hand_in, PurePosixPath(name).suffix
    try:
        content = member.read()
    except Refusal as refusal:
        if name in config.files.editable:
            raise
        submission.notes.append(Note(f"{refusal} The stencil's {name} was used."))
        return form
    if name in config.files.locked:
        if not is_unchanged(name, original, content, config.files.settings):
            submission.penalise("locked", rules.locked_penalty, f"{name} was modified, and must not be.")
        return form
    submission.files[name] = content
    if name not in config.files.editable and not is_unchanged(name, original, content):
        submission.own.append(name)
    is_module = name in config.files.editable and form in (".py", ".md") and form_of(member, name) == form
    is_module = is_module and not (updater and updater.excuses(name, content))
    is_module = is_module and not rules.edit_anywhere
    if is_module and (line := first_edit_outside_todos(original, content, config.files.settings)):
        reason = f"{name} was edited outside its TODO regions, at or after `{line[:80]}`."
        if updater and not updater.history.is_on_record and rules.outside_todo_penalty != "note":
            submission.notes.append(Note(f"{reason} {_NO_RELEASE}", doubt="look"))
        else:
            submission.penalise("outside_todo", rules.outside_todo_penalty, reason)
    return form_of(member, name)


def matches_pattern(path: PurePosixPath, pattern: str) -> bool:
    return fnmatchcase(path.name.casefold(), pattern.casefold()) or is_named_like(path.name, pattern)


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
    archives = [part for member in chosen.values() for part in member.archives]
    names = {name for archive in set(archives) for name in names_before_upload(archive)}
    templates = config.hand_in.archive
    if names and templates and not any(fits_template(name, template) for name in names for template in templates):
        reason = f"The archive is called {archives[0]}; it should be {' or '.join(templates)}."
        submission.penalise("format", config.hand_in.format_penalty, reason)


def _check_folders(submission: _Draft, config: Config, chosen: dict[str, Member]) -> None:
    """Only in an archive: loose files lose their folders on the way, through no fault of the student's."""
    for name in config.files.editable:
        home, member = PurePosixPath(name).parent.name, chosen.get(name)
        if home and member and member.archives and not is_in_its_folder(member, PurePosixPath(name)):
            reason = f"{member.path} belongs in the folder {home}; keep the starter's folders."
            submission.penalise("format", config.hand_in.format_penalty, reason)
            return
