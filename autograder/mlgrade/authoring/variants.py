"""Sample submissions that prove a suite: each is the solution with some files replaced or edited."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from mlgrade.authoring.notebook import edit_notebook
from mlgrade.course.assignment import Assignment
from mlgrade.course.config import Config, Name, Section, read_toml
from mlgrade.errors import UsageError
from mlgrade.files import list_tree, read_tree, write_tree
from mlgrade.judge.plan import Selection

SPEC = "variant.toml"


class Edit(Section, frozen=True):
    old: Name
    new: str
    file: Name | None = None


class Spec(Section, frozen=True):
    about: str = ""
    loses: list[Name] = []
    may_lose: list[Name] = []
    says: list[Name] = []
    never_says: list[Name] = []
    points: tuple[float, float] | None = None
    requires: list[Name] = []
    only: list[Name] = []
    skip: list[Name] = []
    remove: list[Name] = []
    edits: list[Edit] = []

    def selection(self, config: Config) -> Selection:
        return Selection([config.find_question(name).name for name in self.only] or None, skipped=self.skip)


@dataclass(frozen=True)
class Variant:
    folder: Path
    spec: Spec

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"

    @property
    def is_right(self) -> bool:
        return self.folder.parent.name == "right"


def read_variant(folder: Path) -> Variant:
    variant = Variant(folder, read_toml(folder / SPEC, Spec) if (folder / SPEC).exists() else Spec())
    if variant.is_right == bool(variant.spec.loses):
        raise UsageError(
            f"{folder / SPEC}, key loses: a wrong variant names what it must lose; a right one loses nothing."
        )
    return variant


def variant_folders(assignment: Assignment) -> list[Path]:
    found = (folder for kind in ("right", "wrong") for folder in sorted((assignment.suite / kind).glob("*")))
    return [folder for folder in found if folder.is_dir() and list_tree(folder)]


def copy_solution(assignment: Assignment, target: Path) -> Path:
    clutter = shutil.ignore_patterns(".*", "__pycache__", assignment.config.files.data_folder)
    return Path(shutil.copytree(assignment.solution, target, ignore=clutter))


def _apply(edit: Edit, path: Path) -> int:
    """Make the edit, and return how often its text occurred."""
    if path.suffix == ".ipynb":
        edited, count = edit_notebook(path.read_bytes(), edit.old, edit.new)
        path.write_bytes(edited)
        return count
    text = path.read_text(encoding="utf-8")
    path.write_text(text.replace(edit.old, edit.new), encoding="utf-8")
    return text.count(edit.old)


def build_variant(assignment: Assignment, variant: Variant, target: Path) -> Path:
    copy_solution(assignment, target)
    write_tree(target, {name: content for name, content in read_tree(variant.folder).items() if name != SPEC})
    for index, edit in enumerate(variant.spec.edits):
        path = target / (edit.file or assignment.config.files.editable[0])
        count = _apply(edit, path) if path.is_file() else 0
        if count != 1:
            where = f"{variant.folder / SPEC}, key edits[{index}]"
            raise UsageError(f"{where}: `old` occurs {count} times in {path.name}, and must occur once.")
    for name in variant.spec.remove:
        if not (target / name).is_file():
            raise UsageError(f"{variant.folder / SPEC}, key remove: the solution has no {name}.")
        (target / name).unlink()
    return target
