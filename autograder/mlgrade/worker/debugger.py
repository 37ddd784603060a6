"""pdb in a worker. The terminal is the judge's, so each prompt and command crosses the channel."""

import io
import pdb
import sys
from types import TracebackType

from mlgrade.worker.channel import Channel
from mlgrade.worker.protocol import Prompt


class _Terminal(io.StringIO):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        self._channel.send(Prompt(self.getvalue()))
        self.seek(0)
        self.truncate()
        return f"{self._channel.receive()}\n"


class Debugger:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._terminal = sys.stdout = _Terminal(channel)
        sys.breakpointhook = pdb.set_trace = lambda *_, **__: self._start().set_trace(sys._getframe(1))

    def _start(self) -> pdb.Pdb:
        return pdb.Pdb(stdin=self._terminal, stdout=self._terminal, nosigint=True, readrc=False)

    def examine(self, error: BaseException) -> None:
        """Stop on the student's last line before the error, rather than inside a library."""
        last: TracebackType | None = None
        step = error.__traceback__
        while step:
            last = step if self._channel.own_name(step.tb_frame.f_code.co_filename) else last
            step = step.tb_next
        if last and not isinstance(error, NotImplementedError):
            last.tb_next = None
            print(f"{type(error).__name__}: {error}")
            debugger = self._start()
            debugger.reset()
            debugger.interaction(None, error.__traceback__)
