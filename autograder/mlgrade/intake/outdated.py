"""Work that was built on an earlier release. What the student left untouched is replaced by today's version."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from io import BytesIO
from pathlib import PurePosixPath

from mlgrade.course.config import Config
from mlgrade.course.releases import Edition, History
from mlgrade.intake.contents import form_of
from mlgrade.intake.members import Member, Refusal
from mlgrade.intake.merge import closest, counterparts, merge_for_grading
from mlgrade.intake.sealed import unseal
from mlgrade.intake.source import first_edit_outside_todos, is_unchanged
from mlgrade.notebook.cells import CodeCell, cells_of
from mlgrade.notebook.document import NotANotebook, read_notebook, rewrite_cells


def earlier_versions(history: History, name: str, work: bytes) -> list[tuple[Edition, bytes]]:
    """Newest first."""
    kept = ((one, one.starter[name]) for one in history.earlier if name in one.starter)
    opened = ((one, unseal(name, content, work) if history.is_sealed else content) for one, content in kept)
    return [(one, content) for one, content in opened if content is not None]


def _sets_more_work(old: bytes, new: bytes) -> bool:
    """Then what looks like the old starter may be the student's answer."""
    return b"TODO" in new and b"TODO" not in old


def _changed_cells(old: bytes, new: bytes) -> list[tuple[CodeCell, str]]:
    """Each given code cell that has another text today, with that text."""
    before, after = read_notebook(old), read_notebook(new)
    pairs, current = counterparts(before, after), {cell.essence for cell in cells_of(after)}
    gone = (cell for cell in cells_of(before) if cell.essence not in current and cell.number - 1 in pairs)
    texts = ((cell, after.cells[pairs[cell.number - 1]].source) for cell in gone)
    return [(cell, text) for cell, text in texts if cell.is_locked or "TODO" not in text]


def _replace_cells(work: bytes, changed: list[tuple[CodeCell, str]]) -> bytes:
    by_essence = {cell.essence: text for cell, text in changed if cell.essence}
    texts = {one.number: by_essence[one.essence] for one in cells_of(read_notebook(work)) if one.essence in by_essence}
    return rewrite_cells(work, lambda cell, number: texts.get(number, cell.source)) if texts else work


def _replace_in_export(work: bytes, changed: list[tuple[CodeCell, str]]) -> bytes:
    text = plain = b"\n\n" + work.replace(b"\r\n", b"\n") + b"\n\n"
    for cell, current in changed:
        if f"\n\n{current.strip()}\n\n".encode() not in plain:
            text = text.replace(f"\n\n{cell.text.strip()}\n\n".encode(), f"\n\n{current.strip()}\n\n".encode())
    return work if text == plain else text[2:-2]


class Reading(Enum):
    USUAL = auto()  # untouched files and cells run in their current form
    MERGED = auto()  # and the course's changes also go into what the student worked on
    AS_HANDED_IN = auto()  # only what is locked runs in its current form


