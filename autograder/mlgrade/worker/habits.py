"""Making ordinary habits harmless: prompts, floods of prints, plot windows and process pools."""

import builtins
import faulthandler
import functools
import io
import itertools
import os
import random
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import numpy.random  # now, so that no fork has to

from mlgrade.worker.channel import Channel
from mlgrade.worker.on_import import Adapter, on_import
from mlgrade.worker.output import take_over_output
from mlgrade.worker.processes import adapt_multiprocessing
from mlgrade.worker.protocol import FigureShown, HabitSeen, KillingItself, Place
from mlgrade.worker.rules import Watcher

_OPENCV_WINDOWS = """namedWindow destroyWindow destroyAllWindows moveWindow resizeWindow setWindowTitle
setWindowProperty startWindowThread setMouseCallback createTrackbar"""
_SPAWNS = {"os.fork", "os.system", "os.posix_spawn", "subprocess.Popen"}


def _no_input(*_: object) -> NoReturn:
    raise EOFError("input() waits for a person, and there is none during grading")


def _without_monitor_thread(bars: Any) -> None:
    bars.tqdm.monitor_interval = 0
    bars.tqdm.set_lock(threading.RLock())


def _use_text_bars(bars: Any) -> None:
    """tqdm's notebook bars raise an error without a browser's widgets."""
    from tqdm.std import tqdm, trange

    def text_bar(*args: Any, display: object = None, **kwargs: Any) -> Any:
        return tqdm(*args, **kwargs)

    vars(bars).update(tqdm=tqdm, tqdm_notebook=text_bar, trange=trange, tnrange=trange)


class Habits:
    def __init__(self, channel: Channel, seed: int, keep_figures: bool, watcher: Watcher) -> None:
        self._channel, self._seed, self._keep_figures = channel, seed, keep_figures
        self._is_returning = False
        self._spawned_at: Place | None = None
        adapters: dict[str, Adapter] = {
            "torch": self._adapt_torch,
            "cv2": self._adapt_opencv,
            "matplotlib.pyplot": self._adapt_pyplot,
            "tqdm.std": _without_monitor_thread,
            "tqdm.notebook": _use_text_bars,
            "numba.core.bytecode": watcher.adapt_numba,
        }
        self.seed(seed)
        take_over_output(channel)
        builtins.input = _no_input
        sys.breakpointhook = lambda *_, **__: None
        self._trace_sudden_ends()
        adapt_multiprocessing(channel)
        sys.addaudithook(self._audit)
        for name, adapt in adapters.items():
            on_import(name, adapt)

    def _trace_sudden_ends(self) -> None:
        """The judge reads the student's line from these dumps."""
        faulthandler.enable(self._channel.output, all_threads=False)
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR1, self._channel.output, all_threads=False, chain=True)
        leave = os._exit

        def traced_exit(status: int) -> NoReturn:
            if os.getpid() == self._channel.pid:
                faulthandler.dump_traceback(self._channel.output, all_threads=False)
            leave(status)

        os._exit = traced_exit

    def seed(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        if cv2 := sys.modules.get("cv2"):
            cv2.setRNGSeed(seed)

    def return_to(self, directory: str) -> None:
        self._is_returning = True
        with suppress(OSError):
            os.chdir(directory)
        self._is_returning = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.chdir" and not (self._is_returning or self._channel.is_loading):
            self._channel.report_habit("chdir")
        elif event in ("os.kill", "os.killpg") and arguments[1] and self._is_own(abs(arguments[0])):
            self._channel.send(KillingItself(self._channel.current_place()))
        elif event in _SPAWNS:
            self._spawned_at = self._channel.current_place()

    def _is_own(self, pid: int) -> bool:
        return pid in (0, self._channel.pid) or (sys.platform != "win32" and pid == os.getpgrp())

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
        keys = itertools.cycle([27, ord("q")])  # Escape and q, for a loop that waits for either
        vars(cv2).update(dict.fromkeys(_OPENCV_WINDOWS.split(), lambda *_, **__: None), imshow=self._no_window)
        cv2.waitKey = cv2.waitKeyEx = lambda delay=0: -1 if delay > 0 else next(keys)
        cv2.getWindowProperty = cv2.pollKey = lambda *_: -1

    def _no_window(self, *_: object, **__: object) -> None:
        if not self._channel.is_loading:
            self._channel.report_habit("show")

    def _adapt_pyplot(self, pyplot: Any) -> None:
        switch = pyplot.switch_backend
        pyplot.switch_backend = lambda newbackend: switch("agg")

        def show(*_: object, **__: object) -> None:
            self._no_window()
            if self._keep_figures and not self._channel.is_loading and pyplot.get_fignums():
                pyplot.savefig(png := io.BytesIO(), format="png", dpi=72)
                self._channel.send(FigureShown(png.getvalue()))

        pyplot.show = pyplot.pause = pyplot.waitforbuttonpress = show
