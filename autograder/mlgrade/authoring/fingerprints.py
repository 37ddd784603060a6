"""Checksums of all that a result can depend on, by which we know when it still holds."""

import platform
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

import mlgrade
from mlgrade.course.assignment import CONFIG, Assignment
from mlgrade.course.data import Data
from mlgrade.course.packages import version_of
from mlgrade.course.suite import HANDOUT, Suite
from mlgrade.files import checksum, list_tree
from mlgrade.intake.matching import HELPER_TYPES
from mlgrade.intake.members import walk_work
from mlgrade.intake.take_in import matches_pattern

_NO_BEARING_ON_RESULTS = ("batch/", "review/", "cli/", "gradescope/", "course/late.py")


def suite_sources(assignment: Assignment) -> dict[str, bytes]:
    return {name: content for name, content in assignment.suite_files().items() if name not in (CONFIG, HANDOUT)}


def fingerprint(assignment: Assignment, data: Data, sources: Mapping[str, bytes] | None = None) -> str:
    """Of all that a score depends on, except the submission and the packages. The late policy is applied later.

    `sources` stand in for the suite's files.
    """
    answers = [one.pattern for one in assignment.config.hand_in.required]
    helpers = (
        member
        for member in walk_work(assignment.solution)
        if member.path.suffix in HELPER_TYPES or any(matches_pattern(member.path, pattern) for pattern in answers)
    )
    solution = {str(member.path): member.on_disk.resolve() for member in helpers if member.on_disk}
    settings = [msgspec.structs.replace(assignment.config, late=None), data.checksum, data.label]
    return checksum(
        {
            "settings": msgspec.json.encode([*settings, sys.version_info[:2], version_of("mlgrade")]),
            "dataset": assignment.dataset if assignment.dataset.exists() else b"",
            "solution": checksum({**solution, **assignment.solution_files()}).encode(),
            "suite": checksum(suite_sources(assignment) if sources is None else sources).encode(),
        }
    )


def environment(packages: Iterable[str]) -> dict[str, str]:
    """What of this installation a score can depend on."""
    files = list_tree(Path(mlgrade.__file__).parent).items()
    code = {name: path for name, path in files if name.endswith(".py") and not name.startswith(_NO_BEARING_ON_RESULTS)}
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python, "mlgrade's code": checksum(code)[:12], **{name: version_of(name) for name in packages}}


def settings_key(suite: Suite, versions: dict[str, str], name_is_known: bool, earlier_fingerprint: str = "") -> str:
    """All that a result depends on but the submission."""
    settings = [earlier_fingerprint or suite.recording.fingerprint, versions, name_is_known]
    return checksum({"": msgspec.json.encode(settings, order="sorted"), "releases": suite.history.checksum.encode()})
