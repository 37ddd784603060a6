"""What a worker is given at its start."""

import marshal
from functools import cache
from pathlib import Path, PurePosixPath

from mlgrade import scratch
from mlgrade.course.config import PROBES, Question
from mlgrade.course.data import read_dataset
from mlgrade.files import contents_of
from mlgrade.judge.grading import Grading
from mlgrade.judge.shared_files import share
from mlgrade.worker.protocol import Setup


@cache
def _compiled(probes: bytes) -> bytes:
    """Once here, in place of once in each worker."""
    return marshal.dumps(compile(probes, PROBES, "exec"))


@cache
def _readable_data(dataset: Path, data_folder: Path, fingerprint: str) -> tuple[list[str], dict[str, str]]:
    if not (readable := dataset.exists() and read_dataset(dataset).get("readable")):
        return [], {}
    folder = scratch.new_folder()
    return [str(folder)], share(contents_of(readable(data_folder)), folder)


def worker_setup(grading: Grading, question: Question) -> Setup:
    submission, suite, loading = grading.submission, grading.suite, grading.loading
    with loading.lock:
        folders, data = _readable_data(suite.dataset, suite.data_folder, suite.recording.fingerprint)
        answer_folders, answers = grading.answers.paths(submission.answers.contents)
    root = PurePosixPath(suite.config.root_of(question))
    probes = suite.folder / PROBES
    return Setup(
        files=dict(submission.files),
        own=list(submission.own),
        unusable=dict(submission.unusable),
        notebooks=dict(submission.notebooks),
        linked={f"{suite.config.files.data_folder}/{name}": path for name, path in data.items()}
        | {str(root / name): path for name, path in answers.items()},
        shared_folders=folders + answer_folders,
        starter_paths=dict(submission.starter_paths),
        skipped=loading.skipped(),
        runs_optional=loading.runs_optional,
        root=str(root),
        other_roots=suite.config.roots_of(question)[1:],
        question=question.name,
        probes=_compiled(probes.read_bytes() if probes.exists() else b""),
        rules=[rule for rule in suite.config.rules if rule.targets],
        seed=grading.options.seed,
        memory_mb=suite.config.limits.memory_mb,
        layers=grading.layers,
        observing=grading.options.observing,
    )
