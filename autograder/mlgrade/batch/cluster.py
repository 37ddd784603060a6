"""The same grading on a Dask cluster. Workers need mlgrade and the assignment's packages, and no files."""

import asyncio
import contextlib
import logging
import multiprocessing
import shutil
import socket
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from mlgrade.authoring.fingerprints import environment
from mlgrade.batch.download import Work
from mlgrade.batch.graders import Graders, Job, grade_work, open_pool
from mlgrade.errors import UsageError
from mlgrade.files import write_tree
from mlgrade.judge.pool import GradingPool, default_jobs
from mlgrade.judge.reuse import Earlier
from mlgrade.result import Result

_SUITE, _DATA, _DATASET = "suite", "data", "dataset.py"


class _GradingPlugin(distributed.WorkerPlugin):
    """The scheduler keeps this and gives it to each worker, also to those that join later."""

    def __init__(self, job: Job, files: dict[str, bytes], versions: dict[str, str], packages: list[str]) -> None:
        self.job, self._files, self._versions, self._packages = job, files, versions, packages
        self.pool: GradingPool | None = None
        self.problem = ""

    async def setup(self, worker: Any) -> None:
        try:
            await asyncio.to_thread(self._settle, worker.local_directory, worker.state.nthreads)
        except (UsageError, OSError) as error:
            self.problem = f"The Dask worker on {socket.gethostname()} cannot grade: {error}"

    def _settle(self, directory: str, threads: int) -> None:
        self._home = home = Path(tempfile.mkdtemp(prefix="mlgrade-", dir=directory))
        here = environment(self._packages)
        if other := [
            f"{name} is {here[name]}, not {ours}" for name, ours in self._versions.items() if here[name] != ours
        ]:
            raise UsageError(f"{'; '.join(other)}. Install the same versions there.")
        write_tree(home, self._files)
        self._files = {}
        folder, data = home / _SUITE, home / _DATA
        suite = replace(
            self.job.suite, folder=folder, dataset=home / _DATASET, data_folder=data, secrets=(folder, data)
        )
        # Dask's workers are daemons, which may not have children lest those outlive them. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        self.pool = open_pool(replace(self.job, suite=suite), min(threads, default_jobs(suite.config)))

    def teardown(self, worker: Any) -> None:
        if self.pool:
            self.pool.close()
        shutil.rmtree(self._home, ignore_errors=True)


def _grade(name: str, work: Work, earlier: Earlier | None) -> Result:
    plugin = distributed.get_worker().plugins.get(name)
    if not isinstance(plugin, _GradingPlugin) or not plugin.pool:
        raise UsageError(getattr(plugin, "problem", "") or "A Dask worker did not receive the suite.")
    try:
        return grade_work(plugin.pool, plugin.job, work, earlier)
    except UsageError:
        if plugin.pool.is_closed:  # this worker is leaving, as at the end of its SLURM job
            raise distributed.Reschedule from None
        raise


def _bundle(job: Job, suite_files: dict[str, bytes]) -> dict[str, bytes]:
    suite = job.suite
    data = (path for path in suite.data_folder.rglob("*") if path.is_file())
    return {
        **{f"{_SUITE}/{name}": content for name, content in suite_files.items()},
        **{f"{_DATA}/{path.relative_to(suite.data_folder).as_posix()}": path.read_bytes() for path in data},
        **({_DATASET: suite.dataset.read_bytes()} if suite.dataset.exists() else {}),
    }


def _connect(address: str) -> Any:
    """The address is checked first, because a client that fails on it takes a minute to close."""
    dask: Any = distributed
    try:
        dask.comm.get_address_host(address)
        if address.startswith("tls:") and not dask.Security().get_connection_args("client")["ssl_context"]:
            raise ValueError("set distributed.comm.tls.ca-file and .client.cert in Dask's configuration.")
        return dask.Client(address, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


@contextlib.contextmanager
def on_cluster(
    job: Job, address: str, name: str, suite_files: dict[str, bytes], packages: list[str]
) -> Iterator[Graders]:
    """A run with the same `name` replaces what a killed one left on the workers."""
    logging.disable()  # Dask logs tracebacks, from several libraries, for trouble that we put into words
    warnings.filterwarnings("ignore", "Sending large graph")
    client = _connect(address)
    threads, counted = 0, 0.0

    def room() -> int:
        """More than the workers can take at once, so that an adaptive cluster sees a queue and grows."""
        nonlocal threads, counted
        if time.monotonic() > counted + 5:
            threads, counted = sum(client.nthreads().values()), time.monotonic()
        return 2 * threads + 8

    with client:
        try:
            client.register_plugin(
                _GradingPlugin(job, _bundle(job, suite_files), environment(packages), packages), name
            )
        except ImportError as error:
            raise UsageError(f"Install mlgrade where the Dask scheduler and workers run: {error}") from None
        if not client.nthreads():
            print("The scheduler has no workers yet; waiting for them.", file=sys.stderr)
        executor = client.get_executor(pure=False)
        try:
            yield Graders(lambda work, earlier: executor.submit(_grade, name, work, earlier), room)
        except Exception:
            if client.status != "running":
                raise UsageError(f"Lost the Dask scheduler at {address}. The same command will go on.") from None
            raise
        finally:
            with contextlib.suppress(Exception):
                executor.shutdown(wait=False)
                client.unregister_worker_plugin(name)
