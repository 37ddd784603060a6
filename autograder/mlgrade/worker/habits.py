"""Making ordinary habits harmless: prompts, floods of prints, plot windows and process pools."""

import builtins
import concurrent.futures.thread
import faulthandler
import functools
import io
import multiprocessing.context
import multiprocessing.pool
import os
import random
import signal
import sys
import threading
import zlib
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, NoReturn

import numpy as np
import numpy.random  # now, so that no fork has to

from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import FigureShown, HabitSeen, KillingItself, Place

MAX_PRINTED = 2**20
_MAX_WATCHED_BYTES = 2**20
_SPAWNS = {"os.fork", "os.system", "os.posix_spawn", "subprocess.Popen"}


class _Output(io.TextIOWrapper):
    def __init__(self, channel: Channel) -> None:
        super().__init__(open(2, "wb", closefd=False), "utf-8", "replace", line_buffering=True)  # noqa: SIM115
        self._channel, self._room = channel, MAX_PRINTED
        self.written = 0

    def write(self, text: str) -> int:
        if self._room > 0:
            self.written += super().write(text[: self._room])
            self._room -= len(text)
            if self._room <= 0:
                self._channel.report_habit("prints")
        return len(text)


def _no_input(*_: object) -> NoReturn:
    raise EOFError("input() waits for a person, and there is none during grading")


def fingerprints(arguments: list[Any]) -> list[int]:
    """Enough to notice that an array was written to, or that a list grew or shrank."""
    small_arrays = (item for item in arguments if isinstance(item, np.ndarray) and item.nbytes <= _MAX_WATCHED_BYTES)
    lists = (item for item in arguments if isinstance(item, list))
    return [*(zlib.crc32(array.tobytes()) for array in small_arrays), *map(len, lists)]


class Habits:
    """Also an import hook, so that a library is adapted whether or not it was preloaded."""

    def __init__(self, channel: Channel, seed: int, keep_figures: bool) -> None:
        self._channel, self._seed, self._keep_figures = channel, seed, keep_figures
        self._spawned_at: Place | None = None
        self._adapters: dict[str, Callable[[Any], None]] = {
            "torch": self._adapt_torch,
            "cv2": self._adapt_opencv,
            "matplotlib.pyplot": self._adapt_pyplot,
        }
        random.seed(seed)
        np.random.seed(seed)
        self.output = sys.stdout = sys.stderr = _Output(channel)
        builtins.input = _no_input
        sys.breakpointhook = lambda *_, **__: None
        self._trace_sudden_ends()
        self._replace_pools()
        sys.addaudithook(self._audit)
        for name in [name for name in self._adapters if name in sys.modules]:
            self._adapters.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._adapters else None
        if spec and spec.loader:
            adapt, execute = self._adapters.pop(name), spec.loader.exec_module

            def execute_then_adapt(module: Any) -> None:
                execute(module)
                adapt(sys.modules[name])

            spec.loader.exec_module = execute_then_adapt  # type: ignore[method-assign]
        return spec

    def _trace_sudden_ends(self) -> None:
        """The judge reads the student's line from these dumps."""
        faulthandler.enable(2, all_threads=False)
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR1, 2, all_threads=False, chain=True)
        leave = os._exit

        def traced_exit(status: int) -> NoReturn:
            if os.getpid() == self._channel.pid:
                faulthandler.dump_traceback(2, all_threads=False)
            leave(status)

        os._exit = traced_exit

    def _replace_pools(self) -> None:
        """Process pools need shared memory outside the boundary; threads give the same answers."""

        def pool(
            _: object,
            processes: object = None,
            initializer: Any = None,
            initargs: Any = (),
            *__: Any,
            **___: Any,
        ) -> Any:
            from unittest import mock

            self._channel.report_habit("pool")
            with mock.patch.object(multiprocessing.context.BaseContext, "Lock", lambda _: threading.Lock()):
                return multiprocessing.pool.ThreadPool(1, initializer, initargs)

        channel = self._channel

        class Executor(concurrent.futures.ThreadPoolExecutor):
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                channel.report_habit("pool")
                start = {key: kwargs[key] for key in ("initializer", "initargs") if key in kwargs}
                super().__init__(1, "", *args[2:4], **start)

        multiprocessing.context.BaseContext.Pool = pool  # type: ignore[assignment]
        multiprocessing.Pool = functools.partial(pool, None)
        concurrent.futures.ProcessPoolExecutor = Executor  # type: ignore[assignment,misc]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.chdir":
            self._channel.report_habit("chdir")
        elif event in ("os.kill", "os.killpg") and abs(arguments[0]) in (0, self._channel.pid) and arguments[1]:
            self._channel.send(KillingItself(self._channel.current_place()))
        elif event in _SPAWNS:
            self._spawned_at = self._channel.current_place()

    def report_mutation(self, function: Any) -> None:
        code = getattr(function, "__code__", None)
        if place := code and self._channel.place_among([(code.co_filename, code.co_firstlineno)]):
            self._channel.report(HabitSeen("mutates", place))

    def after_call(self) -> None:
        place, self._spawned_at = self._spawned_at, None
        if place and sys.platform == "linux":
            try:
                if os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                    self._channel.report(HabitSeen("process", place))
            except ChildProcessError:
                pass

    def _adapt_torch(self, torch: Any) -> None:
        torch.default_generator.manual_seed(self._seed)
        create = torch.utils.data.DataLoader.__init__

        @functools.wraps(create)
        def create_without_workers(loader: Any, *args: Any, **kwargs: Any) -> None:
            create(loader, *args, **kwargs)
            if loader.num_workers:
                self._channel.report_habit("loader")
                vars(loader).update(num_workers=0, prefetch_factor=None, persistent_workers=False, timeout=0)

        torch.utils.data.DataLoader.__init__ = create_without_workers

    def _adapt_opencv(self, cv2: Any) -> None:
        cv2.setNumThreads(0)
        cv2.setRNGSeed(self._seed)

    def _adapt_pyplot(self, pyplot: Any) -> None:
        def show(*_: object, **__: object) -> None:
            self._channel.report_habit("show")
            if self._keep_figures and pyplot.get_fignums():
                pyplot.savefig(png := io.BytesIO(), format="png", dpi=72)
                self._channel.send(FigureShown(png.getvalue()))

        pyplot.show = pyplot.pause = pyplot.waitforbuttonpress = show
