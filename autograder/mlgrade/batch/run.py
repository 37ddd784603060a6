"""Grading whatever has no finished result yet, and storing each result as it comes."""

import sys
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import AbstractContextManager
from pathlib import Path

from tqdm import tqdm

from mlgrade.batch.graders import Graders, Job
from mlgrade.batch.kept import work_of
from mlgrade.batch.roster import HandIn
from mlgrade.batch.store import Store
from mlgrade.errors import UsageError
from mlgrade.files import checksum
from mlgrade.intake.members import Refusal
from mlgrade.judge.reuse import Earlier
from mlgrade.result import Result

_PROGRESS = "{n}/{total} |{bar}| {elapsed} so far, about {remaining} left"


def result_key(hand_in: HandIn, fingerprint: str) -> str:
    return checksum({fingerprint: hand_in.checksum.encode()})[:32]


def _earlier(hand_in: HandIn, store: Store, settings: Mapping[str, Mapping[str, bool]]) -> Earlier | None:
    for key, tests in settings.items():
        if result := store.load(result_key(hand_in, key)):
            return Earlier(result, tests)
    return None


def _outcome(future: Future[Result], job: Job) -> Result:
    try:
        return future.result()
    except (UsageError, CancelledError):
        raise
    except Exception as error:  # such as Dask giving up on a task after several workers died under it
        return job.failed(f"{type(error).__name__}: {error}")


def grade_all(
    hand_ins: list[HandIn],
    job: Job,
    out: Path,
    store: Store,
    earlier_settings: Mapping[str, Mapping[str, bool]],
    open_graders: Callable[[], AbstractContextManager[Graders]],
) -> None:
    """Only the submissions under way are ever in memory."""
    keys = {hand_in: hand_in.result for hand_in in hand_ins}
    finished = {key for key in set(keys.values()) if store.is_finished(key)}
    waiting = {key: hand_in for hand_in, key in keys.items() if key not in finished}
    done = sum(key in finished for key in keys.values())
    copies = len(keys) - done - len(waiting)
    print(f"Submissions: {len(waiting)} to grade, {done} graded before" + f", {copies} identical" * bool(copies) + ".")
    sys.stdout.flush()
    if not waiting:
        return
    running: dict[Future[Result], str] = {}
    interval = 0.2 if sys.stderr.isatty() else 30  # a log gets a line now and then
    with (
        open_graders() as graders,
        tqdm(total=len(waiting), bar_format=_PROGRESS, smoothing=0, miniters=1, mininterval=interval) as progress,
    ):
        while waiting or running:
            while waiting and len(running) < graders.room():
                hand_in = waiting.pop(key := next(iter(waiting)))
                try:
                    running[graders.submit(work_of(hand_in, out), _earlier(hand_in, store, earlier_settings))] = key
                except Refusal as refusal:
                    store.save(key, job.failed(str(refusal)))
                    progress.update()
            for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
                store.save(running.pop(future), _outcome(future, job))
                progress.update()