@dataclass
class Updater:
    """For one reading of one upload.

    `restored` are given files in whose place the course's run, whatever they hold. `other_readings` gathers those
    that would give other code.
    """

    config: Config
    stencil: dict[str, bytes]
    history: History
    reading: Reading = Reading.USUAL
    restored: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)
    other_readings: set[Reading] = field(default_factory=set)

    def refresh(self, members: list[Member], candidates: dict[str, list[Member]]) -> None:
        """Changes both in place, before it is decided which of several copies is the one that was worked on."""
        fresh: dict[Member, Member] = {}
        outdated = self.restored.union(*(edition.starter for edition in self.history.earlier))
        for name in sorted(outdated & candidates.keys()):
            for member in (member for member in candidates[name] if member not in fresh):
                try:
                    work, is_export = member.read(), form_of(member, name) != PurePosixPath(name).suffix
                except Refusal:  # intake tells the student, if it is needed
                    continue
                content, note = self._current_form(name, work, is_export)
                if content != work:
                    fresh[member] = replace(member, size=len(content), open=lambda now=content: BytesIO(now))  # type: ignore[misc]
                self.notes += [note] if note and len(candidates[name]) == 1 else []
        for found in (members, *candidates.values()) if fresh else ():
            found[:] = [fresh.get(member, member) for member in found]

    def _base(self, name: str, work: bytes) -> tuple[Edition, bytes] | None:
        """None if it was built on today's starter."""
        versions = earlier_versions(self.history, name, work)
        index = closest(name, work, [self.stencil[name], *(content for _, content in versions)]) if versions else 0
        return versions[index - 1] if index else None

    def _current_form(self, name: str, work: bytes, is_export: bool) -> tuple[bytes, str]:
        """What to grade, and what to tell the student."""
        current, is_locked = self.stencil[name], name in self.config.files.locked
        settings = self.config.files.settings if is_locked else ()
        if name in self.restored:
            return current, f"The course's {name} ran in place of yours, which differs from it and scores lower."
        if is_unchanged(name, current, work, settings):
            return work, ""
        for edition, old in earlier_versions(self.history, name, work):
            if is_unchanged(name, old, work, settings) and not _sets_more_work(old, current):
                if self.reading is Reading.AS_HANDED_IN and not is_locked:
                    return work, f"Your {name} is the one from {edition}, and ran as it is, since that scores higher."
                self.other_readings |= set() if is_locked else {Reading.AS_HANDED_IN}
                return current, f"Your {name} is the one from {edition}, so the current one ran in its place."
        return (work, "") if is_locked else self._worked_on(name, work, is_export)

    def _merges(self, name: str, work: bytes) -> list[bytes]:
        """From each earlier version, since a student may have made some of the course's changes by hand."""
        versions = earlier_versions(self.history, name, work)
        return [merge_for_grading(name, old, work, self.stencil[name]).content for _, old in versions]

    def _worked_on(self, name: str, work: bytes, is_export: bool) -> tuple[bytes, str]:
        base, usual = None if is_export else self._base(name, work), self._with_current_cells(name, work, is_export)
        from_base = merge_for_grading(name, base[1], work, self.stencil[name]) if base else None
        merges = [from_base.content] if from_base else [] if is_export else self._merges(name, work)
        merged = next((self._with_current_cells(name, one) for one in merges if one != work), usual)
        kept = self._with_current_cells(name, work, is_export, only_locked=True)
        forms = {Reading.USUAL: usual, Reading.MERGED: merged, Reading.AS_HANDED_IN: kept}
        differing = {reading for reading, form in forms.items() if not is_unchanged(name, usual, form)}
        self.other_readings |= differing
        note = f"{name} was built on {base[0] if base else 'an earlier release'}"
        if self.reading is Reading.MERGED and self.reading in differing:
            note += ", and graded with the course's changes since then, which scores higher. Its line numbers may "
            return merged, f"{note}differ from yours until you run `mlgrade update`."
        if from_base and not from_base.is_whole:
            note += ", and some of the course's changes since then clash with yours"
        elif forms[self.reading] != work:
            note += ". The cells that you left untouched ran in their current form"
        elif not (base and Reading.MERGED in differing):
            return work, ""
        return forms[self.reading], f"{note}. `mlgrade update` brings in the course's changes."

    def _with_current_cells(self, name: str, work: bytes, is_export: bool = False, only_locked: bool = False) -> bytes:
        versions = earlier_versions(self.history, name, work) if name.endswith(".ipynb") else []
        changed = [pair for _, old in reversed(versions) for pair in _changed_cells(old, self.stencil[name])]
        changed = [(cell, text) for cell, text in changed if cell.is_locked or not only_locked]
        try:
            return (_replace_in_export if is_export else _replace_cells)(work, changed) if changed else work
        except NotANotebook:  # intake tells the student
            return work

    def excuses(self, name: str, work: bytes) -> bool:
        """Whether what seems an edit outside the TODO regions is the course's own change since."""
        base, settings = self._base(name, work), self.config.files.settings
        # A registered edition need not say where its regions are.
        if base and not (base[0].is_packaged and first_edit_outside_todos(base[1], work, settings)):
            return True
        return not all(first_edit_outside_todos(self.stencil[name], one, settings) for one in self._merges(name, work))
