"""multiprocessing inside the boundary, which has no shared folder for its locks and buffers."""

import concurrent.futures.thread
import ctypes
import functools
import mmap
import multiprocessing.context
import multiprocessing.heap
import multiprocessing.pool
import multiprocessing.synchronize
import sys
from types import SimpleNamespace
from typing import Any

from mlgrade.worker.channel import Channel

_SEMAPHORE_BYTES = 64


def _use_nameless_locks() -> None:
    """A semaphore in anonymous memory is shared with forks, which is all that they need."""
    native: Any = multiprocessing.synchronize._multiprocessing  # type: ignore[attr-defined]
    kept = []

    def make(kind: int, value: int, most: int, *_: object) -> Any:
        kept.append(memory := mmap.mmap(-1, _SEMAPHORE_BYTES))
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
        return native.SemLock._rebuild(address, kind, most, None)

    multiprocessing.synchronize._multiprocessing = SimpleNamespace(SemLock=make)  # type: ignore[attr-defined]
    multiprocessing.heap.Arena._dir_candidates = []  # type: ignore[attr-defined]
    contexts: Any = multiprocessing.context
    contexts._concrete_contexts.update(dict.fromkeys(["spawn", "forkserver"], contexts._concrete_contexts["fork"]))
    contexts._default_context._default_context = contexts._concrete_contexts["fork"]


def _use_threads_for_pools(channel: Channel) -> None:
    """One thread gives the same answers, within the memory and the one core of a worker."""

    def pool(
        _: object, processes: object = None, initializer: Any = None, initargs: Any = (), *__: Any, **___: Any
    ) -> Any:
        channel.report_habit("pool")
        return multiprocessing.pool.ThreadPool(1, initializer, initargs)

    class Executor(concurrent.futures.ThreadPoolExecutor):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            channel.report_habit("pool")
            start = {key: kwargs[key] for key in ("initializer", "initargs") if key in kwargs}
            super().__init__(1, "", *args[2:4], **start)

    multiprocessing.context.BaseContext.Pool = pool  # type: ignore[assignment]
    multiprocessing.Pool = functools.partial(pool, None)
    concurrent.futures.ProcessPoolExecutor = Executor  # type: ignore[assignment,misc]


def adapt_multiprocessing(channel: Channel) -> None:
    if sys.platform == "linux":
        _use_nameless_locks()
    _use_threads_for_pools(channel)
