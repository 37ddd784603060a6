"""A student's folder: their files, with the public part of the suite beside them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from mlgrade import scratch
from mlgrade.course.assignment import CONFIG
from mlgrade.course.config import Config, read_toml
from mlgrade.course.globs import with_file_names
from mlgrade.course.releases import MANIFEST, Manifest
from mlgrade.course.suite import CHECKS, RECORDING, Recording, Suite
from mlgrade.errors import UsageError
from mlgrade.files import write_tree
from mlgrade.intake.matching import HELPER_TYPES, is_named_like, plain_name
from mlgrade.intake.members import Refusal, walk_work
from mlgrade.intake.submission import Submission
from mlgrade.intake.take_in import matches_pattern
from mlgrade.judge.attempts import read_upload, updater_for


def find_folder(start: Path | None = None) -> Path:
    """Look in the working directory and the folders above it."""
    start = (start or Path.cwd()).resolve()
    if folder := next((folder for folder in [start, *start.parents] if (folder / CHECKS / CONFIG).exists()), None):
        return folder
    below = sorted(path.parent.parent.name for path in start.glob(f"*/{CHECKS}/{CONFIG}"))
    advice = f"Go into {' or '.join(below[:3])} first." if below else "Run this where you unpacked the assignment."
    raise UsageError(f"Found no {CHECKS}/{CONFIG} in {start} or above. {advice}")


def read_manifest(folder: Path) -> Manifest | None:
    """None for a zip of mlgrade 0.2."""
    path = folder / CHECKS / MANIFEST
    return Manifest.decode(path.read_bytes(), path) if path.exists() else None


@dataclass(frozen=True)
class Workspace:
    """`live` has what an open notebook holds now, which counts in place of its file."""

    folder: Path
    suite: Suite
    live: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def find(cls, start: Path | None = None) -> "Workspace":
        folder = find_folder(start)
        checks, config = folder / CHECKS, with_file_names(read_toml(folder / CHECKS / CONFIG, Config), folder / CHECKS)
        dataset, data = checks / "dataset.py", folder / config.files.data_folder
        if dataset.exists() and not data.is_dir():
            raise UsageError(f"{data} is missing. Unpack it again from the assignment's zip.")
        suite = Suite(folder.name, config, checks, dataset, data, Recording.read(checks / RECORDING))
        return cls(folder, replace(suite, history=manifest.history) if (manifest := read_manifest(folder)) else suite)

    def work(self) -> dict[str, Path]:
        """What belongs in the hand-in: the assignment's files, the student's own modules, and required documents."""
        config = self.suite.config
        expected = {PurePosixPath(name).name for name in config.files.all}
        expected |= {PurePosixPath(name).with_suffix(".ipynb").name for name in config.files.editable}

        def belongs(path: Path) -> bool:
            is_required = any(matches_pattern(PurePosixPath(path.name), one.pattern) for one in config.hand_in.required)
            is_expected = any(is_named_like(path.name, name) for name in expected)
            return path.is_file() and (is_required or path.suffix in HELPER_TYPES or is_expected)

        found = {str(member.path): member.on_disk for member in walk_work(self.folder, self.suite.data_folder)}
        paths = {name: path for name, path in sorted(found.items()) if path}
        work = {name for name, path in paths.items() if belongs(path)}
        if not work.issuperset(config.files.editable):  # a notebook of another name may be the work; its contents tell
            work |= {name for name, path in paths.items() if path.suffix == ".ipynb" and path.is_file()}
        return {name: path for name, path in paths.items() if name in work}

    def read_work(self) -> dict[str, bytes]:
        live = {plain_name(PurePosixPath(name).name) for name in self.live}
        saved = {name: path for name, path in self.work().items() if plain_name(path.name) not in live}
        return {name: path.read_bytes() for name, path in saved.items()} | dict(self.live)

    def submission(self) -> Submission:
        """The work as the autograder would take it in."""
        with scratch.folder() as upload:
            write_tree(upload, self.read_work())
            try:
                return read_upload(upload, updater_for(self.suite))
            except Refusal as refusal:
                raise UsageError(str(refusal)) from None
