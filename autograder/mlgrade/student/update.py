"""Bringing a student's folder to a new release. Whatever it overwrites is copied first."""

import difflib
import itertools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mlgrade.course.releases import MANIFEST, Manifest, digest
from mlgrade.course.suite import CHECKS, RECORDING, Recording
from mlgrade.errors import UsageError
from mlgrade.files import write_atomically
from mlgrade.intake.members import Member, Refusal, readable, unzip, walk
from mlgrade.intake.merge import closest, lines_of, merge
from mlgrade.intake.outdated import earlier_versions
from mlgrade.student.workspace import read_manifest

BACKUPS = f"{CHECKS}/backups"  # where no check and no hand-in takes them for the work
_MANIFEST, _RECORDING = f"{CHECKS}/{MANIFEST}", f"{CHECKS}/{RECORDING}"
_MOST_BYTES = 4 * 2**30


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    clashes: list[str] = field(default_factory=list)
    needs_install: bool = False


@contextmanager
def _members(path: Path) -> Iterator[list[Member]]:
    """Of a zip, or of the folder that a browser made of it."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give the path of the new zip.")
    try:
        if path.is_dir():
            yield list(walk(path, lambda folder, _: folder.name == ".venv"))
        else:
            with readable(path), zipfile.ZipFile(path) as archive:
                yield list(unzip(archive))
    except Refusal as refusal:
        raise UsageError(f"{refusal} Download it again; nothing was changed.") from None


def _read_release(path: Path) -> tuple[Manifest, dict[str, bytes]]:
    with _members(path) as members:
        found = [member for member in members if member.path.parts[-2:] == (CHECKS, MANIFEST)]
        found = [member for member in found if "backups" not in member.path.parts]
        if len(found) != 1:
            raise UsageError(f"{path} is not an assignment's zip for students: it should hold one {_MANIFEST}.")
        manifest, top = Manifest.decode(listing := found[0].read(2**27), path), found[0].path.parent.parent
        by_path = {member.path: member for member in members}
        if sum(by_path[top / name].size for name in manifest.files if top / name in by_path) > _MOST_BYTES:
            raise UsageError(f"{path} holds more than {_MOST_BYTES >> 30} GB. Unpack it, and copy your work there.")
        files = {}
        for name in [*manifest.files, *manifest.starter]:
            is_inside = not ({"/", ".."} & set(PurePosixPath(name).parts) or set(name) & set("\\:"))
            files[name] = by_path[top / name].read(_MOST_BYTES) if is_inside and top / name in by_path else b""
            if not is_inside or digest(files[name]) != manifest.files.get(name):
                raise Refusal(f"{path} is not as the course made it: {name} is missing or changed.")
    return manifest, files | {_MANIFEST: listing}


def _changes(name: str, base: bytes, new: bytes) -> bytes:
    old, fresh = ([line.decode(errors="replace") for line in lines_of(name, one)] for one in (base, new))
    return "\n".join([*difflib.unified_diff(old, fresh, "before", "now", lineterm=""), ""]).encode()


class _Plan:
    """`writes` has the new content of each file that changes, and None for one that goes."""

    def __init__(self, folder: Path, old: Manifest | None, new: Manifest) -> None:
        self.folder, self._new = folder, new
        self._shipped = old.files if old else {}
        self._starter = Recording.read(folder / _RECORDING).stencil if (folder / _RECORDING).exists() else {}
        self.writes: dict[str, bytes | None] = {}
        self.merged: list[str] = []
        self.to_read: dict[str, bytes] = {}  # for each clash: the new file, and what changed in it

    def _base(self, name: str, work: bytes) -> bytes | None:
        """The starter that this folder came with, unless the work was copied in from an earlier one."""
        versions = [content for _, content in earlier_versions(self._new.history, name, work)]
        versions = [*([self._starter[name]] if name in self._starter else []), *versions]
        return versions[closest(name, work, versions)] if versions else None

    def take(self, name: str, new: bytes) -> None:
        path = self.folder / name
        if (work := path.read_bytes() if path.exists() else None) == new:
            return
        # A zip of mlgrade 0.2 has no list of its files, so there only the starter files count as work.
        is_ours = name.startswith(f"{CHECKS}/") or not (self._shipped or name in self._new.starter)
        if work is None or is_ours or digest(work) == self._shipped.get(name):
            self.writes[name] = new
        elif name in self._new.starter and (base := self._base(name, work)) is not None:
            if not (merged := merge(name, base, work, new)).is_whole:
                self.to_read |= {name: new, f"{name}.diff": _changes(name, base, new)}
            elif merged.content != work:
                self.writes[name] = merged.content
                self.merged.append(name)
        elif digest(new) != self._shipped.get(name):
            self.to_read[name] = new

    def drop_old_checks(self) -> None:
        """A test that was taken out must not go on running, and the installer expects one wheel."""
        checks = self.folder / CHECKS
        found = [*checks.glob("public/**/*.py"), *checks.glob("mlgrade-*.whl")]
        names = {path.relative_to(self.folder).as_posix() for path in found}
        names |= {name for name in self._shipped if name.startswith(f"{CHECKS}/") and (self.folder / name).exists()}
        self.writes |= dict.fromkeys(sorted(names - self._new.files.keys()))

    def carry_out(self, backup: Path) -> None:
        """The files that say which release this is go last, so that an update which was cut short can be run again."""
        for name in (name for name in self.writes if (self.folder / name).exists()):
            write_atomically(backup / "before" / name, (self.folder / name).read_bytes())
        for name, text in self.to_read.items():
            write_atomically(backup / "new" / name, text)
        for name in sorted(self.writes, key=lambda name: (name == _MANIFEST, name == _RECORDING)):
            if (content := self.writes[name]) is None:
                (self.folder / name).unlink()
            else:
                write_atomically(self.folder / name, content)


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def update(folder: Path, source: Path) -> Report:
    if source.resolve() == folder:
        raise UsageError("Give the path of the new zip, and run this in the folder that has your work.")
    old, (new, files) = read_manifest(folder), _read_release(source)
    if old and old.assignment != new.assignment:
        raise UsageError(f"{source} is for {new.assignment}, and this folder for {old.assignment}.")
    if old and old.release > new.release:
        raise UsageError(f"{source} is release {new.release}, which is older than your release {old.release}.")
    plan = _Plan(folder, old, new)
    for name, content in files.items():
        plan.take(name, content)
    plan.drop_old_checks()
    if not (plan.writes or plan.to_read):
        return Report([f"You have release {new.release} already."])
    backup = next(name for number in itertools.count(1) if not (folder / (name := f"{BACKUPS}/{number}")).exists())
    plan.carry_out(folder / backup)
    report = Report([f"You now have release {new.release}."], [name for name in files if name in plan.to_read])
    replaced = [name for name in plan.writes if name not in plan.merged and not name.startswith(f"{CHECKS}/")]
    report.lines += [f"New or replaced: {_some(replaced)}"] if replaced else []
    report.lines += [f"The course's changes were merged into your {_some(plan.merged)}"] if plan.merged else []
    for name in report.clashes:
        changes = f", and {name}.diff beside it shows what changed" if f"{name}.diff" in plan.to_read else ""
        report.lines.append(
            f"Your {name} was left as it is, because the course's changes clash with yours. "
            f"The new one is {backup}/new/{name}{changes}. Copy over what you need."
        )
    if (folder / backup / "before").exists():
        report.lines.append(f"Each changed file is kept as it was in {backup}/before.")
    if set(plan.writes) & set(new.starter):
        report.lines.append("If one of them is open in an editor or in Jupyter, reload it before you save.")
    report.needs_install = any(name.endswith((".whl", "/requirements.txt", "/constraints.txt")) for name in plan.writes)
    return report
